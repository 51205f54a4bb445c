//! The kinds of statement. None of them writes.

use datafusion::sql::sqlparser::ast::Query;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::assignment::{Assignment, parse_assignments};
use super::control::{Control, parse_control};
use super::show::{Show, ShowFilter, parse_filter, parse_show};
use super::tokens::{is_word, take_any, take_words};
use crate::sql::refusal::{read_only, unsupported};
use crate::{Code, Result};

/// The first words of the statements that change something, or might.
const WRITING: &str = "ALTER ANALYZE BINLOG CALL CHANGE CLONE CREATE DELETE DROP FLUSH GRANT IMPORT INSERT INSTALL LOAD \
                       OPTIMIZE PURGE RENAME REPAIR REPLACE RESET RESTART REVOKE SHUTDOWN START STOP TRUNCATE UNINSTALL UPDATE";
const OTHERS: &str = "CHECK CHECKSUM DEALLOCATE DO EXECUTE HANDLER HELP PREPARE TABLE XA";

#[derive(Debug)]
pub(crate) enum Command {
    Query(Box<Query>),
    Explain(Box<Query>),
    Show(Show, Option<ShowFilter>),
    Use(String),
    Set(Vec<Assignment>),
    Control(Control),
}

impl Command {
    pub(crate) fn has_result(&self) -> bool {
        matches!(self, Self::Query(_) | Self::Explain(_) | Self::Show(..))
    }

    pub(crate) fn tells_of_warnings(&self) -> bool {
        matches!(self, Self::Show(Show::Warnings { .. }, _))
    }
}

pub(super) fn parse(parser: &mut Parser) -> Result<Command> {
    if starts_query(parser) {
        Ok(Command::Query(parser.parse_query()?))
    } else if take_any(parser, &["EXPLAIN", "DESCRIBE", "DESC"]) {
        if starts_query(parser) {
            return Ok(Command::Explain(parser.parse_query()?));
        }
        Ok(Command::Show(Show::Columns { table: parser.parse_object_name(false)?, full: false }, None))
    } else if take_words(parser, "SHOW") {
        Ok(Command::Show(parse_show(parser)?, parse_filter(parser)?))
    } else if take_words(parser, "USE") {
        Ok(Command::Use(parser.parse_identifier()?.value))
    } else if take_words(parser, "SET") {
        Ok(Command::Set(parse_assignments(parser)?))
    } else if let Some(control) = parse_control(parser)? {
        Ok(Command::Control(control))
    } else if let Some(word) = WRITING.split(' ').find(|word| is_word(&parser.peek_token_ref().token, word)) {
        Err(read_only(word))
    } else if let Some(word) = OTHERS.split(' ').find(|word| is_word(&parser.peek_token_ref().token, word)) {
        Err(unsupported(word))
    } else if parser.peek_token_ref().token == Token::EOF {
        Err(Code::EmptyQuery.error("the query is empty"))
    } else {
        Ok(parser.expected_ref("a statement", parser.peek_token_ref())?)
    }
}

fn starts_query(parser: &Parser) -> bool {
    let token = &parser.peek_token_ref().token;
    *token == Token::LParen || ["SELECT", "WITH", "VALUES"].iter().any(|word| is_word(token, word))
}

//! The kinds of statement. None of them writes.

use datafusion::sql::sqlparser::ast::{Expr, ObjectName, ObjectNamePart, Query};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use rowback_formats::ObjectKind;

use super::assignment::{Assignment, parse_assignments};
use super::control::{Control, parse_control};
use super::tokens::{is_word, take_any, take_words};
use crate::sql::refusal::{read_only, unsupported};
use crate::{Code, Result};

/// The first words of the statements that change something, or might.
const WRITING: &str = "ALTER ANALYZE BINLOG CALL CHANGE CLONE CREATE DELETE DROP FLUSH GRANT IMPORT INSERT INSTALL LOAD \
                       OPTIMIZE PURGE RENAME REPAIR REPLACE RESET RESTART REVOKE SHUTDOWN START STOP TRUNCATE UNINSTALL UPDATE";
const OTHERS: &str = "CHECK CHECKSUM DEALLOCATE DO EXECUTE HANDLER HELP PREPARE TABLE VALUES XA";

#[derive(Debug)]
pub(crate) enum Command {
    Query(Box<Query>),
    Explain(Box<Query>),
    Show(Show, Option<ShowFilter>),
    Use(String),
    Set(Vec<Assignment>),
    Control(Control),
}

#[derive(Debug)]
pub(crate) enum Show {
    Databases,
    Tables { database: Option<String>, full: bool },
    Columns { table: ObjectName, full: bool },
    CreateTable(ObjectName),
    CreateObject(ObjectKind, ObjectName),
    CreateTrigger(ObjectName),
    BinaryLogStatus,
    RecycleBin,
}

#[derive(Debug)]
pub(crate) enum ShowFilter {
    Like(String),
    Where(Box<Expr>),
}

impl Command {
    pub(crate) fn has_result(&self) -> bool {
        matches!(self, Self::Query(_) | Self::Explain(_) | Self::Show(..))
    }

    pub(crate) fn tells_of_warnings(&self) -> bool {
        false
    }
}

impl Show {
    pub(super) fn table(&self) -> Option<&ObjectName> {
        match self {
            Self::Columns { table, .. } | Self::CreateTable(table) => Some(table),
            _ => None,
        }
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
        Ok(Command::Show(parse_show(parser)?, parse_show_filter(parser)?))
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

fn parse_show(parser: &mut Parser) -> Result<Show> {
    let parse_database = |parser: &mut Parser| take_any(parser, &["FROM", "IN"]).then(|| parser.parse_identifier());
    let full = take_words(parser, "FULL");
    if take_any(parser, &["DATABASES", "SCHEMAS"]) {
        Ok(Show::Databases)
    } else if take_words(parser, "TABLES") {
        Ok(Show::Tables { database: parse_database(parser).transpose()?.map(|name| name.value), full })
    } else if take_any(parser, &["COLUMNS FROM", "COLUMNS IN", "FIELDS FROM", "FIELDS IN"]) {
        let mut table = parser.parse_object_name(false)?;
        if let Some(database) = parse_database(parser).transpose()? {
            table.0.splice(..table.0.len().saturating_sub(1), [ObjectNamePart::Identifier(database)]);
        }
        Ok(Show::Columns { table, full })
    } else if take_words(parser, "CREATE TABLE") {
        Ok(Show::CreateTable(parser.parse_object_name(false)?))
    } else if take_words(parser, "CREATE TRIGGER") {
        Ok(Show::CreateTrigger(parser.parse_object_name(false)?))
    } else if let Some(kind) =
        ObjectKind::ALL.into_iter().rfind(|kind| take_words(parser, &format!("CREATE {}", kind.keyword())))
    {
        Ok(Show::CreateObject(kind, parser.parse_object_name(false)?))
    } else if take_any(parser, &["BINARY LOG STATUS", "BINLOG STATUS", "MASTER STATUS"]) {
        Ok(Show::BinaryLogStatus)
    } else if take_words(parser, "RECYCLEBIN") {
        Ok(Show::RecycleBin)
    } else {
        let words = (0..3).map_while(|n| match &parser.peek_nth_token_ref(n).token {
            Token::Word(word) => Some(format!(" {word}")),
            _ => None,
        });
        Err(unsupported(format!("SHOW{}", words.collect::<String>())))
    }
}

fn parse_show_filter(parser: &mut Parser) -> Result<Option<ShowFilter>> {
    Ok(if take_words(parser, "LIKE") {
        Some(ShowFilter::Like(parser.parse_literal_string()?))
    } else if take_words(parser, "WHERE") {
        Some(ShowFilter::Where(Box::new(parser.parse_expr()?)))
    } else {
        None
    })
}

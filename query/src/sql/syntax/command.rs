//! The kinds of statement. None of them writes.

use datafusion::sql::sqlparser::ast::{Expr, Ident, ObjectName, ObjectNamePart, Query};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use rowback_formats::ObjectKind;

use super::tokens::{is_word, take_words};
use crate::Result;
use crate::sql::refusal::{invalid, unsupported};

#[derive(Debug)]
pub(crate) enum Command {
    Query(Box<Query>),
    Explain(Box<Query>),
    Show(Show, Option<ShowFilter>),
    Use(String),
    Set(Vec<Assignment>),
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

#[derive(Debug)]
pub(crate) enum Assignment {
    Names {
        charset: String,
        collation: Option<String>,
    },
    /// The name is in lower case.
    Variable {
        name: String,
        value: Box<Expr>,
    },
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
        let mut assignments = vec![parse_assignment(parser)?];
        while parser.consume_token(&Token::Comma) {
            assignments.push(parse_assignment(parser)?);
        }
        Ok(Command::Set(assignments))
    } else if let Token::Word(word) = &parser.peek_token_ref().token {
        Err(invalid(format!(
            "{} is not supported: the archive is read-only, and takes SELECT, SHOW, DESCRIBE, EXPLAIN, USE and SET",
            word.value.to_uppercase()
        )))
    } else {
        Ok(parser.expected_ref("a statement", parser.peek_token_ref())?)
    }
}

fn starts_query(parser: &Parser) -> bool {
    let token = &parser.peek_token_ref().token;
    *token == Token::LParen || is_word(token, "SELECT") || is_word(token, "WITH")
}

fn take_any(parser: &mut Parser, choices: &[&str]) -> bool {
    choices.iter().any(|words| take_words(parser, words))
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

fn parse_assignment(parser: &mut Parser) -> Result<Assignment> {
    if take_words(parser, "NAMES") {
        let charset = parser.parse_identifier()?.value;
        let collation = take_words(parser, "COLLATE").then(|| parser.parse_identifier()).transpose()?;
        return Ok(Assignment::Names { charset, collation: collation.map(|name| name.value) });
    }
    if take_any(parser, &["@@SESSION", "@@LOCAL"]) {
        parser.expect_token(&Token::Period)?;
    } else {
        take_any(parser, &["SESSION", "LOCAL"]);
    }
    let Ident { value: name, .. } = parser.parse_identifier()?;
    if !parser.consume_token(&Token::Eq) && !parser.consume_token(&Token::Assignment) {
        return Err(unsupported(format!("SET {name}")));
    }
    let name = name.strip_prefix("@@").unwrap_or(&name).to_lowercase();
    Ok(Assignment::Variable { name, value: Box::new(parser.parse_expr()?) })
}

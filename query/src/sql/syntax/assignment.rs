//! What follows `SET`.

use datafusion::sql::sqlparser::ast::{Expr, Ident};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::tokens::{is_word, take_any, take_words};
use crate::Result;
use crate::sql::refusal::{read_only, unsupported};

const ISOLATION_LEVELS: [&str; 4] = ["REPEATABLE READ", "SERIALIZABLE", "READ COMMITTED", "READ UNCOMMITTED"];

#[derive(Debug)]
pub(crate) enum Assignment {
    Names {
        charset: String,
        collation: Option<String>,
    },
    /// `CHARACTER SET`
    Charset(String),
    /// The name is in lower case.
    Variable {
        name: String,
        value: Box<Expr>,
    },
    /// The name has its `@`.
    UserVariable {
        name: String,
        value: Box<Expr>,
    },
    NextTransaction {
        is_repeatable: Option<bool>,
    },
}

pub(super) fn parse_assignments(parser: &mut Parser) -> Result<Vec<Assignment>> {
    let is_for_session = take_any(parser, &["SESSION TRANSACTION", "LOCAL TRANSACTION"]);
    let is_of_transaction = is_for_session || take_words(parser, "TRANSACTION");
    let mut assignments = Vec::new();
    loop {
        match is_of_transaction {
            true => assignments.extend(parse_characteristic(parser, is_for_session)?),
            false => assignments.push(parse_assignment(parser)?),
        }
        if !parser.consume_token(&Token::Comma) {
            return Ok(assignments);
        }
    }
}

fn parse_characteristic(parser: &mut Parser, is_for_session: bool) -> Result<Option<Assignment>> {
    let variable = |name: &str, word: &str| Assignment::Variable { name: name.into(), value: bare(word) };
    if let Some(access) = ["READ ONLY", "READ WRITE"].into_iter().find(|access| take_words(parser, access)) {
        return Ok(
            is_for_session.then(|| variable("transaction_read_only", if access == "READ ONLY" { "ON" } else { "OFF" }))
        );
    }
    let level = ISOLATION_LEVELS.into_iter().find(|level| take_words(parser, &format!("ISOLATION LEVEL {level}")));
    Ok(Some(match level {
        Some(level) if is_for_session => variable("transaction_isolation", &level.replace(' ', "-")),
        Some(level) => Assignment::NextTransaction { is_repeatable: Some(!level.starts_with("READ")) },
        None => parser.expected_ref("an isolation level, READ ONLY or READ WRITE", parser.peek_token_ref())?,
    }))
}

fn parse_assignment(parser: &mut Parser) -> Result<Assignment> {
    if take_words(parser, "NAMES") {
        let charset = parser.parse_identifier()?.value;
        let collation = take_words(parser, "COLLATE").then(|| parser.parse_identifier()).transpose()?;
        return Ok(Assignment::Names { charset, collation: collation.map(|name| name.value) });
    }
    if take_any(parser, &["CHARACTER SET", "CHARSET"]) {
        return Ok(Assignment::Charset(parser.parse_identifier()?.value));
    }
    if take_any(parser, &["GLOBAL", "PERSIST", "PERSIST_ONLY", "@@GLOBAL", "@@PERSIST", "@@PERSIST_ONLY", "PASSWORD"]) {
        return Err(read_only("changing the server's settings"));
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
    if name.starts_with('@') && !name.starts_with("@@") {
        return Ok(Assignment::UserVariable { name, value: Box::new(parser.parse_expr()?) });
    }
    let stands_alone = matches!(parser.peek_nth_token_ref(1).token, Token::Comma | Token::SemiColon | Token::EOF);
    let value = match stands_alone && is_word(&parser.peek_token_ref().token, "BINARY") {
        true => bare(&parser.parse_identifier()?.value),
        false => Box::new(parser.parse_expr()?),
    };
    Ok(Assignment::Variable { name: name.trim_start_matches('@').to_lowercase(), value })
}

fn bare(word: &str) -> Box<Expr> {
    Box::new(Expr::Identifier(Ident::new(word)))
}

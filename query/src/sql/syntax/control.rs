//! The statements about transactions, locks and other connections.

use datafusion::sql::sqlparser::ast::{Expr, ObjectName};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::tokens::{take_any, take_words};
use crate::Result;
use crate::sql::refusal::read_only;

#[derive(Debug)]
pub(crate) enum Control {
    Begin {
        takes_snapshot: bool,
    },
    /// COMMIT or ROLLBACK.
    End {
        chains: bool,
    },
    Savepoint(String),
    RollbackTo(String),
    Release(String),
    /// For reading. With no table, all of them.
    Lock(Vec<ObjectName>),
    Unlock,
    Flush,
    Kill {
        id: Box<Expr>,
        is_query_only: bool,
    },
}

/// `None` if the statement is of another kind.
pub(super) fn parse_control(parser: &mut Parser) -> Result<Option<Control>> {
    Ok(Some(if take_any(parser, &["BEGIN WORK", "BEGIN"]) {
        Control::Begin { takes_snapshot: false }
    } else if take_words(parser, "START TRANSACTION") {
        let mut takes_snapshot = false;
        loop {
            takes_snapshot |= take_words(parser, "WITH CONSISTENT SNAPSHOT");
            take_any(parser, &["READ ONLY", "READ WRITE"]);
            if !parser.consume_token(&Token::Comma) {
                break Control::Begin { takes_snapshot };
            }
        }
    } else if take_any(parser, &["ROLLBACK WORK TO", "ROLLBACK TO"]) {
        take_words(parser, "SAVEPOINT");
        Control::RollbackTo(parser.parse_identifier()?.value)
    } else if take_any(parser, &["COMMIT WORK", "COMMIT", "ROLLBACK WORK", "ROLLBACK"]) {
        let chains = !take_words(parser, "AND NO CHAIN") && take_words(parser, "AND CHAIN");
        take_words(parser, "NO RELEASE");
        Control::End { chains }
    } else if take_words(parser, "SAVEPOINT") {
        Control::Savepoint(parser.parse_identifier()?.value)
    } else if take_words(parser, "RELEASE SAVEPOINT") {
        Control::Release(parser.parse_identifier()?.value)
    } else if take_any(parser, &["LOCK TABLES", "LOCK TABLE"]) {
        Control::Lock(parse_locks(parser)?)
    } else if take_any(parser, &["UNLOCK TABLES", "UNLOCK TABLE"]) {
        Control::Unlock
    } else if take_any(parser, &["FLUSH TABLES", "FLUSH LOCAL TABLES", "FLUSH NO_WRITE_TO_BINLOG TABLES"]) {
        if take_words(parser, "WITH READ LOCK") { Control::Lock(Vec::new()) } else { Control::Flush }
    } else if take_words(parser, "KILL") {
        let is_query_only = !take_words(parser, "CONNECTION") && take_words(parser, "QUERY");
        Control::Kill { id: Box::new(parser.parse_expr()?), is_query_only }
    } else {
        return Ok(None);
    }))
}

fn parse_locks(parser: &mut Parser) -> Result<Vec<ObjectName>> {
    let mut tables = Vec::new();
    loop {
        tables.push(parser.parse_object_name(false)?);
        let is_for_reading = |parser: &mut Parser| match take_any(parser, &["WRITE", "LOW_PRIORITY WRITE"]) {
            true => Err(read_only("a lock for writing")),
            false => Ok(take_any(parser, &["READ LOCAL", "READ"])),
        };
        if !is_for_reading(parser)? {
            take_words(parser, "AS");
            parser.parse_identifier()?;
            if !is_for_reading(parser)? {
                parser.expected_ref::<()>("READ", parser.peek_token_ref())?;
            }
        }
        if !parser.consume_token(&Token::Comma) {
            return Ok(tables);
        }
    }
}

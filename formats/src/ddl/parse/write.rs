//! Which tables a statement that is logged as text may write.

use super::alter::alter_statement;
use super::cursor::Cursor;
use crate::TableName;
use crate::ddl::Statement;
use crate::ddl::error::Result;
use crate::ddl::lexer::{Kind, Token};
use crate::ddl::syntax::Change;

const MODIFIERS: [&str; 7] =
    ["LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE", "NO_WRITE_TO_BINLOG", "LOCAL"];
const QUERY_STARTS: [&str; 4] = ["SELECT", "WITH", "VALUES", "TABLE"];

/// Keywords that a parenthesis can follow.
const KEYWORDS: [&str; 25] = [
    "AND",
    "BETWEEN",
    "BY",
    "CASE",
    "DIV",
    "ELSE",
    "IN",
    "INDEX",
    "INTERVAL",
    "JOIN",
    "KEY",
    "LIKE",
    "MOD",
    "NOT",
    "ON",
    "OR",
    "PARTITION",
    "ROW",
    "THEN",
    "USING",
    "VALUE",
    "VALUES",
    "WHEN",
    "WHERE",
    "XOR",
];
/// Functions that every server has built in. Any other may be a stored one.
const BUILT_IN_FUNCTIONS: [&str; 54] = [
    "ABS",
    "CAST",
    "CEIL",
    "CHAR",
    "CHAR_LENGTH",
    "COALESCE",
    "CONCAT",
    "CONCAT_WS",
    "CONVERT",
    "CRC32",
    "CURDATE",
    "CURRENT_DATE",
    "CURRENT_TIMESTAMP",
    "DATE",
    "DATEDIFF",
    "DATE_ADD",
    "DATE_FORMAT",
    "DATE_SUB",
    "DECIMAL",
    "FLOOR",
    "FROM_UNIXTIME",
    "GREATEST",
    "HEX",
    "IF",
    "IFNULL",
    "JSON_ARRAY",
    "JSON_EXTRACT",
    "JSON_OBJECT",
    "JSON_SET",
    "LAST_INSERT_ID",
    "LEAST",
    "LEFT",
    "LENGTH",
    "LOWER",
    "LPAD",
    "MD5",
    "NAME_CONST",
    "NOW",
    "NULLIF",
    "RAND",
    "REPEAT",
    "REPLACE",
    "RIGHT",
    "ROUND",
    "SHA1",
    "STR_TO_DATE",
    "SUBSTR",
    "SUBSTRING",
    "TRIM",
    "UNHEX",
    "UNIX_TIMESTAMP",
    "UPPER",
    "UTC_TIMESTAMP",
    "UUID",
];

impl Cursor<'_> {
    pub(super) fn write(&mut self) -> Result<Statement> {
        // MariaDB's ANALYZE runs the statement that it explains.
        self.eat_any(&["ANALYZE FORMAT = JSON", "ANALYZE"]);
        let deletes_all = { *self }.is_bare_delete();
        let has_common_tables = self.token.is("WITH") && self.seek(&["SELECT", "UPDATE", "DELETE"]);
        let verb = self.advance();
        while self.eat_any(&MODIFIERS) {}
        let mut rest = *self;
        let tables = if verb.is_any(&["INSERT", "REPLACE"]) {
            rest.eat("INTO");
            vec![rest.table_name()?]
        } else if verb.is("LOAD") {
            rest.seek(&["INTO"]);
            rest.expect("INTO TABLE")?;
            vec![rest.table_name()?]
        } else if verb.is("UPDATE") {
            self.table_references()?
        } else if verb.is("DELETE") {
            self.delete_targets()?
        } else if verb.is("REPAIR") {
            rest.advance();
            match &rest.list(Self::table_name)?[..] {
                [only] => return Ok(alter_statement(only.clone(), Ok(vec![Change::Repair]))),
                several => several.to_vec(),
            }
        } else if verb.is_any(&["SELECT", "CALL", "DO"]) {
            return Ok(Statement::Write { tables: Vec::new(), may_call_routine: true, deletes_all });
        } else {
            return Ok(Statement::Unrecognized);
        };
        Ok(Statement::Write { tables, may_call_routine: has_common_tables || rest.may_call_routine(), deletes_all })
    }

    fn is_bare_delete(&mut self) -> bool {
        self.eat("DELETE FROM") && self.table_name().is_ok() && self.at_end()
    }

    /// Where a statement names its targets first and joins them later, those names may be aliases.
    fn delete_targets(&mut self) -> Result<Vec<TableName>> {
        self.seek(&["FROM"]);
        self.expect("FROM")?;
        let mut ahead = *self;
        if ahead.seek(&["USING", "JOIN", "STRAIGHT_JOIN", "WHERE"]) && ahead.eat("USING") {
            *self = ahead;
        }
        self.table_references()
    }

    /// The tables of a join, less those in its subqueries, which cannot be written.
    fn table_references(&mut self) -> Result<Vec<TableName>> {
        let mut tables = Vec::new();
        loop {
            while (self.token.is("(") && !self.peek().is_any(&QUERY_STARTS)) || self.token.is("LATERAL") {
                self.advance();
            }
            self.eat("{ OJ");
            if !self.token.is("(") && !self.at("JSON_TABLE (") {
                tables.push(self.table_name()?);
            }
            while !self.eat_any(&[",", "JOIN", "STRAIGHT_JOIN"]) {
                if self.at_end() || self.token.is_any(&["SET", "WHERE", "ORDER", "LIMIT", "RETURNING"]) {
                    return Ok(tables);
                }
                if !self.eat_any(&["FOR JOIN", "FOR ORDER BY"]) {
                    self.skip();
                }
            }
        }
    }

    /// A subquery counts too: it may read a view that calls a function.
    fn may_call_routine(&mut self) -> bool {
        while !self.at_end() {
            let token = self.advance();
            if token.is_any(&["SELECT", "TABLE"]) || (self.token.is("(") && may_name_routine(token, self.token)) {
                return true;
            }
        }
        false
    }
}

/// With a space before its parenthesis, some built-in names call the stored function of that name.
fn may_name_routine(name: Token<'_>, parenthesis: Token<'_>) -> bool {
    match name.kind {
        Kind::Word => !name.is_any(&KEYWORDS) && (parenthesis.spaced || !name.is_any(&BUILT_IN_FUNCTIONS)),
        _ => name.is_name(),
    }
}

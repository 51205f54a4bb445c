//! The variables of the session that would load a file, as its SET statements leave them.

use std::collections::HashMap;

use super::DumpProblem;
use super::cursor::Cursor;
use crate::ddl::{Context, sql_mode};
use crate::dialect::Dialect;
use crate::{Charset, Collation, Flavor, Literal, TimeZone};

/// Variables by lower-case name: `@name` for the user's, `global.name` for the server's, else the session's.
#[derive(Default)]
pub(super) struct Session {
    variables: HashMap<String, Setting>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Setting {
    /// Whatever a new session has.
    Initial,
    Text(String),
    /// The result of an expression. That is a problem only if something depends on it.
    Unknown,
}

impl Session {
    /// Runs what follows SET, and returns the names of the variables that it assigned.
    pub(super) fn set(&mut self, mut cursor: Cursor<'_>) -> Option<Vec<String>> {
        let mut assignments = Vec::new();
        loop {
            if cursor.keyword("NAMES")
                || cursor.keyword("CHARSET")
                || cursor.keyword("CHARACTER") && cursor.keyword("SET")
            {
                let charset = self.operand(&mut cursor)?;
                if cursor.keyword("COLLATE") {
                    self.operand(&mut cursor)?;
                }
                assignments.push(("character_set_client".to_owned(), charset));
                assignments.push(("collation_connection".to_owned(), Setting::Initial));
            } else {
                let name = variable_name(&mut cursor)?.replace("character_set_connection", "collation_connection");
                cursor.symbol(b':');
                cursor.symbol(b'=').then_some(())?;
                assignments.push((name, self.expression(&mut cursor)));
            }
            if !cursor.symbol(b',') {
                break;
            }
        }
        let names = assignments.iter().map(|(name, _)| name.clone()).collect();
        self.variables.extend(assignments);
        Some(names)
    }

    pub(super) fn get(&self, name: &str) -> &Setting {
        self.variables.get(name).unwrap_or(&Setting::Initial)
    }

    /// The text of a variable that the file has set.
    pub(super) fn text(&self, name: &'static str) -> Result<Option<&str>, DumpProblem> {
        match self.get(name) {
            Setting::Initial => Ok(None),
            Setting::Text(text) => Ok(Some(text)),
            Setting::Unknown => Err(DumpProblem::UnknownSetting(name)),
        }
    }

    /// A switch that the file has set.
    pub(super) fn switch(&self, name: &'static str) -> Result<Option<bool>, DumpProblem> {
        Ok(self.text(name)?.map(|text| ["1", "on", "true"].iter().any(|on| text.eq_ignore_ascii_case(on))))
    }

    pub(super) fn has_mode(&self, mode: &str) -> Result<bool, DumpProblem> {
        match self.text("sql_mode")? {
            Some(modes) if modes.starts_with(|first: char| first.is_ascii_digit()) && modes != "0" => {
                Err(DumpProblem::UnknownSetting("sql_mode"))
            }
            modes => Ok(modes.unwrap_or_default().split(',').any(|name| name.trim().eq_ignore_ascii_case(mode))),
        }
    }

    /// `None` where it is the loading server's own.
    pub(super) fn time_zone(&self) -> Result<Option<TimeZone>, DumpProblem> {
        let name = self.text("time_zone")?.filter(|name| !name.eq_ignore_ascii_case("SYSTEM"));
        name.map(|name| TimeZone::parse(name).map_err(|_| DumpProblem::UnknownSetting("time_zone"))).transpose()
    }

    /// Whether strings reach their columns without passing through a second character set.
    pub(super) fn keeps_strings(&self, client: Charset) -> Result<bool, DumpProblem> {
        let charset = |name: &str| Charset::named(name.split('_').next().unwrap_or(name));
        Ok(self.text("collation_connection")?.is_none_or(|name| charset(name) == Some(client)))
    }

    pub(super) fn dialect(&self, flavor: Flavor, server_version: u32) -> Result<Dialect, DumpProblem> {
        const CLIENT: &str = "character_set_client";
        let charset = self.text(CLIENT)?.map_or(Some(Charset::Utf8mb4), Charset::named);
        let modes = self.mode_bits()?;
        Ok(Dialect {
            flavor,
            server_version,
            charset: charset
                .filter(|charset| charset.is_ascii_compatible())
                .ok_or(DumpProblem::UnknownSetting(CLIENT))?,
            backslash_escapes: modes & sql_mode::NO_BACKSLASH_ESCAPES == 0,
            ansi_quotes: modes & sql_mode::ANSI_QUOTES != 0,
        })
    }

    /// The context for DDL, whose TIMESTAMP defaults are in `default_zone` unless the file sets one.
    pub(super) fn context(&self, dialect: Dialect, default_zone: TimeZone) -> Result<Context, DumpProblem> {
        let mut context = Context::new(dialect.flavor, dialect.server_version);
        context.client_collation = dialect.charset.default_collation(dialect.flavor, dialect.server_version);
        context.time_zone = Some(self.time_zone()?.unwrap_or(default_zone).to_string());
        if self.text("sql_mode")?.is_some() {
            context.sql_mode = self.mode_bits()?;
        }
        if let Some(explicit) = self.switch("explicit_defaults_for_timestamp")? {
            context.explicit_defaults_for_timestamp = explicit;
        }
        context.default_utf8mb4_collation = self.text("default_collation_for_utf8mb4")?.and_then(Collation::named);
        Ok(context)
    }

    fn mode_bits(&self) -> Result<u64, DumpProblem> {
        use sql_mode::*;
        const FOREIGN: u64 = ANSI_QUOTES | PIPES_AS_CONCAT;
        const MODES: [(&str, u64); 14] = [
            ("REAL_AS_FLOAT", REAL_AS_FLOAT),
            ("PIPES_AS_CONCAT", PIPES_AS_CONCAT),
            ("ANSI_QUOTES", ANSI_QUOTES),
            ("NO_BACKSLASH_ESCAPES", NO_BACKSLASH_ESCAPES),
            ("STRICT_TRANS_TABLES", STRICT_TRANS_TABLES),
            ("STRICT_ALL_TABLES", STRICT_TRANS_TABLES),
            ("TRADITIONAL", STRICT_TRANS_TABLES),
            ("EMPTY_STRING_IS_NULL", EMPTY_STRING_IS_NULL),
            ("ANSI", FOREIGN | REAL_AS_FLOAT),
            ("ORACLE", FOREIGN | ORACLE),
            ("MAXDB", FOREIGN | MAXDB),
            ("POSTGRESQL", FOREIGN),
            ("MSSQL", FOREIGN),
            ("DB2", FOREIGN),
        ];
        MODES.iter().try_fold(0, |all, (name, bits)| Ok(if self.has_mode(name)? { all | bits } else { all }))
    }

    /// Reads up to the comma that ends an assignment.
    fn expression(&self, cursor: &mut Cursor<'_>) -> Setting {
        // mydumper 0.10 leaves out the character sets of MySQL 8's routines.
        if cursor.peek().is_none() {
            return Setting::Initial;
        }
        let mut ahead = *cursor;
        if let Some(setting) = self.operand(&mut ahead).filter(|_| matches!(ahead.peek(), None | Some(b','))) {
            *cursor = ahead;
            return setting;
        }
        let mut depth = 0usize;
        while let Some(next) = cursor.peek().filter(|next| depth > 0 || *next != b',') {
            depth = (depth + usize::from(next == b'(')).saturating_sub((next == b')').into());
            cursor.skip_token();
        }
        Setting::Unknown
    }

    fn operand(&self, cursor: &mut Cursor<'_>) -> Option<Setting> {
        Some(match cursor.peek()? {
            b'@' => self.get(&variable_name(cursor)?).clone(),
            _ if cursor.keyword("DEFAULT") => Setting::Initial,
            b'\'' | b'"' => match cursor.literal(&mut Vec::new())? {
                Literal::String { bytes, .. } => Setting::Text(String::from_utf8_lossy(&bytes).into_owned()),
                _ => return None,
            },
            _ => Setting::Text(cursor.name()?),
        })
    }
}

fn variable_name(cursor: &mut Cursor<'_>) -> Option<String> {
    if cursor.symbol(b'@') && !cursor.symbol(b'@') {
        return Some(format!("@{}", cursor.name()?.to_lowercase()));
    }
    let is_global = cursor.any_keyword(&["GLOBAL", "PERSIST", "PERSIST_ONLY"]);
    cursor.any_keyword(&["SESSION", "LOCAL"]);
    cursor.symbol(b'.');
    Some(format!("{}{}", if is_global { "global." } else { "" }, cursor.name()?.to_lowercase()))
}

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
    /// A system variable's.
    Text(String),
    /// A user variable's.
    Value(Literal<'static>),
    /// The result of an expression. That is a problem only if something depends on it.
    Unknown,
}

impl Session {
    /// Reads what follows SET. `database` is the current one's collation, where the file has given it.
    pub(super) fn assignments(
        &self,
        mut cursor: Cursor<'_>,
        database: Option<&Collation>,
        evaluate: &dyn Fn(&mut Cursor<'_>) -> Option<Literal<'static>>,
    ) -> Option<Vec<(String, Setting)>> {
        let mut assignments = Vec::new();
        while assignments.is_empty() || cursor.symbol(b',') {
            let names_both = cursor.keyword("NAMES");
            if names_both || cursor.keyword("CHARSET") || cursor.keyword("CHARACTER") && cursor.keyword("SET") {
                assignments.push(("character_set_client".to_owned(), self.operand(&mut cursor)?.into_text()));
                if cursor.keyword("COLLATE") {
                    self.operand(&mut cursor)?;
                }
                let connection = database.filter(|_| !names_both).map(|collation| collation.name().to_owned());
                assignments
                    .push(("collation_connection".to_owned(), connection.map_or(Setting::Initial, Setting::Text)));
                continue;
            }
            let name = match variable_name(&mut cursor)? {
                name if name == "storage_engine" => "default_storage_engine".into(),
                name => name.replace("character_set_connection", "collation_connection"),
            };
            cursor.symbol(b':');
            cursor.symbol(b'=').then_some(())?;
            let is_users = name.starts_with('@');
            let setting = self.copied(&mut cursor, is_users).or_else(|| evaluate(&mut cursor).map(Setting::Value));
            let setting = setting.unwrap_or(Setting::Unknown);
            assignments.push((name, if is_users { setting } else { setting.into_text() }));
        }
        Some(assignments)
    }

    /// Reads a whole statement such as `SELECT @@sql_mode INTO @old`, which copies variables as SET would.
    pub(super) fn copies(&self, mut cursor: Cursor<'_>) -> Option<Vec<(String, Setting)>> {
        let variables_after = |keyword, cursor: &mut Cursor<'_>| {
            let mut names = Vec::new();
            while if names.is_empty() { cursor.keyword(keyword) } else { cursor.symbol(b',') } {
                names.push((cursor.peek()? == b'@').then(|| variable_name(cursor))??);
            }
            Some(names)
        };
        let (read, written) = (variables_after("SELECT", &mut cursor)?, variables_after("INTO", &mut cursor)?);
        // Unlike in SET, a later copy may see an earlier one.
        (cursor.peek().is_none() && read.len() == written.len() && !read.iter().any(|name| written.contains(name)))
            .then(|| written.into_iter().zip(read.iter().map(|name| self.get(name).clone())).collect())
    }

    pub(super) fn assign(&mut self, name: String, setting: Setting) {
        self.variables.insert(name, setting);
    }

    pub(super) fn forget(&mut self, name: &str) {
        self.assign(name.into(), Setting::Unknown);
    }

    pub(super) fn get(&self, name: &str) -> &Setting {
        self.variables.get(name).unwrap_or(&Setting::Initial)
    }

    /// The text of a variable that the file has set.
    pub(super) fn text(&self, name: &'static str) -> Result<Option<&str>, DumpProblem> {
        match self.get(name) {
            Setting::Initial => Ok(None),
            Setting::Text(text) => Ok(Some(text)),
            Setting::Value(_) | Setting::Unknown => Err(DumpProblem::UnknownSetting(name)),
        }
    }

    /// A switch that the file has set.
    pub(super) fn switch(&self, name: &'static str) -> Result<Option<bool>, DumpProblem> {
        Ok(self.text(name)?.map(|text| ["1", "on", "true"].iter().any(|on| text.eq_ignore_ascii_case(on))))
    }

    pub(super) fn has_mode(&self, mode: &str) -> Result<bool, DumpProblem> {
        Ok(self.modes()?.unwrap_or_default().split(',').any(|name| name.trim().eq_ignore_ascii_case(mode)))
    }

    /// `None` where it is the loading server's own.
    pub(super) fn time_zone(&self) -> Result<Option<TimeZone>, DumpProblem> {
        let name = self.text("time_zone")?.filter(|name| !name.eq_ignore_ascii_case("SYSTEM"));
        name.map(|name| TimeZone::parse(name).map_err(|_| DumpProblem::UnknownSetting("time_zone"))).transpose()
    }

    /// `None` where it is the client's.
    pub(super) fn connection_charset(&self) -> Result<Option<Charset>, DumpProblem> {
        const NAME: &str = "collation_connection";
        let charset = |name: &str| Charset::named(name.split('_').next().unwrap_or(name));
        self.text(NAME)?.map(|name| charset(name).ok_or(DumpProblem::UnknownSetting(NAME))).transpose()
    }

    pub(super) fn is_strict(&self, flavor: Flavor) -> Result<bool, DumpProblem> {
        Ok(self.modes()?.is_none_or(|modes| sql_mode::bits(modes, flavor) & sql_mode::STRICT != 0))
    }

    pub(super) fn dialect(&self, flavor: Flavor, server_version: u32) -> Result<Dialect, DumpProblem> {
        const CLIENT: &str = "character_set_client";
        let charset = self.text(CLIENT)?.map_or(Some(Charset::Utf8mb4), Charset::named);
        let modes = self.modes()?.map_or(0, |modes| sql_mode::bits(modes, flavor));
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
        if let Some(modes) = self.modes()? {
            context.sql_mode = sql_mode::bits(modes, dialect.flavor);
        }
        if let Some(explicit) = self.switch("explicit_defaults_for_timestamp")? {
            context.explicit_defaults_for_timestamp = explicit;
        }
        context.default_utf8mb4_collation = self.text("default_collation_for_utf8mb4")?.and_then(Collation::named);
        context.default_engine = self.text("default_storage_engine")?.map(String::from);
        Ok(context)
    }

    /// The names in `sql_mode`, if the file has set it.
    fn modes(&self) -> Result<Option<&str>, DumpProblem> {
        match self.text("sql_mode")? {
            Some(modes) if modes.starts_with(|first: char| first.is_ascii_digit()) && modes != "0" => {
                Err(DumpProblem::UnknownSetting("sql_mode"))
            }
            modes => Ok(modes),
        }
    }

    /// Reads an assignment's value if that needs no evaluating: another variable's, or a system variable's word.
    fn copied(&self, cursor: &mut Cursor<'_>, is_users: bool) -> Option<Setting> {
        // mydumper 0.10 leaves out the character sets of MySQL 8's routines.
        let Some(first) = cursor.peek() else { return Some(Setting::Initial) };
        let mut ahead = *cursor;
        // HeidiSQL restores its settings this way, in case its first lines were cut off.
        let has_fallback = !is_users && ahead.keyword("IFNULL") && ahead.symbol(b'(');
        let setting = self.operand(&mut ahead).filter(|_| first == b'@' || !is_users)?;
        if has_fallback {
            (ahead.symbol(b',') && ahead.skip_token() && ahead.symbol(b')')).then_some(())?;
        }
        matches!(ahead.peek(), None | Some(b',')).then(|| {
            *cursor = ahead;
            setting
        })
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

impl Setting {
    fn into_text(self) -> Self {
        match self {
            Self::Value(Literal::String { bytes, .. }) => Self::Text(String::from_utf8_lossy(&bytes).into_owned()),
            Self::Value(Literal::Number(text)) => Self::Text(text.into_owned()),
            Self::Value(_) => Self::Unknown,
            other => other,
        }
    }
}

pub(super) fn variable_name(cursor: &mut Cursor<'_>) -> Option<String> {
    if cursor.symbol(b'@') && !cursor.symbol(b'@') {
        if let Some(b'\'' | b'"') = cursor.peek() {
            return Some(format!("@{}", cursor.quoted_name()?.to_lowercase()));
        }
        let mut name = cursor.name()?;
        while cursor.symbol(b'.') {
            name = format!("{name}.{}", cursor.name()?);
        }
        return Some(format!("@{}", name.to_lowercase()));
    }
    let is_global = cursor.any_keyword(&["GLOBAL", "PERSIST", "PERSIST_ONLY"]);
    cursor.any_keyword(&["SESSION", "LOCAL"]);
    cursor.symbol(b'.');
    Some(format!("{}{}", if is_global { "global." } else { "" }, cursor.name()?.to_lowercase()))
}

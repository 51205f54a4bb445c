//! The options of tables and databases.

use super::cursor::Cursor;
use crate::Charset;
use crate::ddl::DdlError;
use crate::ddl::error::Result;
use crate::ddl::lexer::Kind;
use crate::ddl::quote::quote_text;
use crate::ddl::quote_identifier;
use crate::ddl::show::TABLE_OPTIONS;
use crate::ddl::syntax::{Change, CollationSpec};

const ENGINES: [(&str, &str); 9] = [
    ("innodb", "InnoDB"),
    ("innobase", "InnoDB"),
    ("myisam", "MyISAM"),
    ("memory", "MEMORY"),
    ("heap", "MEMORY"),
    ("aria", "Aria"),
    ("maria", "Aria"),
    ("tokudb", "TokuDB"),
    ("ndb", "ndbcluster"),
];
/// Their rows are elsewhere or nowhere, whatever the log says.
const ENGINES_WITHOUT_ROWS: [&str; 10] =
    ["BLACKHOLE", "CONNECT", "EXAMPLE", "FEDERATED", "MERGE", "MRG_MYISAM", "OQGRAPH", "SEQUENCE", "SPHINX", "SPIDER"];
/// For these, 0 is a setting; for other options it means "not set".
const SWITCHES: [&str; 5] = ["PACK_KEYS", "STATS_PERSISTENT", "STATS_AUTO_RECALC", "PAGE_CHECKSUM", "TRANSACTIONAL"];
/// Read and not kept: they are secret, or have no effect on a table that has rows of its own.
const DISCARDED: [&str; 4] = ["PASSWORD", "STORAGE", "INSERT_METHOD", "UNION"];

impl Cursor<'_> {
    pub(super) fn table_option(&mut self, changes: &mut Vec<Change>) -> Result<bool> {
        let mut spec = CollationSpec::default();
        if self.collation_option(&mut spec)? {
            changes.push(Change::DefaultCollation(spec));
        } else if self.eat_any(&["ENGINE", "STORAGE ENGINE"]) {
            changes.push(Change::Engine(self.engine()?));
        } else if self.eat("WITH SYSTEM VERSIONING") {
            changes.push(Change::Versioning(true));
        } else if self.eat("SEQUENCE") {
            self.eat("=");
            if !self.eat("DEFAULT") && self.number::<u64>()? != 0 {
                return Err(DdlError::Unsupported("a sequence".into()));
            }
        } else if self.eat_any(&DISCARDED) {
            self.eat("=");
            self.skip();
        } else if let Some(name) = self.option_name()? {
            self.eat("=");
            let value = self.option_value(&name)?;
            changes.push(Change::Option { name, value });
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// MariaDB's engines define options of their own, which always have an equals sign.
    fn option_name(&mut self) -> Result<Option<String>> {
        if let Some(name) = self.eat_one_of(&TABLE_OPTIONS).or_else(|| self.choose(&[("TABLE_CHECKSUM", "CHECKSUM")])) {
            return Ok(Some(name.into()));
        }
        let is_engines_own = self.context.is_mariadb() && self.token.is_name() && self.peek().is("=");
        is_engines_own.then(|| self.name().map(|name| name.to_uppercase())).transpose()
    }

    fn option_value(&mut self, name: &str) -> Result<Option<String>> {
        if self.eat_any(&["DEFAULT", "NULL"]) {
            return Ok(None);
        }
        let value = match self.token.kind {
            Kind::Number => self.number::<u64>()?.to_string(),
            _ if name == "TABLESPACE" => quote_identifier(&self.name_or_text()?),
            Kind::Word if name == "ROW_FORMAT" => self.name()?.to_uppercase(),
            Kind::Word => self.name()?,
            _ => quote_text(&self.name_or_text()?),
        };
        let is_unset = match (name, value.as_str()) {
            (_, "''") | ("AUTO_INCREMENT", "1") | ("ENCRYPTION", "'N'" | "'n'") => true,
            (_, "0") => TABLE_OPTIONS.contains(&name) && !SWITCHES.contains(&name),
            _ => false,
        };
        Ok((!is_unset).then_some(value))
    }

    /// `[DEFAULT] CHARACTER SET [=] name` or `[DEFAULT] COLLATE [=] name`.
    pub(super) fn collation_option(&mut self, spec: &mut CollationSpec) -> Result<bool> {
        let mut ahead = *self;
        ahead.eat("DEFAULT");
        let Some(option) = ahead.eat_one_of(&["CHARACTER SET", "CHAR SET", "CHARSET", "COLLATE"]) else {
            return Ok(false);
        };
        *self = ahead;
        self.eat("=");
        if self.eat("DEFAULT") {
            spec.database_charset |= option != "COLLATE";
        } else if option == "COLLATE" {
            spec.collation = Some(self.name_or_text()?.to_lowercase());
        } else {
            let name = self.name_or_text()?.to_lowercase();
            let charset = Charset::named(&name).ok_or(DdlError::Unsupported(format!("the character set {name}")))?;
            spec.charset = Some(charset);
        }
        Ok(true)
    }

    /// What follows the word `ENGINE`.
    pub(super) fn engine(&mut self) -> Result<String> {
        self.eat("=");
        shown_engine(&self.name_or_text()?)
    }
}

/// The name that the server shows.
pub(super) fn shown_engine(name: &str) -> Result<String> {
    let name = name.to_uppercase();
    if ENGINES_WITHOUT_ROWS.contains(&name.as_str()) {
        return Err(DdlError::Unsupported(format!("the {name} engine, whose rows the log does not tell,")));
    }
    let known = ENGINES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(&name));
    Ok(known.map_or(name, |(_, shown)| (*shown).into()))
}

//! INSERT statements: whether their rows are what the table will hold.

use std::sync::Arc;

use super::{SYSTEM_DATABASES, Script};
use crate::dump::cursor::Cursor;
use crate::dump::insert::{Header, Plan, Reading};
use crate::dump::provenance::Author;
use crate::dump::rows::Values;
use crate::dump::session::Setting;
use crate::dump::side_effects::{Cause, Firing};
use crate::dump::split::Piece;
use crate::dump::{DumpError, DumpProblem};
use crate::{ColumnType, IndexKind, TableDef};

/// An INSERT's start and its plan, kept because the next statement most often starts the same.
pub(super) struct Insertion {
    header: Vec<u8>,
    /// `None` if the rows are skipped.
    plan: Option<Arc<Plan>>,
}

impl Insertion {
    pub(super) fn is_repeated_by(&self, piece: &Piece) -> bool {
        matches!(piece.text.strip_prefix(self.header.as_slice()), Some([..=b' ' | b'(', ..]))
    }
}

impl Script {
    /// False if the statement is not an INSERT … VALUES into a table.
    pub(super) fn begin_insert(&mut self, sql: &[u8]) -> Result<bool, DumpProblem> {
        let mut cursor = Cursor::new(sql, self.dialect);
        let Some(header) = Header::parse(&mut cursor, self.current_database()) else { return Ok(false) };
        let plan = match self.catalog.require(&header.name) {
            _ if self.temporary_tables.contains(&header.name) => None,
            Ok(index) => self.plan(index, &header)?,
            Err(_) if self.programs.is_view(&header.name.table) => return Ok(false),
            Err(_) if SYSTEM_DATABASES.contains(&header.name.database.as_str()) => None,
            Err(problem) => return Err(problem),
        };
        self.insertion = Some(Insertion { header: sql[..sql.len() - cursor.rest.len()].to_vec(), plan });
        Ok(true)
    }

    /// The rows of the statement just run, if it was an INSERT and they are certain.
    ///
    /// A dump's values are sure to be, so only workers parse them. A script's are parsed here too, because one may
    /// be an expression, or depend on the rows before it.
    pub(super) fn take_values(&mut self, piece: Piece) -> Result<Option<(&Arc<Plan>, Values)>, DumpError> {
        let Some(Insertion { header, plan: Some(plan) }) = &self.insertion else { return Ok(None) };
        let table = &mut self.catalog.tables[plan.table];
        let (mut text, offset) = (piece.text, piece.offset + header.len() as u64);
        bytes::Buf::advance(&mut text, header.len());
        let values = Values { text, offset, next_id: table.next_id.take() };
        if !plan.reading.is_dumped {
            match values.rehearse(plan) {
                Ok(next_id) => table.next_id = next_id,
                Err(error) if matches!(error.problem, DumpProblem::Syntax { .. } | DumpProblem::ValueCount { .. }) => {
                    return Err(error);
                }
                Err(error) => table.mark_unknown(error.to_string()),
            }
        }
        Ok(table.dumped.rows_unknown.is_none().then_some((plan, values)))
    }

    fn plan(&mut self, index: usize, header: &Header) -> Result<Option<Arc<Plan>>, DumpProblem> {
        self.provenance.note_row_change();
        let (table, part) = (&mut self.catalog.tables[index], self.provenance.part_number());
        table.has_rows = true;
        if self.provenance.author() >= Author::UncommentedDump
            && *table.filled_by.get_or_insert(part) != part
            && table.dumped.rows_unknown.is_none()
        {
            return Err(DumpProblem::RepeatedRows(header.name.clone().into()));
        }
        let def = self.catalog.tables[index].dumped.def.clone();
        if def.columns.is_empty() {
            return Ok(None);
        }
        let targets = header.targets(&def)?;
        let is_stored = |column: &usize| !def.columns[*column].is_generated() && !def.columns[*column].invisible;
        let is_complete =
            targets.iter().copied().filter(is_stored).count() == (0..def.columns.len()).filter(is_stored).count();
        let reading = Reading {
            dialect: self.dialect,
            zone: self.session.time_zone()?.or(self.default_zone).unwrap_or_default(),
            is_dumped: self.provenance.author() != Author::Unknown && header.is_quoted && is_complete,
            names_charset: self.session.text("character_set_client")?.is_some(),
            zero_is_next_id: !self.session.has_mode("NO_AUTO_VALUE_ON_ZERO")?,
        };
        if !reading.is_dumped {
            self.note_loading_effects(index, header, &def);
        }
        let doubt = self.doubt_about_values(&def, &targets)?;
        let table = &mut self.catalog.tables[index];
        let plan = Plan::new(index, &table.dumped, &targets, reading);
        plan.note_losses(&mut table.dumped);
        if let Some(doubt) = doubt {
            table.mark_unknown(doubt);
        } else if def.key_columns().is_some_and(|key| key.iter().any(|id| table.dumped.omitted_columns.contains(id))) {
            table.mark_unknown("its key is a generated column, which the file leaves out");
        }
        Ok(table.dumped.rows_unknown.is_none().then(|| Arc::new(plan)))
    }

    /// Why the session's settings leave the values in doubt.
    fn doubt_about_values(&mut self, def: &TableDef, targets: &[usize]) -> Result<Option<&'static str>, DumpProblem> {
        let has_timestamp =
            targets.iter().any(|column| matches!(def.columns[*column].data_type, ColumnType::Timestamp { .. }));
        if has_timestamp && self.session.time_zone()?.or(self.default_zone).is_none() {
            if !matches!(self.provenance.author(), Author::Unknown | Author::CompactDump) {
                return Ok(Some(
                    "its TIMESTAMP values are in a zone that the dump does not name, as with --skip-tz-utc; pass --time-zone",
                ));
            }
            self.assumed_utc = true;
        }
        Ok(if !self.session.keeps_strings(self.dialect.charset)? {
            Some("the file sets one character set for the client and another for the connection")
        } else if self.session.has_mode("EMPTY_STRING_IS_NULL")? {
            Some("the file sets sql_mode to EMPTY_STRING_IS_NULL")
        } else {
            None
        })
    }

    /// Accounts for what a server does besides storing a script's rows.
    fn note_loading_effects(&mut self, index: usize, header: &Header, def: &TableDef) {
        if self.in_transaction || !self.autocommits() {
            self.uncommitted.insert(index);
        }
        if header.tolerates_duplicates
            && def.indexes.iter().any(|key| matches!(key.kind, IndexKind::Primary | IndexKind::Unique))
        {
            let reason = format!("the script's REPLACE or INSERT IGNORE into {} may meet duplicates", header.name);
            self.mark_changed(&[Cause::Write(&header.name.table)], &reason);
        }
        for trigger in &def.triggers {
            let firing = Firing::of(trigger);
            let reason = format!("the script's trigger {} would change them", trigger.name);
            if firing.on_insert {
                self.mark_changed(&[Cause::Code(&trigger.sql)], &reason);
            }
            if firing.on_insert && firing.may_change_row {
                self.catalog.tables[index].mark_unknown(reason);
            }
        }
        if !self.counts_plainly(def) {
            self.catalog.tables[index].next_id = None;
        }
    }

    /// Whether AUTO_INCREMENT goes up by one for the whole table. MyISAM counts by group if the column leads no key.
    fn counts_plainly(&self, def: &TableDef) -> bool {
        let counter = def.columns.iter().find(|column| column.auto_increment).map(|column| column.id);
        let is_unset = |name: &&str| *self.session.get(name) == Setting::Initial;
        def.indexes.iter().any(|key| key.parts.first().and_then(|part| part.column()) == counter)
            && ["auto_increment_increment", "auto_increment_offset", "insert_id"].iter().all(is_unset)
    }
}

//! INSERT statements: whether a server printed their rows, or they are to be stored as one would store them.

use std::sync::Arc;

use bytes::Bytes;

use super::storing::Storing;
use super::{SYSTEM_DATABASES, Script};
use crate::dump::cursor::Cursor;
use crate::dump::insert::{Form, Header, Plan, Reading};
use crate::dump::provenance::Author;
use crate::dump::rows::{Values, starts_as_printed};
use crate::dump::split::Piece;
use crate::dump::{DumpError, DumpProblem};
use crate::{ColumnType, TableDef};

/// An INSERT's start and where its rows go, kept because the next statement most often starts the same.
pub(super) struct Insertion {
    header: Vec<u8>,
    route: Route,
}

enum Route {
    Skipped,
    /// A dump's values are sure to be literals that fit, so only workers parse them.
    Printed(Arc<Plan>),
    /// A script's are parsed at once, because one may be an expression, or depend on the rows before it.
    Stored(Arc<Storing>),
}

impl Insertion {
    pub(super) fn is_repeated_by(&self, piece: &Piece) -> bool {
        matches!(piece.text.strip_prefix(self.header.as_slice()), Some([..=b' ' | b'(', ..]))
    }
}

impl Script {
    /// False if the statement is no INSERT into a table, or one that cannot be followed.
    pub(super) fn begin_insert(&mut self, sql: &[u8]) -> Result<bool, DumpProblem> {
        let mut cursor = Cursor::new(sql, self.dialect);
        let Some(header) = Header::parse(&mut cursor, self.current_database()) else { return Ok(false) };
        // A dump has no rows under a MERGE table's name.
        if !self.provenance.author().prints_values() {
            self.catalog.doubt_members_of(&header.name);
        }
        let route = match self.catalog.require(&header.name) {
            _ if self.catalog.temporary.contains(&header.name) => return Ok(false),
            Ok(index) if header.form != Form::Rows => return self.insert_computed(index, &header, cursor),
            Ok(index) => self.route(index, &header, cursor)?,
            Err(_) if self.programs.is_view(&header.name) => return Ok(false),
            Err(_) if SYSTEM_DATABASES.contains(&header.name.database.as_str()) => Route::Skipped,
            Err(problem) => return Err(problem),
        };
        self.insertion = Some(Insertion { header: sql[..sql.len() - cursor.rest.len()].to_vec(), route });
        Ok(true)
    }

    /// Deals with the rows of the statement just run, if it was an INSERT, and returns them if they are printed.
    pub(super) fn take_values(&mut self, piece: Piece) -> Result<Option<(Arc<Plan>, Values)>, DumpError> {
        let Some(Insertion { header, route }) = &self.insertion else { return Ok(None) };
        let text: Bytes = piece.text.slice(header.len()..);
        let values = Values { text, offset: piece.offset + header.len() as u64 };
        match route {
            Route::Skipped => Ok(None),
            Route::Printed(plan) => Ok(Some((plan.clone(), values))),
            Route::Stored(storing) => self.insert_values(storing.clone(), values).map(|()| None),
        }
    }

    fn route(&mut self, index: usize, header: &Header, values: Cursor<'_>) -> Result<Route, DumpProblem> {
        let def = self.catalog.tables[index].dumped.def.clone();
        if def.columns.is_empty() {
            self.provenance.note_row_change();
            return Ok(Route::Skipped);
        }
        let targets = header.targets(&def)?;
        let reading = Reading {
            dialect: self.dialect,
            zone: self.zone()?,
            names_charset: self.session.text("character_set_client")?.is_some(),
        };
        if self.is_in_dumps_place(index, header, &targets) {
            let plan = Plan::new(index, &self.catalog.tables[index].dumped, &targets, reading);
            if starts_as_printed(&plan, values) {
                return self.route_printed(plan, &targets);
            }
        }
        Ok(Route::Stored(self.begin_storing(index, header, targets)?.into()))
    }

    /// A dump gives all of a table's stored columns, after its definition and before its triggers.
    fn is_in_dumps_place(&self, index: usize, header: &Header, targets: &[usize]) -> bool {
        let table = &self.catalog.tables[index];
        let def = &table.dumped.def;
        let is_stored = |column: &usize| !def.columns[*column].is_generated() && !def.columns[*column].invisible;
        let is_complete =
            targets.iter().copied().filter(is_stored).count() == (0..def.columns.len()).filter(is_stored).count();
        let is_own = table.created_by == Some(self.provenance.part_number());
        self.provenance.author().prints_values()
            && is_complete
            && (header.is_quoted || self.announced == Some(index))
            && (!is_own || def.triggers.is_empty())
    }

    fn route_printed(&mut self, mut plan: Plan, targets: &[usize]) -> Result<Route, DumpProblem> {
        self.provenance.note_row_change();
        let lacks_zone = self.lacks_zone_for(&plan.def, targets)?;
        let (author, part, typing) = (self.provenance.author(), self.provenance.part_number(), self.typing()?);
        let table = &mut self.catalog.tables[plan.table];
        if author >= Author::UncommentedDump && *table.filled_by.get_or_insert(part) != part && !table.is_unknown() {
            return Err(DumpProblem::RepeatedRows(table.dumped.name.clone().into()));
        }
        if lacks_zone && author != Author::CompactDump {
            table.mark_unknown(
                "its TIMESTAMP values are in a zone that the dump does not name, as with --skip-tz-utc; pass --time-zone",
            );
        } else if !typing.keeps_strings() {
            table.mark_unknown("the file's settings change its strings as they are loaded");
        }
        self.assumed_utc |= lacks_zone && !table.is_unknown();
        (table.has_rows, table.next_id) = (true, None);
        table.held.pass_by();
        plan.note_losses(&mut table.dumped);
        Ok(if table.is_unknown() { Route::Skipped } else { Route::Printed(plan.into()) })
    }

    /// Whether any of these columns is a TIMESTAMP, and neither the file nor the caller names a zone.
    pub(super) fn lacks_zone_for(&self, def: &TableDef, columns: &[usize]) -> Result<bool, DumpProblem> {
        let is_timestamp = |column: &usize| matches!(def.columns[*column].data_type, ColumnType::Timestamp { .. });
        Ok(columns.iter().any(is_timestamp) && self.session.time_zone()?.or(self.default_zone).is_none())
    }
}

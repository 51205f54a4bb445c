//! Views, routines, events and triggers.

use std::collections::HashMap;

use chrono::NaiveDateTime;
use rowback_engine::Stamp;
use rowback_formats::ddl::ProgramOutline;
use rowback_formats::{Collation, Column, ColumnType, ObjectKind, StoredObject, TableDef, TableName, Value};

use super::columns::type_cells;
use super::{Binder, Row, Subject, row};
use crate::Result;

const ROUTINES: [ObjectKind; 2] = [ObjectKind::Function, ObjectKind::Procedure];

/// An object with its parts, and the cells that all kinds have.
type Described = (StoredObject, ProgramOutline, Row);

impl Binder {
    pub(super) fn view_rows(&self, subject: Subject, at: Stamp) -> Result<Vec<Row>> {
        let describe = |(view, outline, common): Described| {
            let own = row! {
                TABLE_SCHEMA: view.name.database,
                TABLE_NAME: view.name.table,
                VIEW_DEFINITION: outline.body,
                CHECK_OPTION: outline.check_option.unwrap_or("NONE"),
                IS_UPDATABLE: false,
            };
            [own, common].concat()
        };
        Ok(self.described(&[ObjectKind::View], subject, at)?.into_iter().map(describe).collect())
    }

    pub(super) fn routine_rows(&self, subject: Subject, at: Stamp) -> Result<Vec<Row>> {
        let describe = |(routine, outline, common): Described| {
            let own = row! {
                SPECIFIC_NAME: &routine.name.table,
                ROUTINE_SCHEMA: routine.name.database,
                ROUTINE_NAME: &routine.name.table,
                ROUTINE_TYPE: routine.kind.keyword(),
                ROUTINE_BODY: "SQL",
                ROUTINE_DEFINITION: outline.body,
                EXTERNAL_LANGUAGE: "SQL",
                PARAMETER_STYLE: "SQL",
                IS_DETERMINISTIC: outline.is_deterministic,
                SQL_DATA_ACCESS: outline.data_access.unwrap_or("CONTAINS SQL"),
                ROUTINE_COMMENT: outline.comment,
            };
            [own, outline.returns.as_ref().map_or_else(|| row! { DATA_TYPE: "" }, parameter_cells), common].concat()
        };
        Ok(self.described(&ROUTINES, subject, at)?.into_iter().map(describe).collect())
    }

    pub(super) fn parameter_rows(&self, subject: Subject, at: Stamp) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for (routine, outline, _) in self.described(&ROUTINES, subject, at)? {
            let name = &routine.name;
            let of_routine = row! { SPECIFIC_SCHEMA: &name.database, SPECIFIC_NAME: &name.table, ROUTINE_TYPE: routine.kind.keyword() };
            let returned = outline.returns.iter().map(|returned| (row! { ORDINAL_POSITION: 0_u64 }, returned));
            let taken = outline.parameters.iter().zip(1_u64..).map(|((mode, declared), position)| {
                (row! { ORDINAL_POSITION: position, PARAMETER_MODE: *mode, PARAMETER_NAME: &declared.name }, declared)
            });
            rows.extend(
                returned
                    .chain(taken)
                    .map(|(own, declared)| [of_routine.clone(), own, parameter_cells(declared)].concat()),
            );
        }
        Ok(rows)
    }

    pub(super) fn event_rows(&self, subject: Subject, at: Stamp) -> Result<Vec<Row>> {
        let time = |text: Option<String>| {
            let time = NaiveDateTime::parse_from_str(&text?, "%Y-%m-%d %H:%M:%S").ok()?;
            Some(Value::Int(time.and_utc().timestamp_micros()))
        };
        let describe = |(event, ProgramOutline { schedule, body, comment, .. }, common): Described| {
            let own = row! {
                EVENT_SCHEMA: event.name.database,
                EVENT_NAME: event.name.table,
                TIME_ZONE: event.time_zone.as_deref().unwrap_or("SYSTEM"),
                EVENT_BODY: "SQL",
                EVENT_DEFINITION: body,
                EVENT_TYPE: if schedule.every.is_some() { "RECURRING" } else { "ONE TIME" },
                EXECUTE_AT: time(schedule.at),
                INTERVAL_VALUE: schedule.every.as_ref().map(|(amount, _)| amount),
                INTERVAL_FIELD: schedule.every.as_ref().map(|(_, unit)| unit),
                STARTS: time(schedule.starts),
                ENDS: time(schedule.ends),
                STATUS: if schedule.is_disabled { "DISABLED" } else { "ENABLED" },
                ON_COMPLETION: if schedule.is_preserved { "PRESERVE" } else { "NOT PRESERVE" },
                EVENT_COMMENT: comment,
            };
            [own, common].concat()
        };
        Ok(self.described(&[ObjectKind::Event], subject, at)?.into_iter().map(describe).collect())
    }

    pub(super) fn trigger_rows(&self, table: &TableName, def: &TableDef, at: Stamp) -> Vec<Row> {
        let (mut rows, mut counts) = (Vec::new(), HashMap::new());
        for trigger in &def.triggers {
            let outline = trigger.outline(self.source.flavor(), self.source.server_version());
            let Some(outline) = self.unless_unknown(table, outline) else { continue };
            let order: &mut u64 = counts.entry(outline.moment).or_default();
            *order += 1;
            let own = row! {
                TRIGGER_SCHEMA: &table.database,
                TRIGGER_NAME: &trigger.name,
                EVENT_MANIPULATION: outline.moment.map(|(_, event)| event),
                EVENT_OBJECT_SCHEMA: &table.database,
                EVENT_OBJECT_TABLE: &table.table,
                ACTION_ORDER: *order,
                ACTION_STATEMENT: &outline.body,
                ACTION_ORIENTATION: "ROW",
                ACTION_TIMING: outline.moment.map(|(timing, _)| timing),
                ACTION_REFERENCE_OLD_ROW: "OLD",
                ACTION_REFERENCE_NEW_ROW: "NEW",
            };
            let collation = self.collation_of(&table.database, at).unwrap_or_else(|_| self.server_collation());
            rows.push([own, self.common_cells(&outline, &trigger.sql_mode, &collation)].concat());
        }
        rows
    }

    fn described(&self, kinds: &[ObjectKind], subject: Subject, at: Stamp) -> Result<Vec<Described>> {
        let (databases, mut described) = (self.source.databases(at)?, Vec::new());
        for (_, name, object) in
            self.source.objects(at)?.into_iter().filter(|(kind, name, _)| kinds.contains(kind) && subject.covers(name))
        {
            let Some(object) = self.unless_unknown(&name, object) else { continue };
            let collation = self.collation_among(&databases, &name.database);
            let outline = object.outline(self.source.flavor(), self.source.server_version(), &collation);
            // One that cannot be taken apart is still listed, so that a dump has it.
            let outline = self.unless_unknown(&name, outline).unwrap_or_default();
            let common = self.common_cells(&outline, &object.sql_mode, &collation);
            described.push((object, outline, common));
        }
        Ok(described)
    }

    /// The archive keeps the text as UTF-8, whatever its writer spoke.
    fn common_cells(&self, outline: &ProgramOutline, sql_mode: &str, database_collation: &Collation) -> Row {
        row! {
            DEFINER: &outline.definer,
            SECURITY_TYPE: if outline.runs_as_invoker { "INVOKER" } else { "DEFINER" },
            SQL_MODE: sql_mode,
            CHARACTER_SET_CLIENT: "utf8mb4",
            COLLATION_CONNECTION: self.server_collation().name(),
            DATABASE_COLLATION: database_collation.name(),
        }
    }
}

/// Unlike a table's, a routine's real with no digits has a scale.
fn parameter_cells(declared: &Column) -> Row {
    let is_real =
        matches!(declared.data_type, ColumnType::Float { digits: None, .. } | ColumnType::Double { digits: None, .. });
    [
        if is_real {
            row! { NUMERIC_SCALE: 0_u64 }
        } else {
            Row::new()
        },
        type_cells(declared),
    ]
    .concat()
}

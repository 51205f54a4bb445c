//! The `rowback` database, in which the archive describes itself.

use datafusion::arrow::datatypes::DataType;
use itertools::Itertools;
use rowback_engine::{Point, Source};
use rowback_formats::{TableName, Value};

use crate::Result;
use crate::sql::bind::from::COMMIT_TIME;
use crate::sql::bind::information::{Subject, is_information_schema};
use crate::sql::bind::listing::{optional_text, relation, text};
use crate::sql::bind::scope::Relation;
use crate::sql::bind::{Binder, plan};
use crate::sql::expr::{BIGINT, UNSIGNED, text_type};
use crate::sql::scan::Statements;

pub(super) const SYSTEM_DATABASE: &str = "rowback";
pub(super) const SYSTEM_TABLES: [&str; 4] = ["coverage", "files", "statements", "syncpoints"];

fn time(point: &Point) -> Value<'static> {
    point.time_micros.map_or(Value::Null, Value::Int)
}

impl Binder {
    /// Whether the archive makes up a database of this name.
    pub(in crate::sql::bind) fn is_own_database(&self, name: &str) -> bool {
        name == SYSTEM_DATABASE || is_information_schema(name)
    }

    /// `None` unless it is one of the tables that the archive makes up.
    pub(in crate::sql::bind) fn own_table(&self, name: &TableName) -> Option<Result<Relation>> {
        Some(match name.table.as_str() {
            table if is_information_schema(&name.database) => self.information(table, Subject::default()),
            _ if name.database != SYSTEM_DATABASE => return None,
            "coverage" => self.coverage(),
            "files" => self.files(),
            "statements" => self.statements(),
            "syncpoints" => self.syncpoints(),
            _ => return None,
        })
    }

    fn statements(&self) -> Result<Relation> {
        let stored = Source::statements_schema();
        let columns = stored.fields().iter().map(|field| match field.data_type() {
            DataType::Timestamp(..) => (field.name().as_str(), COMMIT_TIME),
            DataType::UInt64 => (field.name().as_str(), UNSIGNED),
            DataType::Int64 => (field.name().as_str(), BIGINT),
            _ => (field.name().as_str(), text_type(&self.settings.locale.collation)),
        });
        let columns: Vec<_> = columns.collect();
        let schema = self.scan_schema(columns.iter().map(|(name, data_type)| (*name, data_type.arrow_type())));
        Ok(relation(plan::scan("statements", Statements { source: self.source.whole()?.clone(), schema })?, columns))
    }

    fn files(&self) -> Result<Relation> {
        let string = &text_type(&self.settings.locale.collation);
        self.listing(
            &self.source.whole()?.files()?,
            &[
                ("kind", string, &|file| text(file.kind)),
                ("table_name", string, &|file| optional_text(file.table.as_ref())),
                ("object", string, &|file| text(&file.object)),
                ("byte_offset", &UNSIGNED, &|file| Value::UInt(file.offset)),
                ("size_bytes", &UNSIGNED, &|file| Value::UInt(file.size_bytes)),
                ("row_count", &UNSIGNED, &|file| Value::UInt(file.rows)),
                ("from_position", string, &|file| optional_text(file.from.as_ref())),
                ("to_position", string, &|file| optional_text(file.to.as_ref())),
            ],
        )
    }

    fn coverage(&self) -> Result<Relation> {
        let (string, tables) = (&text_type(&self.settings.locale.collation), self.source.whole()?.stored_tables()?);
        let spans = tables.iter().flat_map(|table| table.coverage.iter().map(|span| (&table.name, span)));
        self.listing(
            &spans.collect_vec(),
            &[
                ("table_name", string, &|(table, _)| text(table)),
                ("state", string, &|(_, span)| text(span.state)),
                ("from_time", &COMMIT_TIME, &|(_, span)| time(&span.from)),
                ("to_time", &COMMIT_TIME, &|(_, span)| time(&span.to)),
                ("from_position", string, &|(_, span)| optional_text(span.from.position.as_ref())),
                ("to_position", string, &|(_, span)| optional_text(span.to.position.as_ref())),
                ("cause", string, &|(_, span)| optional_text(span.cause.as_ref())),
            ],
        )
    }

    fn syncpoints(&self) -> Result<Relation> {
        let string = &text_type(&self.settings.locale.collation);
        self.listing(
            &self.source.whole()?.syncpoints()?,
            &[
                ("table_name", string, &|check| text(&check.table)),
                ("time", &COMMIT_TIME, &|check| time(&check.point)),
                ("position", string, &|check| optional_text(check.point.position.as_ref())),
                ("gtid", string, &|check| optional_text(check.point.gtid.as_ref())),
                ("row_count", &UNSIGNED, &|check| Value::UInt(check.rows)),
                ("verified_at", &COMMIT_TIME, &|check| check.verified_micros.map_or(Value::Null, Value::Int)),
                ("gtid_set", string, &|check| optional_text(check.gtids.as_ref())),
                ("scope", string, &|check| optional_text(check.scope.as_ref())),
            ],
        )
    }

    pub(super) fn recycle_bin(&self) -> Result<Relation> {
        let string = &text_type(&self.settings.locale.collation);
        self.listing(
            &self.source.recycle_bin()?,
            &[
                ("table_name", string, &|lost| text(&lost.name)),
                ("entry", string, &|lost| text(&lost.entry)),
                ("operation", string, &|lost| text(lost.operation)),
                ("time", &COMMIT_TIME, &|lost| time(&lost.lost_at)),
                ("gtid", string, &|lost| optional_text(lost.lost_at.gtid)),
                ("row_count", &UNSIGNED, &|lost| lost.rows.map_or(Value::Null, Value::UInt)),
            ],
        )
    }
}

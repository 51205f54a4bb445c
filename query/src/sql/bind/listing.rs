//! Small tables that are made in memory, for what the archive tells of itself.

use std::fmt::Display;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::datasource::MemTable;
use datafusion::logical_expr::LogicalPlan;
use itertools::Itertools;
use rowback_formats::{ColumnBuilder, ColumnType, Value};

use super::scope::{Named, Relation};
use super::{Binder, plan};
use crate::Result;
use crate::sql::expr::{Typed, text_type};

/// A column of a listing: its name, its type and how to get it from an item.
pub(super) type Field<'a, T> = (&'a str, &'a ColumnType, &'a dyn Fn(&T) -> Value<'static>);

pub(super) fn text(value: impl Display) -> Value<'static> {
    Value::Bytes(value.to_string().into_bytes().into())
}

pub(super) fn optional_text(value: Option<impl Display>) -> Value<'static> {
    value.map_or(Value::Null, text)
}

impl Binder {
    /// A table in memory, with a row for each item.
    pub(super) fn listing<T>(&self, items: &[T], fields: &[Field<T>]) -> Result<Relation> {
        self.named_listing("listing", items, fields)
    }

    /// The same, whose columns the plan qualifies with this name.
    pub(super) fn named_listing<T>(&self, name: &str, items: &[T], fields: &[Field<T>]) -> Result<Relation> {
        let arrays = fields.iter().map(|(_, data_type, read)| {
            let mut column = ColumnBuilder::new(data_type);
            items.iter().for_each(|item| column.push(&read(item)));
            column.finish()
        });
        let schema = self.scan_schema(fields.iter().map(|(name, data_type, _)| (*name, data_type.arrow_type())));
        let batch = RecordBatch::try_new(Arc::clone(&schema), arrays.try_collect()?)?;
        let plan = plan::scan(name, MemTable::try_new(schema, vec![vec![batch]])?)?;
        Ok(relation(plan, fields.iter().map(|(name, data_type, _)| (*name, (*data_type).clone())).collect()))
    }

    /// Each field is a heading and its text.
    pub(super) fn row_of_text(&self, fields: &[(&str, Option<&str>)]) -> Result<Relation> {
        self.rows_of_text(fields, true)
    }

    /// The same, or only the headings.
    pub(super) fn rows_of_text(&self, fields: &[(&str, Option<&str>)], has_row: bool) -> Result<Relation> {
        let string = text_type(&self.settings.locale.collation);
        let readers: Vec<_> = fields.iter().map(|(_, value)| move |_: &()| optional_text(*value)).collect();
        let fields = fields.iter().zip(&readers).map(|((heading, _), read)| -> Field<()> { (heading, &string, read) });
        self.listing(if has_row { &[()] } else { &[] }, &fields.collect::<Vec<_>>())
    }
}

pub(super) fn relation(plan: LogicalPlan, columns: Vec<(&str, ColumnType)>) -> Relation {
    let columns = columns.into_iter().zip(plan::columns_of(&plan));
    let columns = columns.map(|((name, data_type), expr)| Named::new(name, Typed::column(expr, data_type)));
    Relation::new(plan, columns.collect())
}

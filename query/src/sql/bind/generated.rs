//! Computing the generated columns whose values the archive lacks, as a dump and `ADD COLUMN` leave them out.

use datafusion::logical_expr::Expr;
use rowback_engine::Table;
use rowback_formats::{Column, ColumnType, Flavor, ddl};

use super::Binder;
use super::expression::{Block, Clause};
use super::scope::{Named, Outside, Scope};
use crate::Error;
use crate::sql::expr::Typed;
use crate::sql::expr::cast::rounded_for;
use crate::sql::expr::json::plain_number;
use crate::sql::expr::kernel::{Operand, map, map_arrays};
use crate::sql::syntax;

impl Binder {
    /// Points those of a scan's `columns` that it can compute at new fields, and gives what to project as those. The
    /// others are left for the engine to refuse, if they are read.
    pub(super) fn compute_generated(&self, table: &Table, columns: &mut [Named]) -> Vec<Expr> {
        let (mut inputs, mut computed) = (columns.to_vec(), Vec::new());
        // The one depends on the writer's time zone, and a dump rounds the other.
        inputs
            .retain(|input| !matches!(input.value.data_type, ColumnType::Timestamp { .. } | ColumnType::Float { .. }));
        for (column, named) in table.def().columns.iter().zip(columns) {
            let Some(value) = (!table.knows_column(column.id)).then(|| self.generated(column, &inputs)).flatten()
            else {
                continue;
            };
            // A later column may be generated from this one.
            inputs
                .iter_mut()
                .filter(|input| input.name == column.name)
                .for_each(|input| input.value.expr = value.clone());
            let field = self.fresh_column(&column.name);
            computed.push(value.alias(&field.name));
            named.value.expr = Expr::Column(field);
        }
        computed
    }

    fn generated(&self, column: &Column, inputs: &[Named]) -> Option<Expr> {
        let expression =
            &column.generated.as_ref().filter(|_| !column.is_period_bound() && !column.excluded)?.expression;
        let scope = Scope { columns: inputs, outside: Outside::default() };
        let value = Block::new(self, &scope, Clause::Where).value(&syntax::parse_expression(expression).ok()?).ok()?;
        let value = rounded_for(value, &column.data_type)?;
        let is_number = matches!(
            column.data_type,
            ColumnType::Integer { .. } | ColumnType::Decimal { .. } | ColumnType::Double { .. }
        );
        let is_written = match &value.data_type {
            ColumnType::Text { collation, .. } => collation.charset().is_stored_as_utf8(),
            other => *other == ColumnType::Json,
        };
        let value = if is_number && is_written { self.read_number(value, column) } else { value };
        let (from, to) = (Column::new(column.id, &column.name, value.data_type.clone()), column.clone());
        let stored = map_arrays("generated", [value], column.data_type.clone(), move |[values], _| {
            ddl::convert(values, &from, &to).map_err(|cause| not_known(&to, cause))
        });
        Some(stored.expr)
    }

    /// Text or JSON, as it is stored in a column of numbers.
    fn read_number(&self, value: Typed, column: &Column) -> Typed {
        // To MariaDB, JSON is text.
        let is_parsed = value.data_type == ColumnType::Json && self.source.flavor() == Flavor::MySql;
        let column = column.clone();
        map(&format!("generated_number[{}]", column.type_text()), [value], column.data_type.clone(), move |[value]| {
            let digits = match value.bytes() {
                b"true" if is_parsed => b"1",
                b"false" if is_parsed => b"0",
                [b'"', digits @ .., b'"'] if is_parsed => digits,
                digits => digits,
            };
            plain_number(digits, &column.data_type)
                .ok_or_else(|| not_known(&column, "one of its values is not a number that plainly fits its type"))
        })
    }
}

fn not_known(column: &Column, cause: impl std::fmt::Display) -> Error {
    Error::Unknown(format!(
        "the generated column `{}` is not known\n  cause: {cause}\n  \
         try:   the other columns, or rowback snapshot to know this one from now on",
        column.name
    ))
}

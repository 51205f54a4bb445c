//! Computing the generated columns whose values the archive lacks, as a dump and `ADD COLUMN` leave them out.

use datafusion::logical_expr::Expr;
use rowback_engine::Table;
use rowback_formats::{Column, ColumnType, ddl};

use super::Binder;
use super::expression::{Block, Clause};
use super::scope::{Named, Outside, Scope};
use crate::Error;
use crate::sql::expr::cast::rounded_for;
use crate::sql::expr::kernel::map_arrays;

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
        let (from, to) = (Column::new(column.id, &column.name, value.data_type.clone()), column.clone());
        let stored = map_arrays("generated", [value], column.data_type.clone(), move |[values], _| {
            ddl::convert(values, &from, &to).map_err(|cause| {
                Error::Unknown(format!(
                    "the generated column `{}` is not known\n  cause: {cause}\n  \
                     try:   the other columns, or rowback snapshot to know this one from now on",
                    to.name
                ))
            })
        });
        Some(stored.expr)
    }
}

//! One table's rows under conditions, for the jobs that have no statement, such as an export or an undo.

use std::sync::Arc;

use rowback_engine::{RowFilter, Stamp, Table, Versions};
use rowback_formats::TableName;

use crate::sql::bind::scope::{Named, Relation};
use crate::sql::bind::select::Select;
use crate::sql::bind::{Binder, Bound};
use crate::sql::expr::{Typed, UNSIGNED};
use crate::sql::scan::Predicate;
use crate::sql::syntax::ast;
use crate::{Error, Result};

impl Binder {
    pub(in crate::sql) fn whole_table(
        self,
        name: &TableName,
        at: Stamp,
        columns: &[String],
        conditions: &[ast::Expr],
    ) -> Result<Bound> {
        let table = self.source.table(name, at)?;
        let mut from = self.named(self.rows_at(table)?, Some(&name.database), &name.table);
        from.columns.iter_mut().for_each(|column| column.is_in_star = columns.contains(&column.name));
        let result = self.select_all(from, conditions)?.finish(&self)?;
        self.finish(Some(result))
    }

    pub(in crate::sql) fn changes_where(
        self,
        table: Table,
        versions: Versions,
        conditions: &[ast::Expr],
    ) -> Result<Bound> {
        let (name, scan) = (table.name().clone(), self.scan(table, versions)?);
        let bounds = if versions == Versions::Closed { scan.to } else { scan.from };
        let bounds = ["_stamp", "_ordinal"]
            .into_iter()
            .zip(bounds)
            .map(|(name, expr)| Named::new(name, Typed::column(expr, UNSIGNED)));
        let columns =
            scan.columns.into_iter().map(|column| Named { is_in_star: false, ..column }).chain(bounds).collect();
        let from = self.named(Relation::new(scan.plan, columns), Some(&name.database), &name.table);
        let result = self.select_all(from, conditions)?.finish(&self)?;
        self.finish(Some(result))
    }

    pub(in crate::sql) fn row_test(self, table: Table, conditions: &[ast::Expr]) -> Result<Arc<dyn RowFilter>> {
        let (name, scan) = (table.name().clone(), self.scan(table, Versions::Alive)?);
        let from = self.named(Relation::new(scan.plan, scan.columns), Some(&name.database), &name.table);
        let (Select { filter, .. }, schema) = (self.select_all(from, conditions)?, scan.rows.schema);
        let mut fields = (0..schema.fields().len()).collect();
        let test = Predicate::new(&filter, &schema, &mut fields).ok().flatten();
        // A live server is given the same condition.
        let test = test.filter(|_| !filter.iter().any(|condition| condition.is_volatile()));
        let problem = "a condition must read the row's stored columns, and nothing else";
        Ok(Arc::new(test.ok_or_else(|| Error::Usage(problem.into()))?))
    }
}

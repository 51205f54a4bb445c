//! `diff()` and `changes()`: the versions that ended in an interval, paired with those that began in it.

use datafusion::logical_expr::{Expr, LogicalPlan, Operator};
use rowback_engine::{Ordinal, Stamp, Table, Versions};
use rowback_formats::Value;

use super::table::{ROW_SOURCE, Scan};
use crate::sql::bind::scope::{Declared, Named, NaturalOrder, Relation};
use crate::sql::bind::{Binder, plan};
use crate::sql::expr::kernel::{Operand, map};
use crate::sql::expr::{Typed, UNSIGNED, literal, logic, text_type};
use crate::sql::refusal::{invalid, unsupported};
use crate::sql::syntax::{self, ast};
use crate::{Result, point};

impl Binder {
    pub(super) fn table_function(&self, name: &str, arguments: &[&ast::Expr]) -> Result<Relation> {
        let function = match name.to_lowercase().as_str() {
            "diff" => Self::diff,
            "changes" => Self::changes,
            _ => return Err(unsupported(format!("the table function {name}"))),
        };
        let [table, since, until] = arguments else {
            return Err(invalid(format!("{name} takes a table's name and two points: {name}('shop.orders', a, b)")));
        };
        let table = self.table_name(&syntax::parse_name(&self.constant_text(table)?)?)?;
        let point = |expr| point::parse(&self.constant_text(expr)?, &self.settings.locale.zone, self.now_micros);
        let (since, until) = self.interval(&point(since)?, &point(until)?)?;
        function(self, self.source.history(&table, Some(since), Some(until))?)
    }

    /// The net change of each row, naturally in key order.
    fn diff(&self, table: Table) -> Result<Relation> {
        let (old, new) = (self.scan(table.clone(), Versions::Gone)?, self.scan(table, Versions::Arrived)?);
        let ((old_plan, old_key), (new_plan, new_key)) = (self.identified(&old)?, self.identified(&new)?);
        let keys: Vec<_> = old_key.into_iter().zip(new_key).collect();
        let [was_absent, is_absent] = [&old, &new].map(|scan| scan.from[0].clone().is_null());
        let differences = old
            .stored_values()
            .zip(new.stored_values())
            .map(|(old, new)| logic::binary(old, Operator::IsDistinctFrom, new));
        let differs = logic::any([was_absent.clone(), is_absent.clone()].into_iter().chain(differences));
        let plan = plan::filter(plan::pair_up(old_plan, new_plan, keys.clone())?, vec![differs])?;
        let order = keys.into_iter().map(|(old, new)| logic::case([(was_absent.clone(), new)], old));
        let leading = vec![("diff_type", self.kind(was_absent.clone(), is_absent))];
        self.paired(plan, leading, [old, new], order.collect())
    }

    /// What tells a scan's rows apart: the key, or else all columns and a number among the rows that are alike.
    fn identified(&self, scan: &Scan) -> Result<(LogicalPlan, Vec<Expr>)> {
        if let Some(key) = &scan.key {
            let key = key.iter().map(|position| scan.columns[*position].value.expr.clone());
            return Ok((scan.plan.clone(), key.chain(scan.shard.clone()).collect()));
        }
        let mut values: Vec<_> = scan.stored_values().chain(scan.shard.clone()).collect();
        let (numbered, occurrence) = self.number_rows(scan.plan.clone(), values.clone(), Vec::new())?;
        values.push(occurrence);
        Ok((numbered, values))
    }

    /// Every change, naturally in log order.
    fn changes(&self, table: Table) -> Result<Relation> {
        let (old, new) = (self.scan(table.clone(), Versions::Closed)?, self.scan(table, Versions::Opened)?);
        let keys: Vec<_> = old.to.clone().into_iter().zip(new.from.clone()).collect();
        let plan = plan::pair_up(old.plan.clone(), new.plan.clone(), keys)?;
        let (was_absent, is_absent) = (old.to[0].clone().is_null(), new.from[0].clone().is_null());
        let [stamp, ordinal] =
            [0, 1].map(|part| logic::case([(was_absent.clone(), new.from[part].clone())], old.to[part].clone()));
        let leading = vec![
            ("id", self.statement_id(stamp.clone(), ordinal.clone())),
            ("time", self.commit_time(stamp.clone())),
            ("gtid", self.commit_gtid(stamp.clone())),
            ("kind", self.kind(was_absent, is_absent)),
        ];
        // A TRUNCATE ends all rows in one place of the log.
        let key = old.key.iter().flatten().map(|position| old.columns[*position].value.expr.clone());
        let order = [stamp, ordinal].into_iter().chain(key).collect();
        self.paired(plan, leading, [old, new], order)
    }

    fn statement_id(&self, stamp: Expr, ordinal: Expr) -> Typed {
        let commits = self.source.commits();
        let arguments = [stamp, ordinal].map(|expr| Typed::new(expr, UNSIGNED));
        map("statement_id", arguments, text_type(&self.settings.locale.collation), move |[stamp, ordinal]| {
            let id = commits.statement_id(Stamp(stamp.integer() as u64), Ordinal(ordinal.integer() as u64));
            Ok(id.map_or(Value::Null, |id| Value::Bytes(id.to_string().into_bytes().into())))
        })
    }

    fn kind(&self, was_absent: Expr, is_absent: Expr) -> Typed {
        let collation = &self.settings.locale.collation;
        let [insert, delete, update] = ["insert", "delete", "update"].map(|kind| literal::text(kind, collation).expr);
        Typed::column(logic::case([(was_absent, insert), (is_absent, delete)], update), text_type(collation))
    }

    /// The leading columns, then all old values, then all new ones.
    fn paired(
        &self,
        pairs: LogicalPlan,
        leading: Vec<(&str, Typed)>,
        scans: [Scan; 2],
        order: Vec<Expr>,
    ) -> Result<Relation> {
        let order: Vec<_> = order.into_iter().map(|key| (self.fresh_column("order"), key)).collect();
        let sort_keys = order.iter().map(|(column, _)| Expr::Column(column.clone()).sort(true, true)).collect();
        let mut exprs: Vec<_> = order.into_iter().map(|(column, key)| key.alias(column.name)).collect();
        let mut columns = Vec::new();
        for (name, value) in leading {
            let column = self.fresh_column(name);
            exprs.push(value.expr.alias(&column.name));
            columns.push(Named::new(name, Typed::column(Expr::Column(column), value.data_type)));
        }
        if let [Some(old), Some(new)] = scans.each_ref().map(|scan| scan.shard.clone()) {
            let column = self.fresh_column(ROW_SOURCE);
            exprs.push(logic::case([(old.clone().is_null(), new)], old).alias(&column.name));
            columns.push(Named { is_in_star: false, ..Named::new(ROW_SOURCE, self.shard_name(Expr::Column(column))) });
        }
        for (prefix, scan) in ["old", "new"].into_iter().zip(scans) {
            for column in scan.columns {
                exprs.push(column.value.expr.clone());
                columns.push(Named {
                    name: format!("{prefix}_{}", column.name),
                    declared: Declared::Nullable,
                    ..column
                });
            }
        }
        let plan = plan::projection(pairs, exprs)?;
        let order = NaturalOrder { plan: self.sort_packed(plan.clone(), sort_keys)?, sorted_by: Vec::new() };
        Ok(Relation { natural_order: Some(order), ..Relation::new(plan, columns) })
    }
}

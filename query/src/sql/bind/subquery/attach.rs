//! Joining correlated subqueries to the outer rows, so that an expression has only a column to read.

use std::sync::Arc;

use datafusion::common::{Column, TableReference};
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, SubqueryAlias};
use itertools::Itertools;
use rowback_formats::Value;

use super::conditions::{factored, when_true};
use super::parameter::{OUTER_AGGREGATE, Parameter, node_uses, substitute};
use super::unnest::{Unnested, Unnester, also_of_no_rows};
use crate::Result;
use crate::sql::bind::plan::{register, replace};
use crate::sql::bind::{Binder, plan};
use crate::sql::expr::kernel::{Operand, map};
use crate::sql::expr::{BIGINT, Typed, aggregate, logic};
use crate::sql::refusal::refuse_any;
use crate::sql::runtime::several_rows;

/// A subquery that adds one column to the outer rows.
pub(in crate::sql::bind) struct Attachment {
    pub rows: LogicalPlan,
    pub parameters: Vec<Parameter>,
    pub column: Column,
    pub asks: Question,
}

pub(in crate::sql::bind) enum Question {
    /// Whether there is a row.
    Any,
    /// The same, where a condition on the parameters alone leaves few of their values.
    AnyForFew,
    /// This value of the only row.
    Value(Box<Typed>),
}

impl Binder {
    pub(in crate::sql::bind) fn attach(&self, outer: LogicalPlan, attachments: Vec<Attachment>) -> Result<LogicalPlan> {
        attachments.into_iter().try_fold(outer, |outer, attachment| match &attachment.asks {
            Question::Value(value) => self.attach_value(outer, &attachment, value),
            Question::Any | Question::AnyForFew => self.attach_mark(outer, attachment),
        })
    }

    /// The rows that meet conditions, which alone read the attachments. One that is a whole condition, or the opposite
    /// of one, needs no column: a semi-join or an anti-join takes that condition's place.
    pub(in crate::sql::bind) fn filtered(
        &self,
        rows: LogicalPlan,
        conditions: Vec<Expr>,
        mut attachments: Vec<Attachment>,
    ) -> Result<LogicalPlan> {
        let conditions = conditions.into_iter().flat_map(when_true);
        if attachments.is_empty() {
            return plan::filter(rows, conditions.collect());
        }
        let (own, mut conditions): (_, Vec<_>) = conditions.partition(|it| plan::reads_only(it, &[&rows]));
        let mut rows = plan::filter(rows, own)?;
        while !attachments.is_empty() {
            let attachment = attachments.remove(0);
            let mark = Expr::Column(attachment.column.clone());
            let later = attachments.iter().flat_map(|later| &later.parameters).map(|parameter| &parameter.value);
            let readers = conditions.iter().chain(later).positions(|it| it.column_refs().contains(&attachment.column));
            let readers = readers.map(|reader| (reader, conditions.get(reader))).collect_vec();
            let (reader, kind) = match readers[..] {
                [] => continue,
                [(reader, Some(only))] if *only == mark => (reader, JoinType::LeftSemi),
                [(reader, Some(only))] if *only == !mark => (reader, JoinType::LeftAnti),
                _ => {
                    rows = self.attach(rows, vec![attachment])?;
                    continue;
                }
            };
            conditions.remove(reader);
            let (outer, inner) = self.unnest_attachment(rows, &attachment)?;
            rows = plan::join(outer, kind, inner.rows, [inner.links, inner.others].concat())?;
        }
        plan::filter(rows, conditions)
    }

    /// The right side may take parameters from the left.
    pub(in crate::sql::bind) fn join_plans(
        &self,
        left: LogicalPlan,
        kind: JoinType,
        right: LogicalPlan,
        parameters: &[Parameter],
        conditions: Vec<Expr>,
    ) -> Result<LogicalPlan> {
        refuse_any(&[(parameters.iter().any(|it| matches!(it.value, Expr::AggregateFunction(_))), OUTER_AGGREGATE)])?;
        let lifted = Unnester { binder: self, parameters }.lift(&right)?;
        let (left, right) = self.or_by_domain(lifted, left, &right, parameters)?;
        plan::join(
            left,
            kind,
            right.rows,
            [right.links, right.others, conditions.into_iter().flat_map(factored).collect()].concat(),
        )
    }

    fn unnest_attachment(&self, outer: LogicalPlan, attachment: &Attachment) -> Result<(LogicalPlan, Unnested)> {
        let Attachment { rows, parameters, asks, .. } = attachment;
        let lift = || Unnester { binder: self, parameters }.lift(rows);
        let lifted = match asks {
            Question::Any => lift()?,
            Question::AnyForFew => None,
            Question::Value(_) => lift()?.filter(|lifted| lifted.others.is_empty()),
        };
        self.or_by_domain(lifted, outer, rows, parameters)
    }

    fn or_by_domain(
        &self,
        lifted: Option<Unnested>,
        outer: LogicalPlan,
        rows: &LogicalPlan,
        parameters: &[Parameter],
    ) -> Result<(LogicalPlan, Unnested)> {
        if let Some(lifted) = lifted {
            return Ok((outer, lifted));
        }
        let outer = self.repeatable(outer)?;
        let unnested = Unnester { binder: self, parameters }.by_domain(rows, before_attachments(&outer, parameters))?;
        Ok((outer, unnested))
    }

    fn attach_mark(&self, outer: LogicalPlan, attachment: Attachment) -> Result<LogicalPlan> {
        let (outer, Unnested { rows, links, others, .. }) = self.unnest_attachment(outer, &attachment)?;
        // DataFusion calls every such column `mark`, under the name of the joined table.
        let alias = TableReference::bare(self.fresh_name("subquery"));
        let inner_columns = plan::columns_of(&rows);
        let rows = LogicalPlan::SubqueryAlias(SubqueryAlias::try_new(Arc::new(rows), alias.clone())?);
        let renamed = inner_columns.into_iter().zip(plan::columns_of(&rows)).collect_vec();
        let conditions = links.into_iter().chain(others).map(|condition| replace(condition, &renamed)).try_collect()?;
        let mut kept = plan::columns_of(&outer);
        kept.push(Expr::Column(Column::new(Some(alias), "mark")).alias(attachment.column.name));
        plan::projection(plan::join(outer, JoinType::LeftMark, rows, conditions)?, kept)
    }

    fn attach_value(&self, outer: LogicalPlan, attachment: &Attachment, value: &Typed) -> Result<LogicalPlan> {
        let (outer, inner, value) = match self.lifted_total(attachment)? {
            Some((total, value)) => (outer, total, value),
            None => {
                let (outer, inner) = self.unnest_attachment(outer, attachment)?;
                let mut aggregates = Vec::new();
                let only = register(self, &mut aggregates, "value", aggregate::representative(value));
                let count = register(self, &mut aggregates, "count", aggregate::count_rows());
                let keys = inner.keys.iter().map(|key| (key.clone(), Expr::Column(key.clone()))).collect();
                let rows = plan::aggregate(inner.rows, keys, aggregates)?;
                (outer, Unnested { rows, ..inner }, unless_several(only, count))
            }
        };
        let mut kept = plan::columns_of(&outer);
        kept.push(value.alias(&attachment.column.name));
        plan::projection(plan::join(outer, JoinType::Left, inner.rows, inner.links)?, kept)
    }

    /// For a value of aggregates that are correlated by equalities: their groups, and the value on those.
    fn lifted_total(&self, Attachment { rows, parameters, .. }: &Attachment) -> Result<Option<(Unnested, Expr)>> {
        let LogicalPlan::Projection(projection) = rows else { return Ok(None) };
        let (node @ LogicalPlan::Aggregate(total), [value]) = (&*projection.input, &projection.expr[..]) else {
            return Ok(None);
        };
        if !total.group_expr.is_empty() || node_uses(node, parameters) {
            return Ok(None);
        }
        let unnester = Unnester { binder: self, parameters };
        let Some(input) = unnester.lift(&total.input)?.filter(|input| input.others.is_empty()) else { return Ok(None) };
        let value = substitute(also_of_no_rows(value.clone().unalias(), total)?, parameters)?;
        Ok(Some((unnester.continued(node, input)?, value)))
    }
}

/// The least of a plan that has all values of the parameters.
fn before_attachments<'a>(outer: &'a LogicalPlan, parameters: &[Parameter]) -> &'a LogicalPlan {
    use JoinType::{Left, LeftMark};
    let beneath = |plan: &&'a LogicalPlan| match plan {
        LogicalPlan::Projection(kept) => match &*kept.input {
            LogicalPlan::Join(join) if matches!(join.join_type, Left | LeftMark) => Some(&*join.left),
            _ => None,
        },
        _ => None,
    };
    let has_values = |plan: &&LogicalPlan| parameters.iter().all(|it| plan::reads_only(&it.value, &[plan]));
    std::iter::successors(Some(outer), beneath).take_while(has_values).last().unwrap_or(outer)
}

/// The value, or an error where the subquery had more than one row. The CASE only makes sure that the count is read.
fn unless_several(value: Expr, count: Expr) -> Expr {
    let checked = map("at_most_one", [Typed::new(count, BIGINT)], BIGINT, |[count]| match count.integer() {
        ..=1 => Ok(Value::Int(1)),
        _ => Err(several_rows()),
    });
    logic::case([(checked.expr.is_null(), value.clone())], value)
}

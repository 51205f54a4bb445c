//! Turning a correlated plan into one that is computed once, for all outer rows, and then joined to them.
//!
//! Where it can, this *lifts* the correlated conditions out of the plan. Otherwise it joins the plan's tables with the
//! *domain*, the distinct values of the parameters. Either way, whatever acted on all rows then acts on those of one key.

use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::tree_node::Transformed;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{
    Aggregate, BinaryExpr, Expr, FetchType, Join, JoinType, Limit, LogicalPlan, Operator, SkipType, SubqueryAlias, lit,
};
use itertools::Itertools;

use super::parameter::{Parameter, node_uses, plan_uses, read_from, substitute, uses};
use crate::Result;
use crate::sql::bind::plan::replace;
use crate::sql::bind::{Binder, plan};
use crate::sql::expr::{aggregate, logic};
use crate::sql::refusal::unsupported;
use crate::sql::scan::TableRows;

/// The rows for every outer row together.
pub(super) struct Unnested {
    pub rows: LogicalPlan,
    /// The columns that say which outer rows a row is for.
    pub keys: Vec<Column>,
    /// Equalities of those with outer values.
    pub links: Vec<Expr>,
    /// What else a row and an outer row must meet.
    pub others: Vec<Expr>,
}

pub(super) struct Unnester<'a> {
    pub binder: &'a Binder,
    pub parameters: &'a [Parameter],
}

impl Unnester<'_> {
    /// `None` if the plan has a shape that needs the domain.
    #[recursive::recursive]
    pub(super) fn lift(&self, plan: &LogicalPlan) -> Result<Option<Unnested>> {
        use JoinType::{Inner, Left, LeftAnti, LeftMark, LeftSemi};
        if !plan_uses(plan, self.parameters) {
            return Ok(Some(Unnested { rows: plan.clone(), keys: Vec::new(), links: Vec::new(), others: Vec::new() }));
        }
        let needs_keys_only = match plan {
            LogicalPlan::Filter(filter) => {
                return self.lift(&filter.input)?.map(|input| self.lift_from(input, &filter.predicate)).transpose();
            }
            _ if node_uses(plan, self.parameters) => return Ok(None),
            LogicalPlan::Join(Join { join_type: Inner | Left | LeftSemi | LeftAnti | LeftMark, right, .. })
                if !plan_uses(right, self.parameters) =>
            {
                false
            }
            LogicalPlan::Projection(_) | LogicalPlan::Sort(_) => false,
            LogicalPlan::Aggregate(groups) if !groups.group_expr.is_empty() => true,
            LogicalPlan::Limit(_) | LogicalPlan::Window(_) => true,
            _ => return Ok(None),
        };
        let input = self.lift(plan.inputs()[0])?.filter(|input| input.others.is_empty() || !needs_keys_only);
        input.map(|input| self.continued(plan, input)).transpose()
    }

    /// Puts a node back on top of its unnested input.
    pub(super) fn continued(&self, node: &LogicalPlan, input: Unnested) -> Result<Unnested> {
        let read = input.others.iter().flat_map(Expr::column_refs).filter(|it| input.rows.schema().has_column(it));
        let carried = input.keys.iter().chain(read).unique().cloned().collect_vec();
        Ok(Unnested { rows: self.for_each_key(node.clone(), input.rows, &carried)?, ..input })
    }

    fn lift_from(&self, mut input: Unnested, condition: &Expr) -> Result<Unnested> {
        let (correlated, own): (Vec<_>, _) =
            split_conjunction_owned(condition.clone()).into_iter().partition(|it| uses(it, self.parameters));
        let mut computed = Vec::new();
        for condition in correlated {
            let Some((inner, outer)) = self.sides(&condition) else {
                input.others.push(substitute(condition, self.parameters)?);
                continue;
            };
            let key = self.binder.fresh_column("key");
            computed.push(inner.clone().alias(&key.name));
            input.links.push(substitute(outer.clone(), self.parameters)?.eq(Expr::Column(key.clone())));
            input.keys.push(key);
        }
        Ok(Unnested { rows: plan::extended(plan::filter(input.rows, own)?, &computed)?, ..input })
    }

    /// Of an equality: the side that reads only the plan's rows, and the side that reads only the outer ones.
    fn sides<'e>(&self, condition: &'e Expr) -> Option<(&'e Expr, &'e Expr)> {
        let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = condition else { return None };
        [(&**left, &**right), (&**right, &**left)]
            .into_iter()
            .find(|(inner, outer)| !uses(inner, self.parameters) && !outer.any_column_refs())
    }

    /// `outer` has the rows whose parameters are wanted.
    pub(super) fn by_domain(&self, plan: &LogicalPlan, outer: &LogicalPlan) -> Result<Unnested> {
        let (rows, keys) = self.push_domain(plan, outer)?;
        let links = self.parameters.iter().zip(&keys).map(|(parameter, key)| same(parameter.value.clone(), key));
        Ok(Unnested { rows, links: links.collect(), keys, others: Vec::new() })
    }

    fn domain(&self, outer: &LogicalPlan) -> Result<(LogicalPlan, Vec<Column>)> {
        // Each copy of the outer rows is work, and nesting multiplies the copies.
        self.binder.count_plan(outer)?;
        let keys = self.parameters.iter().map(|it| (self.binder.fresh_column("key"), it.value.clone())).collect_vec();
        let columns = keys.iter().map(|(column, _)| column.clone()).collect();
        Ok((if keys.is_empty() { plan::one_row() } else { plan::aggregate(outer.clone(), keys, Vec::new())? }, columns))
    }

    /// The plan's rows for each value of the parameters, and the columns that hold those.
    #[recursive::recursive]
    fn push_domain(&self, plan: &LogicalPlan, outer: &LogicalPlan) -> Result<(LogicalPlan, Vec<Column>)> {
        if !plan_uses(plan, self.parameters) {
            let (domain, keys) = self.domain(outer)?;
            return Ok((plan::join(domain, JoinType::Inner, plan.clone(), Vec::new())?, keys));
        }
        match plan {
            LogicalPlan::Join(join) => return self.push_into_join(join, outer),
            LogicalPlan::Union(union) => {
                let keys = self.parameters.iter().map(|_| self.binder.fresh_column("key")).collect_vec();
                let part = |part: &Arc<LogicalPlan>| {
                    let (rows, own) = self.push_domain(part, outer)?;
                    let renamed = own.into_iter().zip(&keys).map(|(own, key)| Expr::Column(own).alias(&key.name));
                    plan::projection(rows, plan::columns_of(part).into_iter().chain(renamed).collect())
                };
                return Ok((plan::union(union.inputs.iter().map(part).try_collect()?)?, keys));
            }
            _ => {}
        }
        let (input, keys) = self.push_domain(plan.inputs()[0], outer)?;
        let parameters = read_from(self.parameters, &keys);
        let node = plan.clone().map_expressions(|expr| {
            let is_changed = uses(&expr, &parameters);
            Ok(Transformed::new_transformed(substitute(expr, &parameters)?, is_changed))
        });
        let rows = self.for_each_key(node?.data, input, &keys)?;
        match plan {
            LogicalPlan::Aggregate(total) if total.group_expr.is_empty() => {
                let (domain, all_keys) = self.domain(outer)?;
                let mut exprs = all_keys.iter().cloned().map(Expr::Column).collect_vec();
                for column in plan.schema().columns() {
                    exprs.push(also_of_no_rows(Expr::Column(column.clone()), total)?.alias(column.name));
                }
                let joined = plan::join(domain, JoinType::Left, rows, all_same(&all_keys, &keys))?;
                Ok((plan::projection(joined, exprs)?, all_keys))
            }
            LogicalPlan::SubqueryAlias(named) => {
                Ok((rows, keys.iter().map(|key| key.with_relation(named.alias.clone())).collect()))
            }
            _ => Ok((rows, keys)),
        }
    }

    fn push_into_join(&self, join: &Join, outer: &LogicalPlan) -> Result<(LogicalPlan, Vec<Column>)> {
        let is_swapped = join.join_type == JoinType::Right
            || join.join_type == JoinType::Inner && !plan_uses(&join.left, self.parameters);
        let (kept, kind, other) = match is_swapped {
            true => (&join.right, join.join_type.swap(), &join.left),
            false => (&join.left, join.join_type, &join.right),
        };
        let (kept, keys) = self.push_domain(kept, outer)?;
        let (other, mut conditions) = match plan_uses(other, self.parameters) {
            true => self.push_domain(other, outer).map(|(other, own)| (other, all_same(&keys, &own)))?,
            false => (LogicalPlan::clone(other), Vec::new()),
        };
        let parameters = read_from(self.parameters, &keys);
        conditions.extend(join.filter.clone().map(|filter| substitute(filter, &parameters)).transpose()?);
        Ok((plan::join(kept, kind, other, conditions)?, keys))
    }

    /// The node on a new first input, acting on the rows of each key apart.
    fn for_each_key(&self, node: LogicalPlan, input: LogicalPlan, keys: &[Column]) -> Result<LogicalPlan> {
        let keys = keys.iter().cloned().map(Expr::Column).collect_vec();
        match node {
            LogicalPlan::Filter(filter) => plan::filter(input, vec![filter.predicate]),
            LogicalPlan::Projection(projection) => {
                let added =
                    keys.into_iter().filter(|key| key.try_as_col().is_none_or(|it| !projection.schema.has_column(it)));
                plan::projection(input, projection.expr.into_iter().chain(added).collect())
            }
            LogicalPlan::Aggregate(Aggregate { group_expr, aggr_expr, .. }) => {
                Ok(LogicalPlan::Aggregate(Aggregate::try_new(input.into(), [keys, group_expr].concat(), aggr_expr)?))
            }
            // Only a LIMIT heeds the order.
            LogicalPlan::Sort(_) => Ok(input),
            LogicalPlan::Limit(limit) => self.limit_each(&limit, input, keys),
            LogicalPlan::Window(mut window) => {
                for call in &mut window.window_expr {
                    if let Expr::Alias(named) = call
                        && let Expr::WindowFunction(call) = &mut *named.expr
                    {
                        call.params.partition_by.extend(keys.iter().cloned());
                    }
                }
                plan::window(input, window.window_expr)
            }
            LogicalPlan::Join(join) => {
                plan::join(input, join.join_type, Arc::unwrap_or_clone(join.right), Vec::from_iter(join.filter))
            }
            LogicalPlan::SubqueryAlias(named) => {
                Ok(LogicalPlan::SubqueryAlias(SubqueryAlias::try_new(input.into(), named.alias)?))
            }
            LogicalPlan::Unnest(lists) => plan::unnest(input, lists.exec_columns),
            _ => Err(unsupported("this use of an outer query's column")),
        }
    }

    fn limit_each(&self, limit: &Limit, input: LogicalPlan, keys: Vec<Expr>) -> Result<LogicalPlan> {
        let (SkipType::Literal(skip), FetchType::Literal(fetch)) = (limit.get_skip_type()?, limit.get_fetch_type()?)
        else {
            return Err(unsupported("a LIMIT that varies"));
        };
        let order = match &*limit.input {
            LogicalPlan::Sort(sort) => sort.expr.clone(),
            other if is_sorted_within(other) => {
                return Err(unsupported("a LIMIT on the order of an inner query, in a correlated subquery,"));
            }
            _ => Vec::new(),
        };
        let (numbered, number) = self.binder.number_rows(input, keys, order)?;
        let last = fetch.map(|fetch| number.clone().lt_eq(lit((skip + fetch) as u64)));
        plan::filter(numbered, last.into_iter().chain([number.gt(lit(skip as u64))]).collect())
    }
}

/// A scan in key order stands in for an ORDER BY of its key.
fn is_sorted_within(plan: &LogicalPlan) -> bool {
    use LogicalPlan::{Filter, Limit, Projection, Sort, SubqueryAlias, TableScan};
    match plan {
        Projection(_) | Filter(_) | Limit(_) | SubqueryAlias(_) => is_sorted_within(plan.inputs()[0]),
        TableScan(scan) => source_as_provider(&scan.source)
            .is_ok_and(|provider| provider.downcast_ref::<TableRows>().is_some_and(|rows| rows.in_key_order)),
        other => matches!(other, Sort(_)),
    }
}

/// An expression on the aggregates, for after an outer join. That makes each NULL, where a count must be 0.
pub(super) fn also_of_no_rows(value: Expr, total: &Aggregate) -> Result<Expr> {
    let columns = total.schema.columns().into_iter().map(Expr::Column).zip(&total.aggr_expr);
    let counts = columns.filter(|(_, call)| aggregate::is_count(&(*call).clone().unalias()));
    let or_zero = |(count, _): (Expr, _)| (count.clone(), logic::case([(count.clone().is_null(), lit(0i64))], count));
    replace(value, &counts.map(or_zero).collect_vec())
}

fn same(value: Expr, key: &Column) -> Expr {
    logic::binary(value, Operator::IsNotDistinctFrom, Expr::Column(key.clone()))
}

fn all_same(left: &[Column], right: &[Column]) -> Vec<Expr> {
    left.iter().zip(right).map(|(left, right)| same(Expr::Column(left.clone()), right)).collect()
}

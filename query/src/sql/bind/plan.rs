//! The nodes of a logical plan, built as they are given: DataFusion's own builder rewrites names and adds casts.

use std::ops::RangeInclusive;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, NullEquality, TableReference, UnnestOptions};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{
    Aggregate, EmptyRelation, Expr, Filter, Join, JoinConstraint, JoinType, Limit, LogicalPlan, Projection, Sort,
    SortExpr, TableScanBuilder, Union, Unnest, Values, Window, cast, lit,
};

use super::Binder;
use super::scope::{Named, Relation};
use crate::Result;
use crate::sql::expr::{Typed, logic};
use crate::sql::refusal::refuse_any;

/// LIMIT and OFFSET.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Slice {
    pub skip: u64,
    pub fetch: Option<u64>,
}

impl Binder {
    /// A schema for a scan, whose fields have names of their own.
    pub(super) fn scan_schema<'a>(&self, fields: impl IntoIterator<Item = (&'a str, DataType)>) -> SchemaRef {
        let fields = fields.into_iter().map(|(name, data_type)| Field::new(self.fresh_name(name), data_type, true));
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    /// The keys become columns first: a sort would compute them again in each pass, and not count their memory.
    pub(super) fn sort(&self, input: LogicalPlan, mut keys: Vec<SortExpr>) -> Result<LogicalPlan> {
        if keys.is_empty() {
            return Ok(input);
        }
        let mut exprs = columns_of(&input);
        for key in keys.iter_mut().filter(|key| key.expr.try_as_col().is_none_or(|own| !input.schema().has_column(own)))
        {
            let column = self.fresh_column("order");
            exprs.push(std::mem::replace(&mut key.expr, Expr::Column(column.clone())).alias(column.name));
        }
        Ok(LogicalPlan::Sort(Sort { expr: keys, input: Arc::new(projection(input, exprs)?), fetch: None }))
    }

    /// For all rows of a large input. Strings go through it packed: as views, each sorted batch would keep alive, and
    /// be charged for, all the buffers that its rows came from.
    pub(super) fn sort_packed(&self, input: LogicalPlan, keys: Vec<SortExpr>) -> Result<LogicalPlan> {
        use DataType::{BinaryView, LargeBinary, LargeUtf8, Utf8View};
        match self.sort(input, keys.clone())? {
            LogicalPlan::Sort(sort) if !keys.is_empty() => {
                let packed =
                    recast(Arc::unwrap_or_clone(sort.input), [(Utf8View, LargeUtf8), (BinaryView, LargeBinary)])?;
                let sorted = LogicalPlan::Sort(Sort { input: Arc::new(packed), ..sort });
                recast(sorted, [(LargeUtf8, Utf8View), (LargeBinary, BinaryView)])
            }
            unsorted => Ok(unsorted),
        }
    }

    /// Computes the values, each into a column of its own.
    pub(super) fn project(&self, input: LogicalPlan, values: Vec<(String, Typed)>) -> Result<Relation> {
        let (mut exprs, mut columns) = (Vec::new(), Vec::new());
        for (name, value) in values {
            let column = self.fresh_column(&name);
            let mut own = value.with_expr(Expr::Column(column.clone()));
            exprs.push(value.expr.alias(column.name));
            if let Some(text) = value.printed {
                let column = self.fresh_column("printed");
                exprs.push(text.alias(&column.name));
                own.printed = Some(Expr::Column(column));
            }
            columns.push(Named::new(name, own));
        }
        Ok(Relation::new(projection(input, exprs)?, columns))
    }
}

pub(super) fn scan(name: &str, provider: impl TableProvider) -> Result<LogicalPlan> {
    let scan = TableScanBuilder::new(TableReference::bare(name), provider_as_source(Arc::new(provider)));
    Ok(LogicalPlan::TableScan(scan.build()?))
}

pub(super) fn columns_of(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}

pub(super) fn one_row() -> LogicalPlan {
    LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: true, schema: Arc::new(DFSchema::empty()) })
}

pub(super) fn projection(input: LogicalPlan, exprs: Vec<Expr>) -> Result<LogicalPlan> {
    require_columns(&exprs, &[&input])?;
    Ok(LogicalPlan::Projection(Projection::try_new(exprs, Arc::new(input))?))
}

/// The input's columns, and these after them.
pub(super) fn extended(input: LogicalPlan, more: &[Expr]) -> Result<LogicalPlan> {
    let exprs = [&columns_of(&input), more].concat();
    if more.is_empty() { Ok(input) } else { projection(input, exprs) }
}

/// The same columns, with those of the first type of a pair cast to the second.
fn recast(input: LogicalPlan, changes: [(DataType, DataType); 2]) -> Result<LogicalPlan> {
    let exprs = input.schema().iter().map(|(table, field)| {
        let column = Expr::Column((table, field).into());
        match changes.iter().find(|(from, _)| from == field.data_type()) {
            Some((_, to)) => cast(column, to.clone()).alias_qualified(table.cloned(), field.name()),
            None => column,
        }
    });
    let exprs = exprs.collect();
    projection(input, exprs)
}

pub(super) fn filter(input: LogicalPlan, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    if conditions.is_empty() {
        return Ok(input);
    }
    require_columns(&conditions, &[&input])?;
    Ok(LogicalPlan::Filter(Filter::try_new(logic::all(conditions), Arc::new(input))?))
}

/// The optimizer finds the equalities among the conditions.
pub(super) fn join(
    left: LogicalPlan,
    kind: JoinType,
    right: LogicalPlan,
    conditions: Vec<Expr>,
) -> Result<LogicalPlan> {
    require_columns(&conditions, &[&left, &right])?;
    let filter = (!conditions.is_empty() || kind != JoinType::Inner).then(|| logic::all(conditions));
    let (left, right, nulls) = (Arc::new(left), Arc::new(right), NullEquality::NullEqualsNothing);
    Ok(LogicalPlan::Join(Join::try_new(left, right, Vec::new(), filter, kind, JoinConstraint::On, nulls, false)?))
}

/// Pairs the rows whose keys have the same stored values, NULL included, and keeps the others unpaired.
pub(super) fn pair_up(left: LogicalPlan, right: LogicalPlan, keys: Vec<(Expr, Expr)>) -> Result<LogicalPlan> {
    let (left, right, nulls) = (Arc::new(left), Arc::new(right), NullEquality::NullEqualsNull);
    Ok(LogicalPlan::Join(Join::try_new(left, right, keys, None, JoinType::Full, JoinConstraint::On, nulls, false)?))
}

/// Each key and aggregate comes with the column that is to hold it.
pub(super) fn aggregate(
    input: LogicalPlan,
    keys: Vec<(Column, Expr)>,
    aggregates: Vec<(Column, Expr)>,
) -> Result<LogicalPlan> {
    let [keys, aggregates] =
        [keys, aggregates].map(|exprs| Vec::from_iter(exprs.into_iter().map(|(column, expr)| expr.alias(column.name))));
    require_columns(keys.iter().chain(&aggregates), &[&input])?;
    Ok(LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(input), keys, aggregates)?))
}

pub(super) fn limit(input: LogicalPlan, slice: Slice) -> LogicalPlan {
    // `LIMIT 18446744073709551615` is how MySQL spells no limit.
    const ENDLESS: u64 = 1 << 48;
    let count = |count: u64| Box::new(lit(count.min(ENDLESS) as i64));
    if slice == Slice::default() {
        return input;
    }
    let fetch = slice.fetch.filter(|fetch| *fetch < ENDLESS).map(count);
    LogicalPlan::Limit(Limit { skip: Some(count(slice.skip)), fetch, input: Arc::new(input) })
}

/// Adds the columns of window functions that have the same keys.
pub(super) fn window(input: LogicalPlan, calls: Vec<Expr>) -> Result<LogicalPlan> {
    require_columns(&calls, &[&input])?;
    Ok(LogicalPlan::Window(Window::try_new(calls, Arc::new(input))?))
}

/// A row for each item of the lists, and so none for an empty one.
pub(super) fn unnest(input: LogicalPlan, lists: Vec<Column>) -> Result<LogicalPlan> {
    let options = UnnestOptions::new().with_preserve_nulls(false);
    Ok(LogicalPlan::Unnest(Unnest::try_new(Arc::new(input), lists, options)?))
}

pub(super) fn numbers(column: &Column, numbers: RangeInclusive<i64>) -> Result<LogicalPlan> {
    let schema = Schema::new(vec![Field::new(&column.name, DataType::Int64, true)]);
    let values = numbers.map(|number| vec![lit(number)]).collect();
    Ok(LogicalPlan::Values(Values { schema: Arc::new(schema.try_into()?), values }))
}

/// The inputs have the same names and types.
pub(super) fn union(inputs: Vec<LogicalPlan>) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Union(Union::try_new_with_loose_types(inputs.into_iter().map(Arc::new).collect())?))
}

pub(super) fn reads_only(expr: &Expr, inputs: &[&LogicalPlan]) -> bool {
    expr.column_refs().into_iter().all(|column| inputs.iter().any(|input| input.schema().has_column(column)))
}

/// A column that no input has is computed only by a later step.
fn require_columns<'a>(exprs: impl IntoIterator<Item = &'a Expr>, inputs: &[&LogicalPlan]) -> Result<()> {
    let is_early = exprs.into_iter().any(|expr| !reads_only(expr, inputs));
    refuse_any(&[(is_early, "using the result of an aggregate, a window function or a subquery in this clause")])
}

/// The column for an expression, which is added unless it is there already.
pub(super) fn register(binder: &Binder, known: &mut Vec<(Column, Expr)>, hint: &str, expr: Expr) -> Expr {
    let position = known.iter().position(|(_, other)| *other == expr).unwrap_or_else(|| {
        known.push((binder.fresh_column(hint), expr));
        known.len() - 1
    });
    Expr::Column(known[position].0.clone())
}

pub(super) fn replace(expr: Expr, replacements: &[(Expr, Expr)]) -> Result<Expr> {
    let replaced = expr.transform_down(|part| {
        Ok(match replacements.iter().find(|(old, _)| *old == part) {
            Some((_, new)) => Transformed::new(new.clone(), true, TreeNodeRecursion::Jump),
            None => Transformed::no(part),
        })
    });
    Ok(replaced?.data)
}

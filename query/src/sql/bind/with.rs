//! Common table expressions, recursive ones included.

use std::cell::{Cell, OnceCell};
use std::ops::ControlFlow;

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::LogicalPlan;
use itertools::Itertools;
use rowback_formats::{Column, ColumnId, ColumnType, Flavor, ddl};

use super::query::slice_of;
use super::scope::{Outside, Relation};
use super::set_operation::different_widths;
use super::stored::Stored;
use super::subquery::is_correlated;
use super::{Binder, plan};
use crate::sql::expr::kernel::map_arrays;
use crate::sql::expr::{Typed, cast, keys, literal, string};
use crate::sql::refusal::{invalid, refuse_any, unsupported};
use crate::sql::runtime::{Computation, Recursion};
use crate::sql::syntax::ast::{self, SetExpr, SetOperator, SetQuantifier};
use crate::sql::syntax::name_parts;
use crate::{Code, Result};

/// A WITH clause, as far as it has been read.
#[derive(Clone, Copy)]
pub(super) struct CommonTables<'a> {
    pub tables: &'a [CommonTable<'a>],
    /// While the recursive part of the next one is bound.
    round: Option<&'a Round<'a>>,
    pub outside: Outside<'a>,
}

pub(super) struct CommonTable<'a> {
    /// As [`Binder::common_name`] has it.
    name: String,
    definition: &'a ast::Cte,
    is_recursive: bool,
    is_read_twice: bool,
    stored: OnceCell<Stored>,
}

/// The rows of the round before, to a recursive part.
struct Round<'a> {
    name: &'a str,
    rows: Stored,
    readers: Cell<usize>,
}

impl<'a> CommonTables<'a> {
    pub(super) fn new(tables: &'a [CommonTable<'a>], outside: Outside<'a>) -> Self {
        Self { tables, round: None, outside }
    }
}

impl Binder {
    pub(super) fn declared_by<'a>(&self, query: &'a ast::Query) -> Result<Vec<CommonTable<'a>>> {
        let Some(with) = &query.with else { return Ok(Vec::new()) };
        let mentions = self.mentioned_tables(query).into_iter().counts();
        let declare = |definition: &'a ast::Cte| {
            let name = self.common_name(&definition.alias.name.value);
            let own = self.mentioned_tables(&definition.query).iter().filter(|own| **own == name).count();
            let (is_recursive, is_read_twice) =
                (with.recursive && own > 0, mentions.get(&name).is_some_and(|all| *all > own + 1));
            CommonTable { name, definition, is_recursive, is_read_twice, stored: OnceCell::new() }
        };
        let tables = with.cte_tables.iter().map(declare).collect_vec();
        if let Some(name) = tables.iter().map(|table| &table.name).duplicates().next() {
            return Err(Code::DuplicateAlias.error(format!("WITH names '{name}' twice")));
        }
        Ok(tables)
    }

    /// The same for all spellings of a common table's name. MariaDB ignores its case even where it heeds a table's.
    fn common_name(&self, name: &str) -> String {
        if self.source.flavor() == Flavor::MariaDb { name.to_lowercase() } else { self.source.stored_name(name) }
    }

    /// Every mention of a table without its database.
    fn mentioned_tables(&self, syntax: &impl ast::Visit) -> Vec<String> {
        let mut names = Vec::new();
        let _ = ast::visit_relations(syntax, |name| {
            names.extend(name_parts(name).into_iter().exactly_one().ok().map(|name| self.common_name(name)));
            ControlFlow::<()>::Continue(())
        });
        names
    }

    /// `None` if no WITH has that name.
    pub(super) fn common_table(&self, written: &str, outside: Outside) -> Option<Result<Relation>> {
        let name = self.common_name(written);
        let mut clauses = std::iter::successors(outside.common_tables, |with| with.outside.common_tables);
        let relation = clauses.find_map(|with| {
            if let Some(round) = with.round.filter(|round| round.name == name) {
                round.readers.set(round.readers.get() + 1);
                return Some(self.read_stored(&round.rows));
            }
            let (position, table) = with.tables.iter().find_position(|it| it.name == name)?;
            Some(self.read_common(table, CommonTables::new(&with.tables[..position], with.outside)))
        })?;
        Some(relation.map(|relation| self.named(relation, None, written)))
    }

    fn read_common(&self, table: &CommonTable, earlier: CommonTables) -> Result<Relation> {
        if let Some(stored) = table.stored.get() {
            return self.read_stored(stored);
        }
        let (ast::Cte { alias, query, .. }, outside) =
            (table.definition, Outside { common_tables: Some(&earlier), ..earlier.outside });
        let relation = match table.is_recursive {
            true => self.descend(|| self.recursion(table, outside))?,
            false => self.table_of(query, outside)?,
        };
        let is_kept = table.is_read_twice && relation.is_materialized && !is_correlated(&relation.plan);
        let relation = self.as_derived(relation, alias)?;
        if !is_kept {
            return Ok(relation);
        }
        let stored = self.store(relation)?;
        self.read_stored(table.stored.get_or_init(|| stored))
    }

    fn recursion(&self, table: &CommonTable, outside: Outside) -> Result<Relation> {
        let ast::Cte { alias, query, .. } = table.definition;
        refuse_any(&[(query.order_by.is_some(), "ORDER BY in a recursive common table expression")])?;
        let (name, own_tables) = (table.name.as_str(), self.declared_by(query)?);
        let with = CommonTables::new(&own_tables, outside);
        let (start, steps, is_distinct) = self.split_recursion(&query.body, name)?;
        let start = self.part(start, Outside { common_tables: Some(&with), ..outside })?;
        let start = self.as_derived(Relation { is_materialized: true, ..start }, alias)?;
        let before = Computation::placeholder();
        let rows = Stored { rows: before.clone(), columns: start.columns.clone() };
        let round = Round { name, rows, readers: Cell::new(0) };
        let with = CommonTables { round: Some(&round), ..with };
        let steps = steps.into_iter().map(|step| {
            let step = self.step(step, &round, Outside { common_tables: Some(&with), ..outside })?;
            self.with_keys(step, is_distinct)
        });
        let step = self.concatenate(steps.try_collect()?)?.plan;
        let columns = start.columns.clone();
        let start = self.with_keys(start, is_distinct)?.plan;
        refuse_any(&[(
            is_correlated(&start) || is_correlated(&step),
            "an outer query's column in a recursive common table expression",
        )])?;
        let recursion = Recursion { start, step, before, is_distinct, max_rounds: self.settings.max_recursion_depth() };
        let all = self.read_stored(&Stored { rows: Computation::recursive(recursion), columns })?;
        Ok(Relation { plan: plan::limit(all.plan, slice_of(query)?.unwrap_or_default()), is_materialized: true, ..all })
    }

    /// What does not read the table, the parts after it that do, and whether any UNION among those is DISTINCT.
    fn split_recursion<'a>(&self, mut body: &'a SetExpr, name: &str) -> Result<(&'a SetExpr, Vec<&'a SetExpr>, bool)> {
        let (mut steps, mut quantifiers) = (Vec::new(), Vec::new());
        while self.mentioned_tables(body).iter().any(|own| own == name) {
            let SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } = body else {
                return Err(invalid(format!("{name} must be a UNION whose first part does not read {name}")));
            };
            steps.insert(0, right.as_ref());
            quantifiers.push(*set_quantifier != SetQuantifier::All);
            body = left;
        }
        let is_distinct = quantifiers.into_iter().all_equal_value();
        Ok((body, steps, is_distinct.map_err(|_| unsupported("mixing UNION and UNION ALL among recursive parts"))?))
    }

    /// A recursive part, in the types of the first part.
    fn step(&self, body: &SetExpr, round: &Round, outside: Outside) -> Result<Relation> {
        let select = self.body(body, &[], None, outside)?;
        let is_read = select.from.plan.exists(|node| Ok(round.rows.rows.is_read_by(node)))?;
        let is_nested = |node: &LogicalPlan| {
            Ok(matches!(node, LogicalPlan::Projection(_)) && node.exists(|it| Ok(round.rows.rows.is_read_by(it)))?)
        };
        if round.readers.replace(0) != 1 || !is_read || select.from.plan.exists(is_nested)? || !select.is_row_by_row() {
            return Err(invalid(format!(
                "a recursive part must read {} once, in its own FROM, and cannot group, sort or limit its rows",
                round.name
            )));
        }
        let mut step = select.finish(self)?;
        if step.columns.len() != round.rows.columns.len() {
            return Err(different_widths());
        }
        for (column, first) in step.columns.iter_mut().zip(&round.rows.columns) {
            column.value = first.value.with_expr(self.stored_as(column.value.clone(), &first.name, &first.value)?.expr);
        }
        Ok(step)
    }

    /// As a column of the model's type would keep it.
    fn stored_as(&self, value: Typed, name: &str, model: &Typed) -> Result<Typed> {
        let target = &model.data_type;
        if value.is_null() {
            return literal::null_of(target);
        }
        if value.data_type == *target {
            return Ok(value);
        }
        let refusal =
            format!("putting {} into '{name}', which the first part made {},", value.type_name(), model.type_name());
        let value = match target {
            _ if model.is_null() => None,
            ColumnType::Text { .. } | ColumnType::Binary { .. } => {
                Some(string::stringify(value, &self.settings.locale)?)
            }
            _ => cast::rounded_for(value, target),
        };
        let value = value.ok_or_else(|| unsupported(&refusal))?;
        let [from, to] = [&value.data_type, target].map(|it| Column::new(ColumnId(0), name, it.clone()));
        let is_inexact = matches!(value.data_type, ColumnType::Float { .. } | ColumnType::Double { .. });
        Ok(map_arrays(&format!("stored_as[{}]", to.type_text()), [value], target.clone(), move |[values], _| {
            ddl::convert(values, &from, &to).map_err(|error| match error {
                _ if is_inexact => unsupported(format!("{refusal} without a CAST,")),
                ddl::DdlError::Conversion { cause, .. } => invalid(format!("{refusal} fails: {cause}")),
                other => invalid(other),
            })
        }))
    }

    /// With the keys that tell rows apart after the values, if each row is to come only once.
    fn with_keys(&self, part: Relation, is_distinct: bool) -> Result<Relation> {
        let mut values = part.columns.into_iter().map(|column| (column.name, column.value)).collect_vec();
        for position in (0..values.len()).filter(|_| is_distinct) {
            let value = &values[position].1;
            values.push(("key".into(), value.with_expr(keys::grouping_key(value.clone())?)));
        }
        self.project(part.plan, values)
    }
}

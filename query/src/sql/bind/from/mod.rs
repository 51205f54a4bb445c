//! FROM: tables, derived tables and joins.

mod generated;
mod history;
mod json_table;
mod selection;
mod table;
mod view;

use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, Operator};
use itertools::Itertools;
use rowback_formats::same_name;

pub(super) use self::table::{COMMIT_TIME, When};
pub(super) use self::view::View;
use super::expression::{Block, Clause};
use super::information::is_information_schema;
use super::scope::{Declared, Named, Outside, Qualifier, Relation, Scope, find};
use super::{Binder, plan};
use crate::sql::expr::{Form, compare, decimal};
use crate::sql::refusal::{invalid, refuse_any, unsupported};
use crate::sql::syntax::ast::{self, JoinConstraint, JoinOperator, TableFactor};
use crate::sql::syntax::{excerpt, name_parts, plain_arguments};
use crate::{Code, Result};

/// As in MySQL.
pub(super) const MAX_JOINED_TABLES: usize = 61;

impl Binder {
    pub(super) fn from(&self, tables: &[ast::TableWithJoins], outside: Outside) -> Result<Relation> {
        let Some((first, others)) = tables.split_first() else { return Ok(no_table()) };
        others.iter().try_fold(self.joined(first, outside, outside)?, |left, table| {
            let owner = Scope { columns: &left.columns, outside };
            let right = self.joined(table, outside, owner.inside())?;
            self.join(left, JoinType::Inner, right, &JoinConstraint::None, [outside; 2])
        })
    }

    /// `preceding` is what a LATERAL table sees.
    fn joined(&self, table: &ast::TableWithJoins, outside: Outside, preceding: Outside) -> Result<Relation> {
        table.joins.iter().try_fold(self.factor(&table.relation, outside, preceding)?, |left, join| {
            use JoinOperator::{CrossJoin, Inner, Join, Left, LeftOuter, Right, RightOuter, StraightJoin};
            let (kind, constraint) = match &join.join_operator {
                Join(on) | Inner(on) | CrossJoin(on) | StraightJoin(on) => (JoinType::Inner, on),
                Left(JoinConstraint::None)
                | LeftOuter(JoinConstraint::None)
                | Right(JoinConstraint::None)
                | RightOuter(JoinConstraint::None) => return Err(invalid("an outer join needs ON or USING")),
                Left(on) | LeftOuter(on) => (JoinType::Left, on),
                Right(on) | RightOuter(on) => (JoinType::Right, on),
                _ => return Err(unsupported(excerpt(join))),
            };
            let owner =
                Scope { columns: if kind == JoinType::Right { &[] } else { &left.columns }, outside: preceding };
            let right = self.factor(&join.relation, outside, owner.inside())?;
            self.join(left, kind, right, constraint, [outside, preceding])
        })
    }

    fn factor(&self, factor: &TableFactor, outside: Outside, preceding: Outside) -> Result<Relation> {
        self.count_relation()?;
        match factor {
            TableFactor::Table { name, alias, args, with_hints, partitions, sample, with_ordinality, .. } => {
                refuse_any(&[
                    (!partitions.is_empty(), "selecting partitions"),
                    (sample.is_some(), "TABLESAMPLE"),
                    (!with_hints.is_empty() || *with_ordinality, "WITH after a table"),
                ])?;
                let Some(arguments) = args else { return self.named_table(name, alias.as_ref(), outside) };
                let name = name_parts(name).join(".");
                let relation = self.table_function(&name, &plain_arguments(&arguments.args)?)?;
                self.aliased(self.named(relation, None, &name), alias.as_ref())
            }
            TableFactor::Derived { lateral, subquery, alias, sample: None } => {
                let alias =
                    alias.as_ref().ok_or_else(|| Code::DerivedNeedsAlias.error("a derived table needs an alias"))?;
                self.as_derived(self.table_of(subquery, if *lateral { preceding } else { outside })?, alias)
            }
            TableFactor::JsonTable { json_expr, json_path, columns, alias: Some(alias) } => {
                self.as_derived(self.json_table(json_expr, json_path, columns, preceding)?, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => {
                self.descend(|| self.joined(table_with_joins, outside, preceding))
            }
            _ => Err(unsupported(format!("{} in FROM", excerpt(factor)))),
        }
    }

    fn named_table(
        &self,
        name: &ast::ObjectName,
        alias: Option<&ast::TableAlias>,
        outside: Outside,
    ) -> Result<Relation> {
        let travel = self.annotations.travel.of(name).filter(|_| outside.view.is_none());
        let refuse_travel = |what| refuse_any(&[(travel.is_some(), &format!("a time-travel clause on {what}"))]);
        if let [word] = name_parts(name)[..] {
            if let Some(relation) = self.common_table(word, outside) {
                refuse_travel("a common table expression, rather than on its tables,")?;
                return self.aliased(relation?, alias);
            }
            if name.to_string().eq_ignore_ascii_case("DUAL") {
                return refuse_travel("DUAL").map(|()| no_table());
            }
        }
        let name = self.name_within(name, outside.view)?;
        let relation = match self.own_table(&name) {
            Some(relation) => refuse_travel("the archive's own tables").and(relation)?,
            None => self.table(&name, travel, outside.view)?,
        };
        self.aliased(self.named(relation, Some(&name.database), &name.table), alias)
    }

    /// Gives its columns the name that can qualify them.
    pub(super) fn named(&self, relation: Relation, database: Option<&str>, table: &str) -> Relation {
        let ignores_case = self.source.folds_names() || database.is_some_and(is_information_schema);
        relation.qualified(Qualifier { database: database.map(str::to_owned), table: table.to_owned(), ignores_case })
    }

    fn aliased(&self, relation: Relation, alias: Option<&ast::TableAlias>) -> Result<Relation> {
        let Some(alias) = alias else { return Ok(relation) };
        refuse_any(&[(!alias.columns.is_empty() || alias.at.is_some(), "a list of columns after a table's alias")])?;
        Ok(self.named(relation, None, &alias.name.value))
    }

    /// A query's result as a table.
    pub(super) fn as_derived(&self, mut relation: Relation, alias: &ast::TableAlias) -> Result<Relation> {
        for column in &mut relation.columns {
            if relation.is_materialized {
                (column.value, column.declared) = (decimal::shown(column.value.clone())?, Declared::ByTemporaryTable);
                (column.value.form, column.value.printed, column.value.claim) = (Form::Column, None, None);
            }
        }
        if !alias.columns.is_empty() && alias.columns.len() != relation.columns.len() {
            return Err(invalid(format!("{} names more or fewer columns than its query has", alias.name)));
        }
        relation
            .columns
            .iter_mut()
            .zip(&alias.columns)
            .for_each(|(column, new)| column.name.clone_from(&new.name.value));
        if let Some(name) = relation.columns.iter().map(|column| column.name.to_lowercase()).duplicates().next() {
            return Err(Code::DuplicateColumn.error(format!("{} has two columns named '{name}'", alias.name)));
        }
        Ok(Relation { is_materialized: false, ..self.named(relation, None, &alias.name.value) })
    }

    fn join(
        &self,
        left: Relation,
        kind: JoinType,
        right: Relation,
        constraint: &JoinConstraint,
        [outside, preceding]: [Outside; 2],
    ) -> Result<Relation> {
        check_table_names(&left.columns, &right.columns)?;
        let parameters = self.parameters_of(&right.plan, &Scope { columns: &[], outside: preceding });
        let (conditions, columns) = match constraint {
            JoinConstraint::None => (Vec::new(), [left.columns, right.columns].concat()),
            JoinConstraint::On(condition) => {
                let columns = [&left.columns[..], &right.columns].concat();
                let scope = Scope { columns: &columns, outside };
                let mut block = Block::new(self, &scope, Clause::On);
                let (conditions, attachments) = (block.conjuncts(condition)?, block.parts.row_attachments);
                if attachments.is_empty() {
                    (conditions, columns)
                } else if kind == JoinType::Inner {
                    let pairs = self.join_plans(left.plan, kind, right.plan, &parameters, Vec::new())?;
                    return Ok(Relation::new(self.filtered(pairs, conditions, attachments)?, columns));
                } else {
                    let (kept, other) = if kind == JoinType::Left { (left, right) } else { (right, left) };
                    return Ok(Relation::new(self.outer_join_by_subquery(kept, other, condition, preceding)?, columns));
                }
            }
            JoinConstraint::Using(names) => {
                let names = names.iter().map(|name| name_parts(name).join(".")).collect_vec();
                self.merge(left.columns, kind, right.columns, &names)?
            }
            JoinConstraint::Natural => {
                let visible = |columns: &[Named]| {
                    let visible = columns.iter().filter(|column| column.is_in_star && !column.is_merged);
                    visible.map(|column| column.name.to_lowercase()).collect_vec()
                };
                let (mut names, others) = (visible(&left.columns), visible(&right.columns));
                names.retain(|name| others.contains(name));
                self.merge(left.columns, kind, right.columns, &names)?
            }
        };
        Ok(Relation::new(self.join_plans(left.plan, kind, right.plan, &parameters, conditions)?, columns))
    }

    /// Where ON has a correlated subquery: the other side's rows that meet it, as a LATERAL table.
    fn outer_join_by_subquery(
        &self,
        kept: Relation,
        other: Relation,
        on: &ast::Expr,
        outside: Outside,
    ) -> Result<LogicalPlan> {
        let owner = Scope { columns: &kept.columns, outside };
        let scope = Scope { columns: &other.columns, outside: owner.inside() };
        let mut block = Block::new(self, &scope, Clause::On);
        let matching = self.filtered(other.plan, block.conjuncts(on)?, block.parts.row_attachments)?;
        let parameters = self.parameters_of(&matching, &owner);
        self.join_plans(kept.plan, JoinType::Left, matching, &parameters, Vec::new())
    }

    /// USING: the shared columns come first and once, from the side whose rows are all kept.
    fn merge(
        &self,
        left: Vec<Named>,
        kind: JoinType,
        right: Vec<Named>,
        names: &[String],
    ) -> Result<(Vec<Expr>, Vec<Named>)> {
        let (kept, other) = if kind == JoinType::Right { (right, left) } else { (left, right) };
        let equality = |name: &String| match (find(&kept, &[name])?, find(&other, &[name])?) {
            (Some(kept), Some(other)) => {
                compare::compare(kept.value.clone(), Operator::Eq, other.value.clone(), &self.settings.locale)
            }
            _ => Err(Code::UnknownColumn.error(format!("unknown column '{name}' in USING"))),
        };
        let conditions = names.iter().map(equality).try_collect()?;
        let is_shared = |column: &Named| !column.is_merged && names.iter().any(|name| same_name(name, &column.name));
        let shared =
            kept.iter().filter(|column| is_shared(column)).map(|column| Named { table: None, ..column.clone() });
        let mut columns = shared.collect_vec();
        let rest = kept.into_iter().chain(other);
        columns.extend(rest.map(|column| Named { is_merged: column.is_merged || is_shared(&column), ..column }));
        Ok((conditions, columns))
    }
}

fn no_table() -> Relation {
    Relation { is_materialized: true, ..Relation::new(plan::one_row(), Vec::new()) }
}

fn check_table_names(left: &[Named], right: &[Named]) -> Result<()> {
    let [left, right] =
        [left, right].map(|side| side.iter().filter_map(|column| column.table.as_deref()).unique().collect_vec());
    if left.len() + right.len() > MAX_JOINED_TABLES {
        return Err(Code::TooManyTables.error(format!("a join can have at most {MAX_JOINED_TABLES} tables")));
    }
    let is_alike = |one: &Qualifier, other: &Qualifier| {
        one == other || one.ignores_case && one.database == other.database && same_name(&one.table, &other.table)
    };
    match left.into_iter().find(|table| right.iter().any(|other| is_alike(table, other))) {
        Some(twice) => Err(Code::DuplicateAlias
            .error(format!("the table or alias '{}' is used twice: give one an alias", twice.table))),
        None => Ok(()),
    }
}

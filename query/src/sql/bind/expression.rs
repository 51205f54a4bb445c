//! Expressions: each piece of syntax is by nature a value or a condition, and is converted where the other is wanted.

use std::fmt::{self, Display};

use datafusion::common::Column;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, Operator};
use itertools::Itertools;
use rowback_formats::{Charset, ColumnType, Flavor};

use super::Binder;
use super::attach::Attachment;
use super::scope::{Named, Scope, find};
use crate::sql::expr::arithmetic::{self, Arithmetic};
use crate::sql::expr::compare::{between, compare, compare_rows, compare_whole, in_list};
use crate::sql::expr::constant::fold;
use crate::sql::expr::kernel::Operand;
use crate::sql::expr::like::like;
use crate::sql::expr::temporal::Unit;
use crate::sql::expr::{BINARY, Coercibility, Form, Locale, Typed, cast, choice, collation, literal, logic, temporal};
use crate::sql::refusal::{invalid, unsupported};
use crate::sql::syntax::ast::{self, BinaryOperator, UnaryOperator};
use crate::sql::syntax::{
    arguments_of, chain, excerpt, is_call_of, is_name, name_parts, requirements, unwrapped, without_negations,
};
use crate::{Code, Result};

/// COALESCE, BETWEEN and others repeat an operand, so nesting them doubles an expression at each level.
const MAX_EXPRESSION_NODES: usize = 20_000;

/// Binds the expressions of one query block.
pub(super) struct Block<'a> {
    pub binder: &'a Binder,
    pub scope: &'a Scope<'a>,
    pub clause: Clause,
    pub has_group_by: bool,
    pub has_rollup: bool,
    pub named_windows: &'a [ast::NamedWindowDefinition],
    pub parts: Parts,
}

/// What binding a block's expressions has gathered.
#[derive(Default)]
pub(super) struct Parts {
    pub outputs: Vec<Named>,
    pub outputs_are_bound: bool,
    pub group_keys: Vec<Typed>,
    pub aggregates: Vec<(Column, Expr)>,
    /// Aggregates' arguments that were rounded as in a temporary table, each with what it was before.
    pub roundings: Vec<(Expr, Expr)>,
    /// Whether MySQL would sort the rows into groups, in place of using a temporary table.
    pub is_streamed: bool,
    /// The columns that ANY_VALUE reads.
    pub any_values: Vec<Column>,
    pub groupings: Vec<(Column, Expr)>,
    pub windows: Vec<(Column, Expr)>,
    pub row_attachments: Vec<Attachment>,
    pub attachments: Vec<Attachment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Clause {
    Select,
    On,
    Where,
    GroupBy,
    Having,
    OrderBy,
    AggregateArgument,
    Window,
    WindowKey,
    Constant,
}

impl Display for Clause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Select => "the select list",
            Self::On => "ON",
            Self::Where => "WHERE",
            Self::GroupBy => "GROUP BY",
            Self::Having => "HAVING",
            Self::OrderBy => "ORDER BY",
            Self::AggregateArgument => "an aggregate",
            Self::Window => "a window function",
            Self::WindowKey => "a window",
            Self::Constant => "a constant",
        })
    }
}

enum Term {
    Value(Typed),
    Condition(Expr),
}

impl<'a> Block<'a> {
    pub(super) fn new(binder: &'a Binder, scope: &'a Scope<'a>, clause: Clause) -> Self {
        Self {
            binder,
            scope,
            clause,
            has_group_by: false,
            has_rollup: false,
            named_windows: &[],
            parts: Parts::default(),
        }
    }

    pub(super) fn locale(&self) -> &'a Locale {
        &self.binder.settings.locale
    }

    pub(super) fn value(&mut self, expr: &ast::Expr) -> Result<Typed> {
        Ok(match self.term(expr)? {
            Term::Value(value) => value,
            Term::Condition(condition) => logic::as_number(condition),
        })
    }

    /// A value that may be used as a number, which a TIMESTAMP can only as the session's clocks show it.
    pub(super) fn local_value(&mut self, expr: &ast::Expr) -> Result<Typed> {
        Ok(temporal::localized(self.value(expr)?, self.locale()))
    }

    /// The values of `(a, b)` or `ROW(a, b)`, or else one value.
    pub(super) fn row(&mut self, expr: &ast::Expr) -> Result<Vec<Typed>> {
        if let ast::Expr::Tuple(items) = unwrapped(expr) { self.values(items) } else { Ok(vec![self.value(expr)?]) }
    }

    pub(super) fn condition(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let term = self.term(expr)?;
        self.truth(term)
    }

    fn truth(&self, term: Term) -> Result<Expr> {
        match term {
            Term::Value(value) => logic::truth(temporal::localized(value, self.locale())),
            Term::Condition(condition) => Ok(condition),
        }
    }

    /// The conditions of a WHERE, an ON or a HAVING, which must all hold.
    pub(super) fn conjuncts(&mut self, filter: &ast::Expr) -> Result<Vec<Expr>> {
        let mut conjuncts = Vec::new();
        for (expr, is_negated) in requirements(filter) {
            conjuncts.push(match column_held_to_null(expr, is_negated).filter(|_| self.clause == Clause::Where) {
                Some(column) => self.is_null_or_zero_date(column)?,
                None => logic::negated_if(is_negated, self.condition(expr)?),
            });
        }
        conjuncts.extend(self.look_up_hints(filter));
        Ok(conjuncts)
    }

    fn term(&mut self, expr: &ast::Expr) -> Result<Term> {
        let expr = unwrapped(expr);
        let term = self.binder.descend(|| match expr {
            ast::Expr::UnaryOp { op: UnaryOperator::Not, .. } | ast::Expr::RLike { .. } => self.negation(expr),
            _ => match self.predicate(expr)? {
                Some(condition) => Ok(Term::Condition(condition)),
                None => self.operand(expr).map(Term::Value),
            },
        })?;
        let (Term::Value(Typed { expr, .. }) | Term::Condition(expr)) = &term;
        let mut nodes = 0;
        expr.apply(|node| {
            nodes += usize::from(node.as_literal().is_none());
            Ok(TreeNodeRecursion::Continue)
        })?;
        if nodes > MAX_EXPRESSION_NODES { Err(unsupported("an expression so large")) } else { Ok(term) }
    }

    /// The server's parser cancels negations in pairs, and `NOT REGEXP` is one. Around a function that it takes for a
    /// condition, that leaves the function itself: `REGEXP_LIKE` with its operands' collation, or `STRCMP` with its sign.
    fn negation(&mut self, expr: &ast::Expr) -> Result<Term> {
        let (term, is_negated, is_left_bare) = match without_negations(expr) {
            (ast::Expr::RLike { expr, pattern, negated, .. }, is_negated) => {
                (Term::Value(self.scalar("regexp_like", &[expr, pattern])?), is_negated != *negated, true)
            }
            (inner, is_negated) => {
                (self.term(inner)?, is_negated, ["regexp_like", "strcmp"].iter().any(|name| is_call_of(inner, name)))
            }
        };
        if is_left_bare && !is_negated {
            return Ok(term);
        }
        Ok(Term::Condition(logic::negated_if(is_negated, self.truth(term)?)))
    }

    /// `None` if the expression is by nature a value.
    fn predicate(&mut self, expr: &ast::Expr) -> Result<Option<Expr>> {
        use ast::Expr as Syntax;
        let locale = self.locale();
        Ok(Some(match expr {
            Syntax::BinaryOp { op: op @ BinaryOperator::And, .. } => logic::all(self.conditions(chain(expr, op))?),
            Syntax::BinaryOp { op: op @ BinaryOperator::Or, .. } => logic::any(self.conditions(chain(expr, op))?),
            Syntax::BinaryOp { left, op: BinaryOperator::Xor, right } => {
                logic::binary(self.condition(left)?, Operator::NotEq, self.condition(right)?)
            }
            Syntax::BinaryOp { left, op, right } => match comparison(op) {
                Some(operator) => {
                    let (mut lefts, mut rights) = (self.row(left)?, self.row(right)?);
                    self.heed_offset(&lefts, right, &mut rights);
                    self.heed_offset(&rights, left, &mut lefts);
                    compare_rows(&lefts, operator, &rights, locale)?
                }
                None => return Ok(None),
            },
            Syntax::IsNull(operand) | Syntax::IsUnknown(operand) => logic::is_null(self.value(operand)?.expr),
            Syntax::IsNotNull(operand) | Syntax::IsNotUnknown(operand) => {
                logic::not(logic::is_null(self.value(operand)?.expr))
            }
            Syntax::IsTrue(operand) => fold(self.condition(operand)?.is_true()),
            Syntax::IsFalse(operand) => fold(self.condition(operand)?.is_false()),
            Syntax::IsNotTrue(operand) => fold(self.condition(operand)?.is_not_true()),
            Syntax::IsNotFalse(operand) => fold(self.condition(operand)?.is_not_false()),
            // sqlparser takes the second test for one on the first, and MySQL for one on its upper bound.
            Syntax::Between { expr, .. }
            | Syntax::InList { expr, .. }
            | Syntax::InSubquery { expr, .. }
            | Syntax::Like { expr, .. }
                if matches!(**expr, Syntax::Between { .. }) =>
            {
                return Err(unsupported("a test right after BETWEEN, without parentheses,"));
            }
            Syntax::Between { expr, negated, low, high } => {
                logic::negated_if(*negated, between(self.value(expr)?, self.value(low)?, self.value(high)?, locale)?)
            }
            Syntax::InList { expr, list, negated } if matches!(unwrapped(expr), Syntax::Tuple(_)) => {
                let row = self.row(expr)?;
                let tests = list.iter().map(|item| compare_rows(&row, Operator::Eq, &self.row(item)?, locale));
                logic::negated_if(*negated, tests.process_results(|tests| logic::any(tests))?)
            }
            Syntax::InList { expr, list, negated } => {
                logic::negated_if(*negated, in_list(self.value(expr)?, self.values(list)?, locale)?)
            }
            Syntax::InSubquery { expr, subquery, negated } => {
                logic::negated_if(*negated, self.with_any(expr, Operator::Eq, subquery)?)
            }
            Syntax::AnyOp { left, compare_op, right, .. } | Syntax::AllOp { left, compare_op, right } => {
                self.quantified(left, comparison(compare_op), matches!(expr, Syntax::AllOp { .. }), right)?
            }
            Syntax::Exists { subquery, negated } => logic::negated_if(*negated, self.exists(subquery)?),
            Syntax::Like { negated, any: false, expr, pattern, escape_char } => {
                let escape = escape_char.as_ref().map_or(Ok(Some('\\')), |escape| escape_character(&escape.value))?;
                logic::negated_if(*negated, like(self.value(expr)?, self.value(pattern)?, escape, locale)?)
            }
            _ => return Ok(None),
        }))
    }

    fn operand(&mut self, expr: &ast::Expr) -> Result<Typed> {
        use ast::Expr as Syntax;
        let locale = self.locale();
        match expr {
            Syntax::Identifier(name) => self.name(std::slice::from_ref(name)),
            Syntax::CompoundIdentifier(names) => self.name(names),
            Syntax::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(mark), .. }) => self.parameter(mark),
            Syntax::Value(constant) => constant_value(&constant.value, locale),
            Syntax::Prefixed { prefix, value } => {
                self.introduced(&prefix.value, value).ok_or_else(|| unsupported(excerpt(expr)))
            }
            Syntax::TypedString(ast::TypedString { data_type, value, .. }) => match (data_type, &value.value) {
                (ast::DataType::Date, ast::Value::SingleQuotedString(text)) => {
                    temporal::date_literal(text, false, locale)
                }
                (ast::DataType::Time(None, _), ast::Value::SingleQuotedString(text)) => temporal::time_literal(text),
                (ast::DataType::Timestamp(None, _), ast::Value::SingleQuotedString(text)) => {
                    temporal::date_literal(text, true, locale)
                }
                _ => Err(unsupported(excerpt(expr))),
            },
            Syntax::UnaryOp { op: UnaryOperator::Minus, expr } => arithmetic::negate(self.local_value(expr)?),
            Syntax::UnaryOp { op: UnaryOperator::BitwiseNot, expr } => self.scalar("~", &[expr]),
            Syntax::BinaryOp { left, op, right } => match (arithmetic_of(op), left.as_ref(), right.as_ref()) {
                (Some(Arithmetic::Add), date, Syntax::Interval(interval))
                | (Some(Arithmetic::Add), Syntax::Interval(interval), date) => self.add_interval(date, interval, false),
                (Some(Arithmetic::Subtract), date, Syntax::Interval(interval)) => {
                    self.add_interval(date, interval, true)
                }
                (Some(operation), ..) => operation.apply(self.local_value(left)?, self.local_value(right)?),
                (None, ..) => self.scalar(&op.to_string(), &[left, right]),
            },
            Syntax::MemberOf(test) => self.scalar("json_member_of", &[&test.value, &test.array]),
            Syntax::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Syntax::Convert { expr, data_type, charset, .. } => {
                let charset = charset.as_ref().map(|name| name_parts(name).join("."));
                cast::cast(self.value(expr)?, data_type.as_ref(), charset.as_deref(), locale)
            }
            Syntax::Collate { expr, collation } => {
                collation::collate(self.value(expr)?, &name_parts(collation).join("."), locale)
            }
            Syntax::Substring { expr, substring_from: Some(position), substring_for: length, .. } => {
                self.scalar("substring", &Vec::from_iter([expr, position].into_iter().chain(length).map(|it| &**it)))
            }
            Syntax::Position { expr, r#in } => self.scalar("locate", &[expr, r#in]),
            Syntax::Extract { field, expr, .. } => {
                temporal::extract(Unit::named(&field.to_string())?, self.value(expr)?, locale)
            }
            Syntax::Function(call) => self
                .call(call)
                .map_err(|error| self.binder.stored_function(&call.name, self.scope.outside.view).unwrap_or(error)),
            Syntax::Subquery(query) => self.scalar_subquery(query),
            _ => Err(unsupported(excerpt(expr))),
        }
    }

    pub(super) fn values<'e>(&mut self, exprs: impl IntoIterator<Item = &'e ast::Expr>) -> Result<Vec<Typed>> {
        exprs.into_iter().map(|expr| self.value(expr)).collect()
    }

    fn conditions(&mut self, exprs: Vec<&ast::Expr>) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.condition(expr)).collect()
    }

    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Typed> {
        let operand = operand.map(|operand| self.value(operand)).transpose()?;
        let conditions = branches.iter().map(|branch| match &operand {
            Some(operand) => match self.value(&branch.condition)? {
                other if [operand, &other].iter().any(|it| it.data_type == ColumnType::Json) => {
                    Err(unsupported("CASE that compares JSON, without a CAST,"))
                }
                other => compare_whole(operand.clone(), Operator::Eq, other, self.locale()),
            },
            None => self.condition(&branch.condition),
        });
        let conditions = conditions.try_collect()?;
        let mut results = self.values(branches.iter().map(|branch| &branch.result))?;
        results.push(otherwise.map_or_else(|| Ok(literal::null()), |otherwise| self.value(otherwise))?);
        choice::case(conditions, results, self.locale())
    }

    /// Only in WHERE, and between a column and a literal, does the server always heed a zone offset.
    fn heed_offset(&self, column: &[Typed], written: &ast::Expr, constant: &mut [Typed]) {
        if let ([column], ast::Expr::Value(_), [constant]) = (column, unwrapped(written), constant)
            && self.clause == Clause::Where
            && column.form == Form::Column
            && matches!(column.data_type, ColumnType::DateTime { .. } | ColumnType::Timestamp { .. })
        {
            *constant = temporal::without_offset(constant.clone(), self.locale());
        }
    }

    /// Where WHERE requires a NOT NULL column to be NULL, and nowhere else, its zero date counts as that.
    fn is_null_or_zero_date(&mut self, column: &ast::Expr) -> Result<Expr> {
        let value = self.value(column)?;
        let is_null = logic::is_null(value.expr.clone());
        let counts_zero = matches!(value.data_type, ColumnType::Date | ColumnType::DateTime { .. })
            && self.scope.columns.iter().any(|column| column.is_declared_not_null && column.value.expr == value.expr);
        if !counts_zero {
            return Ok(is_null);
        }
        Ok(logic::any([is_null, compare(value, Operator::Eq, literal::integer(0), self.locale())?]))
    }

    fn name(&self, names: &[ast::Ident]) -> Result<Typed> {
        let parts = names.iter().map(|name| name.value.as_str()).collect_vec();
        if names.first().is_some_and(|name| name.quote_style.is_none() && name.value.starts_with('@')) {
            return self.variable(&parts);
        }
        if let Some(own) = self.own_column(&parts)? {
            return Ok(own.value.clone());
        }
        let column = self.scope.find_outside(&parts)?;
        let unknown = || Code::UnknownColumn.error(format!("unknown column '{}' in {}", parts.join("."), self.clause));
        column.map(|(owner, column)| self.binder.parameter(owner, &column.value)).ok_or_else(unknown)
    }

    /// `_utf8mb4'text'` or `_latin1 0xe9`: bytes, and the character set that they are in.
    fn introduced(&self, introducer: &str, value: &ast::Expr) -> Option<Typed> {
        let ast::Expr::Value(constant) = value else { return None };
        let (bytes, source) = (constant_value(&constant.value, self.locale()).ok()?.constant()?, &self.binder.source);
        let charset = Charset::named(&introducer.strip_prefix('_')?.to_lowercase())?;
        if charset == Charset::Binary {
            return literal::stored(&bytes, BINARY).ok().map(|bytes| bytes.with_coercibility(Coercibility::Literal));
        }
        let text = charset.decode(bytes.bytes()).ok().filter(|_| charset.is_stored_as_utf8())?;
        Some(literal::text(&text, &charset.default_collation(source.flavor(), source.server_version())))
    }

    /// A table's column or an output, by the rules of the clause.
    fn own_column(&self, name: &[&str]) -> Result<Option<&Named>> {
        let (column, output) = (find(self.scope.columns, name), find(&self.parts.outputs, name));
        let is_grouped = |column: &&Named| self.parts.group_keys.iter().any(|key| key.expr == column.value.expr);
        let is_selected = |column: &&Named| self.parts.outputs.iter().any(|own| own.value.expr == column.value.expr);
        match self.clause {
            // HAVING sees only what is grouped or selected, so a namesake in another table does not matter.
            Clause::Having => {
                let namesakes = || self.scope.columns.iter().filter(|column| column.is_called(name));
                namesakes()
                    .find(is_grouped)
                    .map_or_else(|| Ok(output?.or_else(|| namesakes().find(is_selected))), |key| Ok(Some(key)))
            }
            Clause::GroupBy | Clause::OrderBy | Clause::WindowKey => match column {
                Ok(None) => output,
                // An output settles which of two tables' columns is meant.
                Err(_) if matches!(output, Ok(Some(_))) => output,
                _ => column,
            },
            // In HAVING and ORDER BY, an aggregate may read an alias.
            Clause::AggregateArgument if self.parts.outputs_are_bound && matches!(column, Ok(None)) => output,
            _ => column,
        }
    }
}

/// The name in `name IS NULL`, however that is written.
fn column_held_to_null(condition: &ast::Expr, is_negated: bool) -> Option<&ast::Expr> {
    let operand = match (condition, is_negated) {
        (ast::Expr::IsNull(operand) | ast::Expr::IsUnknown(operand), false)
        | (ast::Expr::IsNotNull(operand) | ast::Expr::IsNotUnknown(operand), true) => operand.as_ref(),
        (ast::Expr::Function(call), false) if is_call_of(condition, "isnull") => {
            arguments_of(call).ok()?.into_iter().exactly_one().ok()?
        }
        _ => return None,
    };
    is_name(operand).then_some(operand)
}

fn comparison(operator: &BinaryOperator) -> Option<Operator> {
    Some(match operator {
        BinaryOperator::Eq => Operator::Eq,
        BinaryOperator::NotEq => Operator::NotEq,
        BinaryOperator::Lt => Operator::Lt,
        BinaryOperator::LtEq => Operator::LtEq,
        BinaryOperator::Gt => Operator::Gt,
        BinaryOperator::GtEq => Operator::GtEq,
        BinaryOperator::Spaceship => Operator::IsNotDistinctFrom,
        _ => return None,
    })
}

fn arithmetic_of(operator: &BinaryOperator) -> Option<Arithmetic> {
    Some(match operator {
        BinaryOperator::Plus => Arithmetic::Add,
        BinaryOperator::Minus => Arithmetic::Subtract,
        BinaryOperator::Multiply => Arithmetic::Multiply,
        BinaryOperator::Divide => Arithmetic::Divide,
        BinaryOperator::MyIntegerDivide => Arithmetic::IntegerDivide,
        BinaryOperator::Modulo => Arithmetic::Remainder,
        _ => return None,
    })
}

fn constant_value(constant: &ast::Value, locale: &Locale) -> Result<Typed> {
    match constant {
        ast::Value::Null => Ok(literal::null()),
        ast::Value::Boolean(truth) => Ok(Typed { form: Form::Truth, ..literal::integer((*truth).into()) }),
        ast::Value::NationalStringLiteral(text) if text.chars().all(|it| it <= '\u{ffff}') => {
            Ok(literal::text(text, &Charset::Utf8mb3.default_collation(Flavor::MySql, None)))
        }
        ast::Value::Number(digits, false) => literal::number(digits),
        ast::Value::SingleQuotedString(text) => Ok(literal::text(text, &locale.collation)),
        ast::Value::HexStringLiteral(digits) => literal::digits(digits, 4),
        ast::Value::SingleQuotedByteStringLiteral(digits) => literal::digits(digits, 1),
        _ => Err(unsupported(excerpt(constant))),
    }
}

fn escape_character(written: &ast::Value) -> Result<Option<char>> {
    let text = written.clone().into_string();
    text.and_then(|text| text.chars().at_most_one().ok()).ok_or_else(|| invalid("ESCAPE takes one character"))
}

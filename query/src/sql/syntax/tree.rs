//! Taking pieces out of a syntax tree.

use std::fmt::Display;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, ObjectName, Query, SelectItem,
    UnaryOperator,
};

use crate::Result;
use crate::sql::refusal::unsupported;

/// The start of a piece of syntax, for a message.
pub(crate) fn excerpt(syntax: &impl Display) -> String {
    format!("{:.80}", syntax.to_string().trim())
}

/// Without the parentheses and plus signs that the server's parser drops.
pub(crate) fn unwrapped(mut expr: &Expr) -> &Expr {
    while let Expr::Nested(inner) | Expr::UnaryOp { op: UnaryOperator::Plus, expr: inner } = expr {
        expr = inner;
    }
    expr
}

/// What stands under any number of `NOT`s, and whether that number is odd.
pub(crate) fn without_negations(mut expr: &Expr) -> (&Expr, bool) {
    let mut is_negated = false;
    while let Expr::UnaryOp { op: UnaryOperator::Not, expr: inner } = unwrapped(expr) {
        (expr, is_negated) = (inner.as_ref(), !is_negated);
    }
    (unwrapped(expr), is_negated)
}

/// The conditions that must all hold for this one to, each with whether it is negated. As in the server's parser, a
/// `NOT` is carried into `AND` and `OR`.
pub(crate) fn requirements(filter: &Expr) -> Vec<(&Expr, bool)> {
    let (mut found, mut pending) = (Vec::new(), vec![(filter, false)]);
    while let Some((expr, is_under_not)) = pending.pop() {
        let (expr, has_not) = without_negations(expr);
        match (expr, is_under_not != has_not) {
            (Expr::BinaryOp { left, op: BinaryOperator::And, right }, is_negated @ false)
            | (Expr::BinaryOp { left, op: BinaryOperator::Or, right }, is_negated @ true) => {
                pending.extend([(&**right, is_negated), (&**left, is_negated)]);
            }
            other => found.push(other),
        }
    }
    found
}

/// The operands of a run of one operator, in their order.
pub(crate) fn chain<'e>(expr: &'e Expr, operator: &BinaryOperator) -> Vec<&'e Expr> {
    let (mut operands, mut pending) = (Vec::new(), vec![expr]);
    while let Some(expr) = pending.pop() {
        match unwrapped(expr) {
            Expr::BinaryOp { left, op, right } if op == operator => pending.extend([&**right, &**left]),
            other => operands.push(other),
        }
    }
    operands
}

/// Of a call that has nothing else between its parentheses.
pub(crate) fn arguments_of(call: &Function) -> Result<Vec<&Expr>> {
    match &call.args {
        FunctionArguments::List(list) if list.clauses.is_empty() && list.duplicate_treatment.is_none() => {
            plain_arguments(&list.args)
        }
        _ => Err(unsupported(excerpt(call))),
    }
}

pub(crate) fn plain_arguments(arguments: &[FunctionArg]) -> Result<Vec<&Expr>> {
    let plain = |argument| match argument {
        &FunctionArg::Unnamed(FunctionArgExpr::Expr(ref expr)) => Ok(expr),
        other => Err(unsupported(format!("the argument {}", excerpt(other)))),
    };
    arguments.iter().map(plain).collect()
}

/// What a query selects, if it has one item and no other clause.
pub(crate) fn sole_expression(query: &Query) -> Option<&Expr> {
    match &query.body.as_select()?.projection[..] {
        [item @ (SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. })] => {
            (query.to_string() == format!("SELECT {item}")).then_some(expr)
        }
        _ => None,
    }
}

pub(crate) fn name_parts(name: &ObjectName) -> Vec<&str> {
    name.0.iter().filter_map(|part| part.as_ident()).map(|ident| ident.value.as_str()).collect()
}

pub(crate) fn is_name(expr: &Expr) -> bool {
    matches!(unwrapped(expr), Expr::Identifier(_) | Expr::CompoundIdentifier(_))
}

/// Its parts, if it is a name.
pub(crate) fn name_in(expr: &Expr) -> Vec<&str> {
    let parts = match unwrapped(expr) {
        Expr::Identifier(name) => std::slice::from_ref(name),
        Expr::CompoundIdentifier(names) => names,
        _ => &[],
    };
    parts.iter().map(|name| name.value.as_str()).collect()
}

pub(crate) fn is_call_of(expr: &Expr, function: &str) -> bool {
    matches!(expr, Expr::Function(call) if call.name.to_string().eq_ignore_ascii_case(function))
}

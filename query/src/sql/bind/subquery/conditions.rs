//! Taking a filter apart into conditions that a join or a scan can use.

use datafusion::logical_expr::utils::{split_binary, split_conjunction, split_conjunction_owned};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use crate::sql::expr::logic;

/// True, or else NULL where `is_unknown`, or else false.
pub(super) fn verdict(is_true: Expr, is_unknown: Expr) -> Expr {
    is_true.or(is_unknown.and(logic::unknown()))
}

/// Conditions that are all true where this one is. To a filter, a [`verdict`] that is NULL is as good as false.
pub(super) fn when_true(condition: Expr) -> Vec<Expr> {
    fn parts(verdict: &Expr) -> Option<[Expr; 2]> {
        let Expr::BinaryExpr(BinaryExpr { left: is_true, op: Operator::Or, right }) = verdict else { return None };
        let Expr::BinaryExpr(BinaryExpr { left: is_unknown, op: Operator::And, right }) = &**right else { return None };
        (**right == logic::unknown()).then(|| [Expr::clone(is_true), Expr::clone(is_unknown)])
    }
    let simplify = |conjunct: Expr| match &conjunct {
        Expr::Not(negated) => {
            parts(negated).map_or_else(|| vec![conjunct.clone()], |parts| parts.map(logic::not).into())
        }
        _ => parts(&conjunct).map_or_else(|| vec![conjunct.clone()], |[is_true, _]| split_conjunction_owned(is_true)),
    };
    split_conjunction_owned(condition).into_iter().flat_map(simplify).flat_map(factored).collect()
}

/// `(a AND b) OR (a AND c)` becomes `a AND (b OR c)`.
pub(super) fn factored(conjunct: Expr) -> Vec<Expr> {
    let branches: Vec<_> = split_binary(&conjunct, Operator::Or).into_iter().map(split_conjunction).collect();
    let [first, others @ ..] = &branches[..] else { return vec![conjunct] };
    let is_shared = |part: &&&Expr| !others.is_empty() && others.iter().all(|branch| branch.contains(part));
    let shared: Vec<&Expr> = first.iter().filter(is_shared).filter(|part| !part.is_volatile()).copied().collect();
    if shared.is_empty() {
        return vec![conjunct];
    }
    let rest = |branch: &Vec<&Expr>| logic::all(branch.iter().filter(|part| !shared.contains(part)).copied().cloned());
    shared.iter().copied().cloned().chain([logic::any(branches.iter().map(rest))]).collect()
}

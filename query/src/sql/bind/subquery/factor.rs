//! Taking out of an OR what all of its branches require, so that a join or a scan can use it.

use datafusion::logical_expr::utils::{split_binary, split_conjunction};
use datafusion::logical_expr::{Expr, Operator};

use crate::sql::expr::logic;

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

//! Hints by which a scan looks up a text key that is compared under a collation.

use datafusion::logical_expr::Expr;
use rowback_formats::{Collator, ColumnType};

use super::Block;
use crate::sql::expr::{Coercibility, string};
use crate::sql::scan::StartsLike;
use crate::sql::syntax::ast::{self, BinaryOperator};
use crate::sql::syntax::{chain, is_name, unwrapped};

impl Block<'_> {
    /// For the parts of a filter that hold a column to constants, with `=`, `IN` or `LIKE`.
    pub(super) fn look_up_hints(&mut self, filter: &ast::Expr) -> Vec<Expr> {
        let hint = |conjunct| match unwrapped(conjunct) {
            ast::Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => self
                .hint(left, std::slice::from_ref(right), &[])
                .or_else(|| self.hint(right, std::slice::from_ref(left), &[])),
            ast::Expr::InList { expr, list, negated: false } => self.hint(expr, list, &[]),
            ast::Expr::Like { negated: false, expr, pattern, escape_char: None, .. } => {
                self.hint(expr, std::slice::from_ref(pattern), &['%', '_', '\\'])
            }
            _ => None,
        };
        chain(filter, &BinaryOperator::And).into_iter().filter_map(hint).collect()
    }

    fn hint(&mut self, column: &ast::Expr, constants: &[ast::Expr], wildcards: &[char]) -> Option<Expr> {
        let column = is_name(column).then(|| self.value(column).ok()).flatten()?;
        let ColumnType::Text { collation, .. } = &column.data_type else { return None };
        // A literal takes the column's collation.
        let start = |constant: &ast::Expr| {
            let constant = matches!(constant, ast::Expr::Value(_)).then(|| self.value(constant).ok()).flatten()?;
            let text = string::constant_text(&constant).filter(|_| constant.coercibility == Coercibility::Literal)?;
            text.split(wildcards).next().filter(|start| !start.is_empty()).map(str::to_owned)
        };
        let starts = constants.iter().map(start).collect::<Option<_>>()?;
        let is_plain = column.coercibility == Coercibility::Column && collation.charset().is_stored_as_utf8();
        Some(StartsLike::hint(column.expr, Collator::new(collation).filter(|_| is_plain)?, starts))
    }
}

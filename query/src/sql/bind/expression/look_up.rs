//! Hints by which a scan looks up a text key that is compared under a collation.

use datafusion::logical_expr::Expr;
use rowback_formats::{Collator, ColumnType};

use super::{Block, Clause};
use crate::sql::bind::scope::{Outside, Scope};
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
        let no_table = Scope { columns: &[], outside: Outside { view: self.scope.outside.view, ..Outside::default() } };
        // A literal takes the column's collation, and a variable may have it already.
        let start = |constant: &ast::Expr| {
            let constant = Block::new(self.binder, &no_table, Clause::Constant).value(constant).ok()?;
            let is_alike = constant.coercibility == Coercibility::Literal
                || constant.coercibility == Coercibility::Column && constant.data_type.collation() == Some(collation);
            let text = string::constant_text(&constant).filter(|_| is_alike)?;
            text.split(wildcards).next().filter(|start| !start.is_empty()).map(str::to_owned)
        };
        let starts = constants.iter().map(start).collect::<Option<_>>()?;
        let is_plain = column.coercibility == Coercibility::Column && collation.charset().is_stored_as_utf8();
        Some(StartsLike::hint(column.expr, Collator::new(collation).filter(|_| is_plain)?, starts))
    }
}

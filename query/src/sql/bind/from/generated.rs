//! Computing the generated columns whose values the archive lacks, as a dump and `ADD COLUMN` leave them out.

use std::ops::ControlFlow;

use datafusion::logical_expr::Expr;
use rowback_engine::Table;
use rowback_formats::{Column, ColumnType, Flavor, ddl};

use crate::Error;
use crate::sql::bind::Binder;
use crate::sql::bind::expression::{Block, Clause};
use crate::sql::bind::scope::{Named, Outside, Scope};
use crate::sql::expr::Typed;
use crate::sql::expr::cast::rounded_for;
use crate::sql::expr::json::plain_number;
use crate::sql::expr::kernel::{Operand, map, map_arrays};
use crate::sql::syntax::{self, ast};

/// The functions on which all servers agree. The others are as in MySQL 8.4.
const PORTABLE: &str = "abs ceiling char_length character_length coalesce concat concat_ws crc32 date date_add date_format date_sub \
    datediff day dayofmonth dayofweek dayofyear floor hex hour if ifnull isnull json_extract json_unquote json_value lcase left \
    length lower ltrim md5 minute mod month nullif octet_length quarter replace reverse right round rtrim second sha sha1 sha2 \
    substring_index to_days trim_both ucase upper weekday year";

impl Binder {
    /// Points those of a scan's `columns` that it can compute at new fields, and gives what to project as those. The
    /// others are left for the engine to refuse, if they are read.
    pub(super) fn compute_generated(&self, table: &Table, columns: &mut [Named]) -> Vec<Expr> {
        let (mut inputs, mut computed) = (columns.to_vec(), Vec::new());
        // The one depends on the writer's time zone, and a dump rounds the other.
        inputs
            .retain(|input| !matches!(input.value.data_type, ColumnType::Timestamp { .. } | ColumnType::Float { .. }));
        for (column, named) in table.def().columns.iter().zip(columns) {
            let Some(value) = (!table.knows_column(column.id)).then(|| self.generated(column, &inputs)).flatten()
            else {
                continue;
            };
            // A later column may be generated from this one.
            inputs
                .iter_mut()
                .filter(|input| input.name == column.name)
                .for_each(|input| input.value.expr = value.clone());
            let field = self.fresh_column(&column.name);
            computed.push(value.alias(&field.name));
            named.value.expr = Expr::Column(field);
        }
        computed
    }

    fn generated(&self, column: &Column, inputs: &[Named]) -> Option<Expr> {
        let expression =
            &column.generated.as_ref().filter(|_| !column.is_period_bound() && !column.excluded)?.expression;
        let scope = Scope { columns: inputs, outside: Outside::default() };
        let is_like_mysql_8 = self.source.flavor() == Flavor::MySql && self.source.server_version() >= 80400;
        let expression = syntax::parse_expression(expression).ok().filter(|it| is_like_mysql_8 || is_portable(it))?;
        let value = Block::new(self, &scope, Clause::Where).value(&expression).ok()?;
        let value = rounded_for(value, &column.data_type)?;
        let is_number = matches!(
            column.data_type,
            ColumnType::Integer { .. } | ColumnType::Decimal { .. } | ColumnType::Double { .. }
        );
        let is_written = match &value.data_type {
            ColumnType::Text { collation, .. } => collation.charset().is_stored_as_utf8(),
            other => *other == ColumnType::Json,
        };
        let value = if is_number && is_written { self.read_number(value, column) } else { value };
        let (from, to) = (Column::new(column.id, &column.name, value.data_type.clone()), column.clone());
        let name = format!("generated[{}]", column.name);
        let stored = map_arrays(&name, [value], column.data_type.clone(), move |[values], _| {
            ddl::convert(values, &from, &to).map_err(|cause| not_known(&to, cause))
        });
        Some(stored.expr)
    }

    /// Text or JSON, as it is stored in a column of numbers.
    fn read_number(&self, value: Typed, column: &Column) -> Typed {
        // To MariaDB, JSON is text.
        let is_parsed = value.data_type == ColumnType::Json && self.source.flavor() == Flavor::MySql;
        let column = column.clone();
        map(&format!("generated_number[{}]", column.type_text()), [value], column.data_type.clone(), move |[value]| {
            let digits = match value.bytes() {
                b"true" if is_parsed => b"1",
                b"false" if is_parsed => b"0",
                [b'"', digits @ .., b'"'] if is_parsed => digits,
                digits => digits,
            };
            plain_number(digits, &column.data_type)
                .ok_or_else(|| not_known(&column, "one of its values is not a number that plainly fits its type"))
        })
    }
}

fn is_portable(expression: &ast::Expr) -> bool {
    let check = |part: &ast::Expr| match part {
        ast::Expr::Function(call)
            if PORTABLE.split_whitespace().any(|name| call.name.to_string().eq_ignore_ascii_case(name)) =>
        {
            ControlFlow::Continue(())
        }
        ast::Expr::Function(_) | ast::Expr::RLike { .. } | ast::Expr::Position { .. } => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    ast::visit_expressions(expression, check).is_continue()
}

fn not_known(column: &Column, cause: impl std::fmt::Display) -> Error {
    Error::Unknown(format!(
        "the generated column `{}` is not known\n  cause: {cause}\n  \
         try:   the other columns, or rowback snapshot to know this one from now on",
        column.name
    ))
}

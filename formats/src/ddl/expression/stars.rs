//! Writing out the `*` of a view, which stands for the columns that its tables had when it was defined.

use super::{Piece, pieces};
use crate::ddl::quote_identifier;
use crate::{ObjectKind, StoredObject, TableDef, TableName};

/// With these, the columns are not simply those of the tables in turn.
const OBSTACLES: [&str; 5] = ["UNION", "EXCEPT", "INTERSECT", "USING", "NATURAL"];
const AFTER_TABLES: [&str; 8] = ["WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "WITH", "LOCK"];
const BEFORE_TABLE: [&str; 3] = [",", "JOIN", "STRAIGHT_JOIN"];
const NO_ALIASES: [&str; 8] = ["ON", "INNER", "CROSS", "LEFT", "RIGHT", "USE", "FORCE", "IGNORE"];

impl StoredObject {
    /// Does nothing unless this is a view of one `SELECT` from tables that `define` knows.
    pub fn expand_stars<'d>(&mut self, define: impl Fn(TableName) -> Option<&'d TableDef>) {
        if self.kind == ObjectKind::View
            && !self.sql_mode.contains("NO_BACKSLASH_ESCAPES")
            && let Some(body) = expanded(&self.body, &self.default_database, define)
        {
            self.body = body;
        }
    }
}

fn expanded<'d>(body: &str, database: &str, define: impl Fn(TableName) -> Option<&'d TableDef>) -> Option<String> {
    let outer = outermost(body);
    let find = |word: &str| outer.iter().position(|piece| piece.token.is(word));
    let (select, from) = (find("SELECT")?, find("FROM")?);
    if find("WITH").is_some_and(|with| with < select) || outer.iter().any(|piece| piece.token.is_any(&OBSTACLES)) {
        return None;
    }
    let tables = outer[from + 1..].split(|piece| piece.token.is_any(&AFTER_TABLES)).next()?;
    let tables = tables.split(|piece| piece.token.is_any(&BEFORE_TABLE)).map(|pieces| {
        let (name, alias) = table(pieces, database)?;
        Some((alias, define(name)?))
    });
    let tables: Vec<_> = tables.collect::<Option<_>>()?;
    let mut body = body.to_owned();
    for item in outer.get(select + 1..from)?.rsplit(|piece| piece.token.is(",")) {
        let (start, qualifier, star) = match item {
            [.., star] if !star.token.is("*") => continue,
            [database, dot, name, _, star] if dot.token.is(".") => (database, name.name(), star),
            [.., name, dot, star] if dot.token.is(".") => (name, name.name(), star),
            [.., star] => (star, None, star),
            [] => return None,
        };
        let meant = tables.iter().filter(|(alias, _)| qualifier.as_ref().is_none_or(|name| name == alias));
        let columns = meant.flat_map(|(alias, def)| {
            let visible = def.columns.iter().filter(|column| !column.invisible);
            visible.map(|column| format!("{}.{}", quote_identifier(alias), quote_identifier(&column.name)))
        });
        let list = Some(columns.collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())?;
        body.replace_range(start.span.start..star.span.end, &list);
    }
    Some(body)
}

/// The tokens outside parentheses, and the outermost opening ones.
fn outermost(sql: &str) -> Vec<Piece<'_>> {
    let mut depth = 0usize;
    let is_outside = |piece: &Piece<'_>| {
        let was_outside = depth == 0;
        depth = (depth + usize::from(piece.token.is("("))).saturating_sub(piece.token.is(")").into());
        was_outside
    };
    pieces(sql).into_iter().filter(is_outside).collect()
}

/// A table's name, and what the query calls it.
fn table(pieces: &[Piece<'_>], database: &str) -> Option<(TableName, String)> {
    let (name, rest) = match pieces {
        [database, dot, table, rest @ ..] if dot.token.is(".") => {
            (TableName::new(database.name()?, table.name()?), rest)
        }
        [table, rest @ ..] => (TableName::new(database, table.name()?), rest),
        [] => return None,
    };
    let alias = match rest {
        [word, alias, ..] if word.token.is("AS") => alias.name()?,
        [word, ..] if word.token.is_any(&["PARTITION", "FOR"]) => return None,
        [alias, ..] if !alias.token.is_any(&NO_ALIASES) => alias.name()?,
        _ => name.table.clone(),
    };
    Some((name, alias))
}

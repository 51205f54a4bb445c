//! The tables that a view or a stored program names, and its text once they have other names.

use super::expression::{Piece, pieces};
use super::quote_identifier;
use crate::TableName;

/// Text whose names have been rewritten.
pub(crate) struct Rewritten {
    pub sql: String,
    /// As they were, with the routines that are called by a full name. A common table expression passes for a table of
    /// the default database.
    pub tables: Vec<TableName>,
}

/// What is known within one pair of parentheses.
#[derive(Clone, Copy, Default)]
struct Level {
    /// Whether a `FROM` here is a query's, and not a function's.
    is_query: bool,
    /// Whether a comma comes before a table.
    lists_tables: bool,
}

/// `databases` are the one in which unqualified names were looked up, and the one in which they will be.
pub(crate) fn rewrite_names(sql: &str, databases: [&str; 2], rename: &dyn Fn(&TableName) -> TableName) -> Rewritten {
    let (pieces, mut rewritten) = (pieces(sql), Rewritten { sql: String::new(), tables: Vec::new() });
    let (mut levels, mut expects_table, mut index, mut copied) = (vec![Level::default()], false, 0, 0);
    while let Some(piece) = pieces.get(index) {
        let (names, is_keyword) = (dotted(&pieces[index..]), piece.token.is_any(&["SELECT", "WITH", "LATERAL"]));
        let end = index + (2 * names.len()).max(2) - 1;
        let (is_table, is_call) = (expects_table && !is_keyword, pieces.get(end).is_some_and(|it| it.token.is("(")));
        let is_called = is_call || index.checked_sub(1).is_some_and(|before| pieces[before].token.is("CALL"));
        let is_starred = pieces.get(end).is_some_and(|it| it.token.is("."));
        let (old, length) = match &names[..] {
            [table] if is_table || is_starred => (Some(TableName::new(databases[0], table)), 1),
            [database, name] if is_table || is_called || is_starred => (Some(TableName::new(database, name)), 2),
            [table, _] => (Some(TableName::new(databases[0], table)), 1),
            [database, table, _] => (Some(TableName::new(database, table)), 2),
            _ => (None, 0),
        };
        if let Some(old) = old {
            let new = rename(&old);
            let is_qualified = length == 2 || (is_table && new.database != databases[1]);
            if new.table != old.table || (is_qualified && (length == 1 || new.database != old.database)) {
                rewritten.sql += &sql[copied..piece.span.start];
                rewritten.sql.extend(is_qualified.then(|| quote_identifier(&new.database) + "."));
                rewritten.sql += &quote_identifier(&new.table);
                copied = pieces[index + 2 * length - 2].span.end;
            }
            rewritten.tables.extend((is_table || (is_called && length == 2)).then_some(old));
        }
        expects_table = step(&mut levels, piece, expects_table);
        index = end;
    }
    rewritten.sql += &sql[copied..];
    rewritten
}

/// Says whether a table comes next.
fn step(levels: &mut Vec<Level>, Piece { token, .. }: &Piece<'_>, expected_table: bool) -> bool {
    if token.is("(") {
        levels.push(Level { is_query: expected_table, lists_tables: expected_table });
        return expected_table;
    } else if token.is(")") && levels.len() > 1 {
        levels.pop();
    }
    let Some(level) = levels.last_mut() else { return false };
    if token.is_any(&["SELECT", "DELETE"]) {
        *level = Level { is_query: true, lists_tables: false };
    } else if token.is_any(&["WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "UNION", "WINDOW", "SET", "VALUES", ";"]) {
        level.lists_tables = false;
    } else if token.is("UPDATE") || (level.is_query && token.is("FROM")) {
        level.lists_tables = true;
        return true;
    }
    token.is_any(&["JOIN", "STRAIGHT_JOIN", "INTO"]) || (level.lists_tables && token.is(","))
}

/// The names that the text starts with, joined by dots.
fn dotted(pieces: &[Piece<'_>]) -> Vec<String> {
    let is_joined = |index: &usize| *index == 0 || pieces[index - 1].token.is(".");
    (0..pieces.len()).step_by(2).take_while(is_joined).map_while(|index| pieces[index].name()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_are_renamed_wherever_they_stand_and_nothing_else_is() {
        let rename = |name: &TableName| match (name.database.as_str(), name.table.as_str()) {
            ("d", "t") => TableName::new("side", "u"),
            ("d", table) => TableName::new("side", table),
            _ => name.clone(),
        };
        let sql = "select d.t.a, t.b, t.*, 'd.t', d.f(t), extract(day from t) from (d.t join v x on x.t = 1), e.t";
        let Rewritten { sql, tables } = rewrite_names(sql, ["d", "side"], &rename);
        assert_eq!(
            sql,
            "select `side`.`u`.a, `u`.b, `u`.*, 'd.t', `side`.`f`(t), extract(day from t) \
             from (`side`.`u` join v x on x.t = 1), e.t"
        );
        assert_eq!(Vec::from_iter(tables.iter().map(ToString::to_string)), ["d.f", "d.t", "d.v", "e.t"]);
    }
}

//! Reading and rewriting the text of a `CREATE TRIGGER`.

use super::expression::pieces;
use super::{quote_identifier, rewrite_names};
use crate::{TableName, Trigger};

impl Trigger {
    /// `INSERT`, `UPDATE` or `DELETE`.
    pub fn event(&self) -> String {
        self.moment().rsplit(' ').next().unwrap_or_default().into()
    }

    /// Such as `AFTER UPDATE`.
    pub fn moment(&self) -> String {
        self.words_from(&["BEFORE", "AFTER"])
            .iter()
            .take(2)
            .map(|word| word.to_uppercase())
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// What it runs, without the comments and line breaks that a client may have dropped.
    pub fn bare_body(&self) -> String {
        self.words_from(&["EACH"]).get(2..).unwrap_or_default().join(" ")
    }

    fn words_from(&self, first: &[&str]) -> Vec<&str> {
        let rest = pieces(&self.sql).into_iter().skip_while(|piece| !piece.token.is_any(first));
        rest.map(|piece| &self.sql[piece.span]).collect()
    }

    /// The same under another name, on a table that has moved from one database to another.
    pub fn moved(&self, name: &str, databases: [&str; 2], rename: &dyn Fn(&TableName) -> TableName) -> Self {
        let pieces = pieces(&self.sql);
        let end_of = |word| pieces.iter().find(|piece| piece.token.is(word)).map_or(0, |piece| piece.span.end);
        let timing = pieces.iter().find(|piece| piece.token.is_any(&["BEFORE", "AFTER"])).map_or(0, |it| it.span.start);
        let (heading, body) = self.sql.split_at(end_of("ROW").max(timing));
        let (opening, body) = (&self.sql[..end_of("TRIGGER")], rewrite_names(body, databases, rename).sql);
        let sql = format!("{opening} {} {}{body}", quote_identifier(name), &heading[timing..]);
        Self { name: name.into(), sql, sql_mode: self.sql_mode.clone() }
    }
}

/// Replaces the table's name in `CREATE TRIGGER … ON name FOR EACH ROW`.
pub(super) fn retarget(sql: &mut String, table: &str) {
    let pieces = pieces(sql);
    let after_on = pieces.iter().skip_while(|piece| !piece.token.is("ON")).skip(1);
    let name = after_on.take_while(|piece| !piece.token.is("FOR")).map(|piece| piece.span.clone());
    if let Some(span) = name.reduce(|first, last| first.start..last.end) {
        sql.replace_range(span, &quote_identifier(table));
    }
}

//! A definition under another table's name.

use super::expression::pieces;
use super::quote_identifier;
use crate::{Check, Flavor, TableDef, TableName, Trigger};

pub(super) const FOREIGN_KEY_INFIX: &str = "_ibfk_";
pub(super) const CHECK_INFIX: &str = "_chk_";

impl TableDef {
    /// What `CREATE TABLE … LIKE` makes of this table.
    pub fn like(&self) -> TableDef {
        let mut copy = self.clone();
        copy.foreign_keys.clear();
        copy.triggers.clear();
        copy.checks_are_copies = !copy.checks.is_empty();
        copy.options.retain(|name, _| name != "AUTO_INCREMENT" && !name.ends_with(" DIRECTORY"));
        copy.columns.iter_mut().for_each(|column| column.fill = None);
        copy
    }

    /// This table after it is renamed. Generated constraint names, references to itself and triggers follow it.
    pub fn renamed(&self, from: &TableName, to: &TableName) -> TableDef {
        let follow = |name: &mut String, infix: &str| {
            if let Some(suffix) = name.strip_prefix(&from.table).filter(|suffix| suffix.starts_with(infix)) {
                *name = format!("{}{suffix}", to.table);
            }
        };
        let mut renamed = self.clone();
        for foreign_key in &mut renamed.foreign_keys {
            follow(&mut foreign_key.name, FOREIGN_KEY_INFIX);
            if foreign_key.parent == *from {
                foreign_key.parent = to.clone();
            }
        }
        renamed.checks.iter_mut().for_each(|check| follow(&mut check.name, CHECK_INFIX));
        renamed.triggers.iter_mut().for_each(|trigger| retarget(&mut trigger.sql, &to.table));
        renamed
    }

    /// The checks in the order and under the names that the server has for them.
    pub fn named_checks(&self, table: &TableName, flavor: Flavor) -> Vec<Check> {
        let mut checks = self.checks.clone();
        if flavor == Flavor::MySql {
            checks.sort_by_key(|check| check.name.to_lowercase());
            for (check, number) in checks.iter_mut().zip(1..).filter(|_| self.checks_are_copies) {
                check.name = format!("{}{CHECK_INFIX}{number}", table.table);
            }
        }
        checks
    }
}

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
        let (opening, body) = (&self.sql[..end_of("TRIGGER")], super::rewrite_names(body, databases, rename).sql);
        let sql = format!("{opening} {} {}{body}", quote_identifier(name), &heading[timing..]);
        Self { name: name.into(), sql, sql_mode: self.sql_mode.clone() }
    }
}

/// Replaces the table's name in `CREATE TRIGGER … ON name FOR EACH ROW`.
fn retarget(sql: &mut String, table: &str) {
    let pieces = pieces(sql);
    let after_on = pieces.iter().skip_while(|piece| !piece.token.is("ON")).skip(1);
    let name = after_on.take_while(|piece| !piece.token.is("FOR")).map(|piece| piece.span.clone());
    if let Some(span) = name.reduce(|first, last| first.start..last.end) {
        sql.replace_range(span, &quote_identifier(table));
    }
}

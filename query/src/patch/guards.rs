//! Statements that note a fault where the server's tables are not as the archive knows them.

use itertools::Itertools;

use super::sql::fail_if;
use super::{Action, Patch, TablePatch};
use crate::statements::{describing, quoted, triggers_of};

impl TablePatch {
    /// Row events go by position, and a row that is lifted must lose no column.
    pub(super) fn guard_columns(&self) -> String {
        let columns = &self.layout.def.columns;
        let known =
            columns.iter().zip(1..).map(|(column, place)| format!("({place}, {})", quoted(&column.name))).join(", ");
        let differs =
            format!("COUNT(*) <> {0} OR SUM((ordinal_position, column_name) IN ({known})) <> {0}", columns.len());
        let message = format!("{} is missing or has other columns than the archive knows", self.layout.name);
        format!(
            "{} FROM information_schema.columns WHERE {}",
            fail_if(&differs, &message),
            describing(&self.layout.name)
        )
    }

    pub(super) fn guard_triggers(&self) -> String {
        let message = format!("triggers would fire on {}; see --triggers", self.layout.name);
        let (from, events) = (triggers_of(&self.layout.name), self.events().into_iter().map(quoted).join(", "));
        format!("{} {from} AND event_manipulation IN ({events})", fail_if("COUNT(*) > 0", &message))
    }

    /// Whoever lets an update's triggers fire does not mean those of a delete and an insert.
    pub(super) fn guard_lifts(&self) -> String {
        let name = &self.layout.name;
        let message =
            format!("unique values of {name} change places, which would fire its triggers; try --triggers skip");
        let fires = format!("EXISTS (SELECT 1 {} AND event_manipulation <> 'UPDATE')", triggers_of(name));
        format!(
            "{} FROM {} WHERE rowback_is_lifted",
            fail_if(&format!("COUNT(*) > 0 AND {fires}"), &message),
            self.staging("was")
        )
    }

    /// The names of the columns that lose values by these actions, or get them, as a list in SQL.
    fn columns_set_by(&self, whole: Action) -> String {
        let shapes = self.shapes.iter().map(|(shape, _)| shape);
        let sets = shapes.flat_map(|shape| {
            let is_set = move |it: &&usize| {
                shape.action == whole || (shape.action.keyword() == "UPDATE" && !self.layout.is_in_key(**it))
            };
            shape.columns.iter().filter(is_set)
        });
        sets.unique().map(|position| quoted(&self.column(*position).name)).pad_using(1, |_| "''".into()).join(", ")
    }
}

impl Patch {
    /// A statement has deleted children, or set them to NULL. Those in a table that the archive lacks cannot come back.
    pub(super) fn guard_cascades(&self, table: &TablePatch) -> Option<String> {
        let name = &table.layout.name;
        let (lacking, held): (Vec<_>, Vec<_>) =
            self.relatives.keys_to(name).partition(|(child, _)| self.left_out.contains(child));
        let referenced = lacking.iter().flat_map(|(_, key)| key.referenced(&table.layout.def)).collect_vec();
        let is_referenced = |at: &usize| !table.layout.is_in_key(*at) && referenced.contains(&table.column(*at).id);
        let rules = table.shapes.iter().filter_map(|(shape, _)| match shape.action {
            Action::Insert => Some("delete_rule IN ('CASCADE', 'SET NULL')"),
            Action::Update if shape.columns.iter().any(is_referenced) => Some("update_rule = 'SET NULL'"),
            _ => None,
        });
        let rules = Some(rules.unique().join(" OR ")).filter(|rules| !rules.is_empty())?;
        let known = held.iter().map(|(child, _)| format!("({}, {})", quoted(&child.database), quoted(&child.table)));
        let message = format!(
            "changes to {name} cascade to a table that the archive lacks; --no-foreign-key-checks undoes the rest"
        );
        Some(format!(
            "{} FROM information_schema.referential_constraints WHERE unique_constraint_schema = {} \
             AND referenced_table_name = {} AND ({rules}) \
             AND (constraint_schema, table_name) NOT IN ({})",
            fail_if("COUNT(*) > 0", &message),
            quoted(&name.database),
            quoted(&name.table),
            known.pad_using(1, |_| "('', '')".into()).join(", "),
        ))
    }

    /// Rows are written with the server's own checks off, so a key that the archive does not know would be broken.
    pub(super) fn guard_foreign_keys(&self, table: &TablePatch) -> String {
        let name = &table.layout.name;
        let keys = self.relatives.keys_of(name).map(|key| (name, key)).chain(self.relatives.keys_to(name));
        let known = keys.map(|(child, key)| {
            [&child.database, &child.table, &key.parent.database, &key.parent.table].map(|part| quoted(part)).join(", ")
        });
        let known = known.pad_using(1, |_| "'', '', '', ''".into()).map(|names| format!("({names})")).join(", ");
        let message =
            format!("{name} has a foreign key that the archive does not know; follow, or --no-foreign-key-checks");
        format!(
            "{} FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL \
             AND ({} AND column_name IN ({}) OR referenced_table_schema = {} AND referenced_table_name = {} \
             AND referenced_column_name IN ({})) \
             AND (table_schema, table_name, referenced_table_schema, referenced_table_name) NOT IN ({known})",
            fail_if("COUNT(*) > 0", &message),
            describing(name),
            table.columns_set_by(Action::Insert),
            quoted(&name.database),
            quoted(&name.table),
            table.columns_set_by(Action::Delete),
        )
    }
}

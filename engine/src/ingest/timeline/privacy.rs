//! Which SQL text may be stored: none that could show a password, or what the source excludes.

use std::collections::HashSet;

use rowback_formats::ddl::{self, Context, CreateBody, Statement, quote_identifier};
use rowback_formats::{ObjectChange, TableName};

use super::Timeline;
use crate::Stamp;
use crate::catalog::Cause;
use crate::filter::is_system_schema;

impl Timeline {
    /// Whether the text of any statement that changes `table` could show something that is kept out, or a password.
    pub(in crate::ingest) fn is_private(&self, table: &TableName, stamp: Stamp) -> bool {
        let exclusions = &self.draft.source.exclusions;
        let has_excluded_column = || self.has_excluded_column(table, stamp).unwrap_or(exclusions.may_concern(table));
        is_system_schema(&table.database)
            || !exclusions.is_empty() && (exclusions.has_table(table) || has_excluded_column())
    }

    /// Through a trigger, a subquery, a view or a function, a statement that changes another table can quote such
    /// values too.
    pub(in crate::ingest) fn names_what_is_kept_out(&self, sql: &[u8], database: &str, stamp: Stamp) -> bool {
        let exclusions = &self.draft.source.exclusions;
        if exclusions.is_empty() {
            return false;
        }
        let (mut pending, mut seen) = (vec![(String::from_utf8_lossy(sql).into_owned(), database)], HashSet::new());
        while let Some((text, database)) = pending.pop() {
            let is_separator = |character: char| !character.is_alphanumeric() && !"_$".contains(character);
            let words: HashSet<_> = text.split(is_separator).collect();
            let is_telling = |word: &&str| {
                exclusions.are_hinted_at_by(word)
                    || self.has_excluded_column(&TableName::new(database, *word), stamp) == Some(true)
            };
            if words.iter().any(is_telling) {
                return true;
            }
            for (number, change) in self.draft.objects.iter().flat_map(|record| &record.changes).enumerate() {
                if let ObjectChange::Create { object, .. } = change
                    && words.contains(object.name.table.as_str())
                    && seen.insert(number)
                {
                    pending.push((object.statements().join(" "), &object.name.database));
                }
            }
        }
        false
    }

    /// Text with the same effect, for a statement that is kept like DDL but may quote excluded values: one that fills
    /// a new table from a query, or one that is not understood.
    pub(in crate::ingest) fn stand_in_for(&self, sql: &[u8], context: &Context, stamp: Stamp) -> Option<Vec<u8>> {
        let source = Some(&self.draft.source).filter(|source| !source.exclusions.is_empty())?;
        let (heading, name) = match ddl::parse(sql, &source.complete(context)) {
            Statement::CreateTable { name, if_not_exists, body: CreateBody::Unsupported(_), .. } => {
                (if if_not_exists { "TABLE IF NOT EXISTS" } else { "TABLE" }, name)
            }
            Statement::CreateTemporaryTable(name) => ("TEMPORARY TABLE", name),
            Statement::Unrecognized => return Some(b"?".into()),
            _ => return None,
        };
        let (database, table) = (quote_identifier(&name.database), quote_identifier(&name.table));
        let text = format!("CREATE {heading} {database}.{table} SELECT ?");
        let text = context.client_collation.charset().encode(&text).map_or(b"?".into(), Vec::from);
        self.names_what_is_kept_out(sql, &name.database, stamp).then_some(text)
    }

    /// Account statements change the server's own tables with no rows in the log, and their text is not kept.
    pub(in crate::ingest) fn halt_account_tables(&mut self, stamp: Stamp) {
        for era in self.all_receivers() {
            if is_system_schema(&self.draft[era].last_shape().name.database) {
                self.halt(era, stamp, Cause::Event("a statement about accounts may have changed it".into()));
            }
        }
    }

    /// `None` where the table's definition is not known.
    fn has_excluded_column(&self, table: &TableName, stamp: Stamp) -> Option<bool> {
        self.definition(table, stamp).map(|def| def.columns.iter().any(|column| column.excluded))
    }
}

//! The foreign keys that act on their tables, seen from their parents, and which of them can be followed row by row.

use std::collections::HashMap;
use std::sync::Arc;

use rowback_formats::binlog::ColumnMask;
use rowback_formats::{Column, ColumnType, Flavor, ForeignKey, Guess, IndexPart, ReferenceAction, TableDef, TableName};

use super::Timeline;
use crate::Stamp;
use crate::catalog::{Base, Era, EraId, SourceRecord};
use crate::ingest::resolve::{Matcher, Spacing};
use crate::key::is_float;

/// What has been asked for in one generation of the timeline.
#[derive(Default)]
pub(super) struct Links {
    generation: u64,
    by_parent: HashMap<TableName, Arc<[Link]>, foldhash::fast::RandomState>,
    unknown_parents: Option<Arc<[TableName]>>,
}

pub(in crate::ingest) struct Link {
    pub child: EraId,
    pub name: TableName,
    pub on_delete: ReferenceAction,
    pub on_update: ReferenceAction,
    /// The child's columns, by position.
    pub columns: ColumnMask,
    /// The parent's columns by position, if an update's changed columns tell whether the key acts.
    pub referenced: Option<Vec<usize>>,
    /// Whether the parent logs a delete as an update, as a system-versioned table does.
    pub hides_deletes: bool,
    /// `None` if the child rows of a parent row cannot be found exactly.
    pub trail: Option<Trail>,
}

/// How to get from a parent row to its children.
pub(in crate::ingest) struct Trail {
    pub referenced: Vec<usize>,
    pub matcher: Matcher,
    pub spacing: Spacing,
}

impl Timeline {
    pub(in crate::ingest) fn links_from(&mut self, parent: &TableName, stamp: Stamp) -> Arc<[Link]> {
        if let Some(links) = self.current_links().by_parent.get(parent) {
            return links.clone();
        }
        let links: Arc<[Link]> = self.find_links(parent, stamp).into();
        self.links.by_parent.insert(parent.clone(), links.clone());
        links
    }

    pub(super) fn unknown_parents(&mut self, stamp: Stamp) -> Arc<[TableName]> {
        let found = self.current_links().unknown_parents.take();
        let found = found.unwrap_or_else(|| self.find_unknown_parents(stamp).into());
        self.links.unknown_parents.insert(found).clone()
    }

    fn current_links(&mut self) -> &mut Links {
        if self.links.generation != self.generation {
            self.links = Links { generation: self.generation, ..Links::default() };
        }
        &mut self.links
    }

    fn find_links(&self, parent_name: &TableName, stamp: Stamp) -> Vec<Link> {
        let (parent, mut links) = (self.definition(parent_name, stamp), Vec::new());
        // Under `foreign_key_checks = 0`, a table that cannot be a parent can take a parent's name.
        if parent.is_some_and(|parent| !parent.takes_foreign_keys() || parent.partitioning.is_some()) {
            return links;
        }
        for (child, name, def) in self.referrers(parent_name, stamp) {
            let keys = def.foreign_keys.iter().enumerate();
            for (index, key) in keys.filter(|(_, key)| key.parent == *parent_name && key.acts()) {
                let referenced = parent.and_then(|parent| parent_positions(key, parent));
                // A parent's row that the resolver completes has only what the archive knows of it.
                let is_blind =
                    |era: EraId| key.parent_columns.iter().any(|name| lacks_named(&self.draft[era], name, stamp));
                let trail = parent
                    .zip(referenced.clone())
                    .filter(|_| !self.receivers(parent_name).any(is_blind))
                    .and_then(|(parent, referenced)| {
                        trail((&self.draft[child], def, index), (parent, referenced), &self.draft.source)
                    });
                let columns = key.columns.iter().filter_map(|id| def.position(*id)).collect();
                let (name, on_delete, on_update) = (name.clone(), key.on_delete, key.on_update);
                let hides_deletes = parent.is_some_and(|parent| parent.versioned);
                links.push(Link { child, name, on_delete, on_update, columns, referenced, hides_deletes, trail });
            }
        }
        links
    }
}

fn trail(
    (child, def, index): (&Era, &TableDef, usize),
    (parent, referenced): (&TableDef, Vec<usize>),
    source: &SourceRecord,
) -> Option<Trail> {
    let flavor = source.flavor;
    let matcher = Matcher::new(def, index, flavor)?;
    let pairs =
        || referenced.iter().zip(&matcher.columns).map(|(from, to)| (&parent.columns[*from], &def.columns[*to]));
    if pairs().any(|(from, to)| from.excluded || lacks(child, to) || is_guessed((child, to), from, source)) {
        return None;
    }
    // Under `foreign_key_checks = 0`, MariaDB lets go of a key's index, and then does not act on the key.
    let leads_an_index = |def: &TableDef, column: &Column| {
        def.indexes.iter().any(|index| index.parts.first().and_then(IndexPart::column) == Some(column.id))
    };
    pairs().next().filter(|(from, to)| leads_an_index(parent, from) && leads_an_index(def, to))?;
    let spacing = Spacing::new((parent, &referenced), (def, &matcher.columns), flavor);
    Some(Trail { referenced, matcher, spacing })
}

/// Whether it is not known which of a child's values the server holds equal to a parent's.
fn is_guessed((child, column): (&Era, &Column), parent: &Column, source: &SourceRecord) -> bool {
    // The two have one collation.
    let is_parents = parent.guess == Guess::Nothing && parent.data_type.collation() == column.data_type.collation();
    // MySQL 8 would have shown the collation with the first row.
    let has_no_rows = source.flavor == Flavor::MySql
        && source.server_version >= 80001
        && child.base == Base::Empty
        && column.fill.is_none();
    column.guess != Guess::Nothing && matches!(column.data_type, ColumnType::Text { .. }) && !is_parents && !has_no_rows
}

/// Whether the era does not have the very values that the server matches.
fn lacks(era: &Era, column: &Column) -> bool {
    era.unknown_columns.contains(&column.id) || (is_float(column) && era.inexact_columns.contains(&column.id))
}

fn lacks_named(era: &Era, name: &str, stamp: Stamp) -> bool {
    era.shape_at(stamp).def.as_ref().and_then(|def| def.column_named(name)).is_some_and(|column| lacks(era, column))
}

fn parent_positions(key: &ForeignKey, parent: &TableDef) -> Option<Vec<usize>> {
    key.parent_columns.iter().map(|name| parent.position(parent.column_named(name)?.id)).collect()
}

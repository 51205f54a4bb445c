//! The foreign keys that act on their tables, seen from their parents, and which of them can be followed row by row.

use std::collections::HashMap;
use std::rc::Rc;

use rowback_formats::binlog::ColumnMask;
use rowback_formats::{Column, ColumnType, ForeignKey, IndexPart, ReferenceAction, Sizing, TableDef, TableName};

use super::resolve::Matcher;
use super::timeline::Timeline;
use crate::Stamp;
use crate::catalog::{Era, EraId};
use crate::key::is_float;

/// Every link at one stamp. It holds until the next DDL or base.
#[derive(Default)]
pub(super) struct Links {
    by_parent: HashMap<TableName, Vec<Link>, foldhash::fast::RandomState>,
    /// The parents whose own foreign keys are not known, and which any other table could therefore reach.
    pub unknown_parents: Vec<TableName>,
}

pub(super) struct Link {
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
pub(super) struct Trail {
    pub referenced: Vec<usize>,
    pub matcher: Matcher,
    /// Whether a parent's value can be put in the child as it is.
    pub copies_as_is: bool,
}

impl Links {
    pub(super) fn is_empty(&self) -> bool {
        self.by_parent.is_empty()
    }

    pub(super) fn from(&self, parent: &TableName) -> &[Link] {
        self.by_parent.get(parent).map_or(&[], Vec::as_slice)
    }
}

impl Timeline<'_> {
    pub(super) fn links(&mut self, stamp: Stamp) -> Rc<Links> {
        if self.links.0 != self.generation {
            self.links = (self.generation, Rc::new(self.find_links(stamp)));
        }
        self.links.1.clone()
    }

    fn find_links(&self, stamp: Stamp) -> Links {
        let mut links = Links::default();
        for (child, name, def) in self.referrers(stamp) {
            for (index, key) in def.foreign_keys.iter().enumerate().filter(|(_, key)| key.acts()) {
                let parent = self.definition(&key.parent, stamp);
                // Under `foreign_key_checks = 0`, a table that cannot be a parent can take a parent's name.
                if parent.is_some_and(|parent| !parent.takes_foreign_keys() || parent.partitioning.is_some()) {
                    continue;
                }
                let referenced = parent.and_then(|parent| parent_positions(key, parent));
                let trail = parent
                    .zip(referenced.clone())
                    .and_then(|(parent, referenced)| trail((&self.draft[child], def, index), parent, referenced));
                let mut columns = ColumnMask::default();
                let own = def.columns.iter().enumerate().filter(|(_, column)| key.columns.contains(&column.id));
                own.for_each(|(position, _)| columns.insert(position));
                let (on_delete, on_update, hides_deletes) =
                    (key.on_delete, key.on_update, parent.is_some_and(|parent| parent.versioned));
                let siblings = links.by_parent.entry(key.parent.clone()).or_default();
                if siblings.is_empty() && parent.is_none() && !self.is_gone(&key.parent, stamp) {
                    links.unknown_parents.push(key.parent.clone());
                }
                // A parent's row that the resolver completes has only what the archive knows of it.
                let is_blind =
                    |era: EraId| key.parent_columns.iter().any(|name| lacks_named(&self.draft[era], name, stamp));
                let trail = trail.filter(|_| !self.receivers(&key.parent).any(is_blind));

                siblings.push(Link {
                    child,
                    name: name.clone(),
                    on_delete,
                    on_update,
                    columns,
                    referenced,
                    hides_deletes,
                    trail,
                });
            }
        }
        links
    }

    fn is_gone(&self, name: &TableName, stamp: Stamp) -> bool {
        self.visible(name, stamp).next().is_none() && self.is_surely_absent(name, stamp)
    }
}

fn trail((child, def, index): (&Era, &TableDef, usize), parent: &TableDef, referenced: Vec<usize>) -> Option<Trail> {
    let matcher = Matcher::new(def, index)?;
    let pairs =
        || referenced.iter().zip(&matcher.columns).map(|(from, to)| (&parent.columns[*from], &def.columns[*to]));
    if pairs().any(|(from, to)| from.excluded || lacks(child, to)) {
        return None;
    }
    // Under `foreign_key_checks = 0`, MariaDB lets go of a key's index, and then does not act on the key.
    let leads_an_index = |def: &TableDef, column: &Column| {
        def.indexes.iter().any(|index| index.parts.first().and_then(IndexPart::column) == Some(column.id))
    };
    pairs().next().filter(|(from, to)| leads_an_index(parent, from) && leads_an_index(def, to))?;
    let copies_as_is = pairs().all(|(from, to)| copies_as_is(&from.data_type, &to.data_type));
    Some(Trail { referenced, matcher, copies_as_is })
}

/// Whether the era does not have the very values that the server matches.
fn lacks(era: &Era, column: &Column) -> bool {
    era.unknown_columns.contains(&column.id) || (is_float(column) && era.inexact_columns.contains(&column.id))
}

fn lacks_named(era: &Era, name: &str, stamp: Stamp) -> bool {
    era.shape_at(stamp).def.as_ref().and_then(|def| def.column_named(name)).is_some_and(|column| lacks(era, column))
}

/// Between fixed and varying strings InnoDB copies the padding too, and it takes an ENUM's number for any integer.
fn copies_as_is(parent: &ColumnType, child: &ColumnType) -> bool {
    match (parent, child) {
        (ColumnType::Text { sizing: from, .. }, ColumnType::Text { sizing: to, .. })
        | (ColumnType::Binary { sizing: from }, ColumnType::Binary { sizing: to }) => {
            from == to || matches!((from, to), (Sizing::Varying(_), Sizing::Varying(_)))
        }
        _ => parent.arrow_type() == child.arrow_type(),
    }
}

fn parent_positions(key: &ForeignKey, parent: &TableDef) -> Option<Vec<usize>> {
    key.parent_columns.iter().map(|name| parent.position(parent.column_named(name)?.id)).collect()
}

//! The views, routines and events of a SQL export.

use rowback_engine::{Source, Stamp, TableFilter};
use rowback_formats::{ObjectKind, StoredObject};

use super::script::delimited;
use crate::Result;
use crate::statements::object_settings;

/// In an order in which they load, and a note on each that is left out.
#[derive(Debug, Default)]
pub(crate) struct Objects {
    pub(crate) known: Vec<StoredObject>,
    pub(crate) notes: Vec<String>,
}

impl Objects {
    pub(crate) fn at(stamp: Stamp, source: &Source, wanted: &TableFilter) -> Result<Self> {
        let mut objects = Self::default();
        for (kind, name, found) in source.objects(stamp)? {
            match found {
                _ if !wanted.takes_object(kind, &name) => {}
                Ok(object) => objects.known.push(object.disabled()),
                Err(rowback_engine::Error::Unknown(why)) => {
                    objects.notes.push(format!("the {kind} {name} is left out: {}", why.cause));
                }
                Err(error) => return Err(error.into()),
            }
        }
        if objects.known.iter().any(|object| object.kind == ObjectKind::Event) {
            objects.notes.push("events are created disabled; ALTER EVENT … ENABLE starts one".into());
        }
        let (views, others) = objects.known.into_iter().partition(|object| object.kind == ObjectKind::View);
        objects.known = [others, in_order_of_use(views)].concat();
        Ok(objects)
    }

    /// It leaves the session's `sql_mode` and zone changed.
    pub(crate) fn sql(&self) -> String {
        let mut sql = String::new();
        for object in &self.known {
            let [before, after] = object_settings(object).map(|all| all.into_iter().map(|it| it + ";\n"));
            sql.push('\n');
            sql.extend(before.chain(object.statements().iter().map(|statement| delimited(statement))).chain(after));
        }
        sql
    }
}

/// Each view after those that it names. A name may be only a column's, so where that makes a circle, any goes first.
fn in_order_of_use(mut views: Vec<StoredObject>) -> Vec<StoredObject> {
    let mut ordered = Vec::new();
    while !views.is_empty() {
        let waits = |view: &StoredObject| {
            let names = view.names_used();
            views.iter().any(|other| other.name != view.name && names.contains(&other.name.table.to_lowercase()))
        };
        let mut is_ready: Vec<_> = views.iter().map(|view| !waits(view)).collect();
        is_ready[0] |= !is_ready.contains(&true);
        let mut is_ready = is_ready.into_iter();
        ordered.extend(views.extract_if(.., |_| is_ready.next().unwrap_or(true)));
    }
    ordered
}

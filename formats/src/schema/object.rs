//! Views, routines and events, which are kept as the text that defines them.

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{TableName, is_default};
use crate::ddl::quote_identifier;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ObjectKind {
    Function,
    Procedure,
    /// MariaDB's.
    Package,
    PackageBody,
    View,
    Event,
}

/// One definition, in pieces of UTF-8 text as they were written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredObject {
    pub kind: ObjectKind,
    pub name: TableName,
    /// From `CREATE` to the name, both left out: ``DEFINER=`app`@`%` PROCEDURE``.
    pub(crate) heading: String,
    /// What follows the name; for an event, what follows `DO`.
    pub(crate) body: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) event: EventClauses,
    /// The characteristics that each `ALTER` gave a routine since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) amendments: Vec<String>,
    /// The database in which the body's unqualified names are looked up.
    pub default_database: String,
    /// The names of the modes under which the body is read and run.
    pub sql_mode: String,
    /// The zone of an event's schedule.
    #[serde(default, skip_serializing_if = "is_default")]
    pub time_zone: Option<String>,
    /// What the present was to that schedule, in seconds since the epoch. A schedule that a server shows needs none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scheduled_seconds: Option<i64>,
}

/// Each is empty, or a whole clause.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct EventClauses {
    pub(crate) schedule: String,
    pub(crate) completion: String,
    pub(crate) status: String,
    pub(crate) comment: String,
}

/// What a statement does to the stored objects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ObjectChange {
    /// Also `ALTER VIEW`, which says everything again.
    Create {
        object: Box<StoredObject>,
        if_not_exists: bool,
    },
    /// `ALTER` of a routine or an event. `clauses` has its name, and the pieces that change.
    Amend {
        clauses: Box<StoredObject>,
    },
    Rename {
        kind: ObjectKind,
        from: TableName,
        to: TableName,
    },
    Drop {
        kind: ObjectKind,
        name: TableName,
    },
    /// Drops all of a database's objects of one kind.
    Clear {
        kind: ObjectKind,
        database: String,
    },
}

impl ObjectKind {
    pub const ALL: [Self; 6] =
        [Self::Function, Self::Procedure, Self::Package, Self::PackageBody, Self::View, Self::Event];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::Function => "FUNCTION",
            Self::Procedure => "PROCEDURE",
            Self::Package => "PACKAGE",
            Self::PackageBody => "PACKAGE BODY",
            Self::View => "VIEW",
            Self::Event => "EVENT",
        }
    }
}

impl fmt::Display for ObjectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.keyword().to_lowercase())
    }
}

impl StoredObject {
    /// One that a server lists, and whose definition it does not show.
    pub fn withheld(kind: ObjectKind, name: TableName) -> Self {
        Self {
            kind,
            default_database: name.database.clone(),
            name,
            heading: String::new(),
            body: String::new(),
            event: EventClauses::default(),
            amendments: Vec::new(),
            sql_mode: String::new(),
            time_zone: None,
            scheduled_seconds: None,
        }
    }

    /// Whether only its kind and its name are known.
    pub fn is_withheld(&self) -> bool {
        self.heading.is_empty()
    }

    /// The `CREATE` statement, and any `ALTER` of a routine since, to be run in its `default_database`.
    pub fn statements(&self) -> Vec<String> {
        let own = quote_identifier(&self.name.table);
        let name = match self.name.database == self.default_database {
            true => own,
            false => format!("{}.{own}", quote_identifier(&self.name.database)),
        };
        let EventClauses { schedule, completion, status, comment } = &self.event;
        let clauses = [schedule, completion, status, comment].into_iter().filter(|clause| !clause.is_empty());
        let clauses: String = clauses.flat_map(|clause| [" ", clause]).collect();
        let joint = match self.kind {
            ObjectKind::Event => " DO ",
            ObjectKind::Function | ObjectKind::Procedure if self.body.starts_with('(') => "",
            _ => " ",
        };
        let create = format!("CREATE {} {name}{clauses}{joint}{}", self.heading, self.body);
        let alter = |amendment: &String| format!("ALTER {} {name} {amendment}", self.kind.keyword());
        std::iter::once(create).chain(self.amendments.iter().map(alter)).collect()
    }

    /// What follows the name; for an event, what follows `DO`.
    pub fn body(&self) -> &str {
        &self.body
    }

    /// Whether it is a view with `ALGORITHM=TEMPTABLE`.
    pub fn is_temporary_table_view(&self) -> bool {
        self.heading.to_uppercase().replace(' ', "").contains("ALGORITHM=TEMPTABLE")
    }

    /// The same, but an event that never runs. It is kept past its time, which would otherwise drop it at once.
    pub fn disabled(mut self) -> Self {
        if self.kind == ObjectKind::Event {
            self.event.status = "DISABLE".into();
            self.event.completion = "ON COMPLETION PRESERVE".into();
        }
        self
    }

    pub fn renamed(self, name: &TableName) -> Self {
        let default_database =
            if self.kind == ObjectKind::View { self.default_database } else { name.database.clone() };
        Self { name: name.clone(), default_database, ..self }
    }

    /// The same under other names, and the tables that it named.
    pub fn moved(&self, rename: &dyn Fn(&TableName) -> TableName) -> (Self, Vec<TableName>) {
        let default_database = rename(&TableName::new(&self.default_database, "")).database;
        let body = crate::ddl::rewrite_names(&self.body, [&self.default_database, &default_database], rename);
        (Self { name: rename(&self.name), body: body.sql, default_database, ..self.clone() }, body.tables)
    }

    /// In lower case, every name in the body that may be a table's or a view's.
    pub fn names_used(&self) -> HashSet<String> {
        crate::ddl::names_in(&self.body).iter().map(|name| name.to_lowercase()).collect()
    }

    /// Takes in the `clauses` of an [`ObjectChange::Amend`].
    pub fn amend(&mut self, clauses: &Self) {
        if self.kind != ObjectKind::Event {
            self.amendments.extend(Some(clauses.body.clone()).filter(|body| !body.is_empty()));
            return;
        }
        if !clauses.event.schedule.is_empty() {
            self.time_zone.clone_from(&clauses.time_zone);
            self.scheduled_seconds = clauses.scheduled_seconds;
        }
        if !clauses.body.is_empty() {
            self.sql_mode.clone_from(&clauses.sql_mode);
        }
        if clauses.heading != self.kind.keyword() {
            self.heading.clone_from(&clauses.heading);
        }
        let pieces = [
            (&mut self.body, &clauses.body),
            (&mut self.event.schedule, &clauses.event.schedule),
            (&mut self.event.completion, &clauses.event.completion),
            (&mut self.event.status, &clauses.event.status),
            (&mut self.event.comment, &clauses.event.comment),
        ];
        pieces.into_iter().filter(|(_, new)| !new.is_empty()).for_each(|(old, new)| old.clone_from(new));
    }
}

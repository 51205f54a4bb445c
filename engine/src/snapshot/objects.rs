//! A live server's views, routines and events.

use mysql_async::Row;
use rowback_formats::ddl::{self, Context, Statement, sql_mode};
use rowback_formats::{ObjectChange, ObjectKind, TableName};

use super::session::Session;
use super::survey::{Server, has_global_grant, quoted, text_at};
use crate::Result;
use crate::ingest::CapturedDatabase;

const LISTINGS: [&str; 3] = [
    "SELECT table_type, table_schema, table_name FROM information_schema.tables WHERE table_type = 'VIEW'",
    "SELECT routine_type, routine_schema, routine_name FROM information_schema.routines",
    "SELECT 'EVENT', event_schema, event_name FROM information_schema.events",
];

/// Those of `databases`, and a note on each kind that this user may not read.
pub(super) fn capture(
    session: &mut Session,
    server: &Server,
    databases: &[CapturedDatabase],
) -> Result<(Vec<ObjectChange>, Vec<String>)> {
    let mut listed: Vec<(String, String, String)> = Vec::new();
    for query in LISTINGS {
        listed.extend(session.query(query)?);
    }
    listed.retain(|(_, name, _)| databases.iter().any(|database| database.name == *name));
    let (mut changes, mut notes) = (Vec::new(), Vec::new());
    for kind in ObjectKind::ALL {
        let names = listed.iter().filter(|(keyword, ..)| keyword == kind.keyword());
        let found: Vec<_> =
            names.map(|(_, database, name)| define(session, server, kind, &TableName::new(database, name))).collect();
        let hidden = found.iter().filter(|found| found.is_none()).count();
        if hidden > 0 {
            notes.push(format!("this user may not read {hidden} of the {kind} definitions, so they are left out"));
        } else if kind != ObjectKind::Event || has_global_grant(session, "EVENT")? {
            let complete = databases.iter().filter(|database| database.complete);
            changes.extend(complete.map(|database| ObjectChange::Clear { kind, database: database.name.clone() }));
        }
        changes.extend(found.into_iter().flatten());
    }
    Ok((changes, notes))
}

/// Without the grant, the server fails for a view and answers NULL for a routine.
fn define(session: &mut Session, server: &Server, kind: ObjectKind, name: &TableName) -> Option<ObjectChange> {
    let row: Row = session.query_one(&format!("SHOW CREATE {} {}", kind.keyword(), quoted(name))).ok()?;
    let text = |index: usize| text_at(&row, index);
    let (modes, time_zone, sql) = match kind {
        ObjectKind::View => (String::new(), None, text(1)?),
        ObjectKind::Event => (text(1)?, text(2), text(3)?),
        _ => (text(1)?, None, text(2)?),
    };
    let bit = |mode: &str, bit: u64| if modes.contains(mode) { bit } else { 0 };
    let context = Context {
        database: Some(name.database.clone()),
        sql_mode: bit("ANSI_QUOTES", sql_mode::ANSI_QUOTES)
            | bit("NO_BACKSLASH_ESCAPES", sql_mode::NO_BACKSLASH_ESCAPES),
        time_zone,
        ..Context::new(server.flavor, server.version)
    };
    let Statement::Objects(mut changes) = ddl::parse(sql.as_bytes(), &context) else { return None };
    if let [ObjectChange::Create { object, .. }] = &mut changes[..] {
        object.sql_mode = modes;
    }
    changes.pop()
}

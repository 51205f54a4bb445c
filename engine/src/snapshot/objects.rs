//! A live server's views, routines and events.

use itertools::Itertools;
use mysql_async::Row;
use rowback_formats::ddl::quote_table;
use rowback_formats::ddl::{self, Context, Statement, quote_identifier, sql_mode};
use rowback_formats::{Charset, ObjectChange, ObjectKind, StoredObject, TableName};

use crate::Result;
use crate::ingest::CapturedDatabase;
use crate::server::{Server, Session, has_global_grant};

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
        let names = names.map(|(_, database, name)| TableName::new(database, name));
        let (found, withheld): (Vec<_>, Vec<_>) =
            names.map(|name| define(session, server, kind, &name).ok_or(name)).partition_result();
        if let count @ 1.. = withheld.len() {
            notes.push(format!("this user may not read {count} of the {kind} definitions, so they are left out"));
        } else if kind != ObjectKind::Event || has_global_grant(session, "EVENT")? {
            let complete = databases.iter().filter(|database| database.complete);
            changes.extend(complete.map(|database| ObjectChange::Clear { kind, database: database.name.clone() }));
        }
        // Their names are kept, so that a restore can say what it lacks. A definition from the log prevails.
        let named =
            |name| ObjectChange::Create { object: StoredObject::withheld(kind, name).into(), if_not_exists: true };
        changes.extend(found.into_iter().chain(withheld.into_iter().map(named)));
    }
    Ok((changes, notes))
}

/// Without the grant, the server fails for a view and answers NULL for a routine.
fn define(session: &mut Session, server: &Server, kind: ObjectKind, name: &TableName) -> Option<ObjectChange> {
    let row: Row = session.query_one(&format!("SHOW CREATE {} {}", kind.keyword(), quote_table(name))).ok()?;
    let text = |index: usize| text_at(&row, index);
    let (modes, time_zone, sql) = match kind {
        ObjectKind::View => (String::new(), None, statement_at(&row, 1)?),
        ObjectKind::Event => (text(1)?, text(2), statement_at(&row, 3)?),
        _ => (text(1)?, None, statement_at(&row, 2)?),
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

/// `None` for NULL.
pub(super) fn text_at(row: &Row, index: usize) -> Option<String> {
    Some(String::from_utf8_lossy(&row.get_opt::<Vec<u8>, _>(index)?.ok()?).into_owned())
}

/// It comes in the character set of the client that defined it, but for a name and a comment that may be in UTF-8.
pub(super) fn statement_at(row: &Row, index: usize) -> Option<String> {
    let bytes = row.get_opt::<Vec<u8>, _>(index)?.ok()?;
    let client = row.get_opt::<String, _>("character_set_client").and_then(|name| Charset::named(&name.ok()?));
    let Some(client) = client.filter(|client| *client != Charset::Utf8mb3) else { return text_at(row, index) };
    let name = quote_identifier(&text_at(row, 0)?);
    let find =
        |text: &[u8], from: usize| bytes[from..].windows(text.len()).position(|it| it == text).map(|at| from + at);
    let name = find(name.as_bytes(), 0).map(|at| at..at + name.len());
    let comment = find(b" COMMENT '", name.as_ref().map_or(0, |name| name.end))
        .and_then(|at| Some(at..[&b"'\n"[..], b"' DO "].into_iter().filter_map(|end| find(end, at)).min()?));
    let decode = |bytes| client.decode(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes));
    let (mut text, mut end) = (String::new(), 0);
    for range in [name, comment].into_iter().flatten() {
        if let Ok(own) = str::from_utf8(&bytes[range.clone()]) {
            text.extend([&*decode(&bytes[end..range.start]), own]);
            end = range.end;
        }
    }
    Some(text + &decode(&bytes[end..]))
}

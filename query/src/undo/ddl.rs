//! Statements that were logged as text, and what reverses them instead of an undo.

use itertools::Itertools;
use rowback_engine::{Logged, Stamp, StatementKind};
use rowback_formats::TableName;
use rowback_formats::ddl::{Statement, quote_table};

use crate::Error;

/// How many of them a refusal lists.
const LISTED: usize = 10;
const QUOTED_CHARS: usize = 100;

pub(super) struct Ddl {
    id: String,
    pub(super) before: Stamp,
    pub(super) stamp: Stamp,
    pub(super) parsed: Option<Statement>,
    sql: String,
    is_dml: bool,
    tables: Vec<TableName>,
}

impl Ddl {
    /// It has a row in the commit log for each of its tables.
    pub(super) fn note(known: &mut Option<Self>, logged: &Logged<'_>) {
        let new = || Self {
            id: logged.id().iter().join(""),
            before: logged.before(),
            stamp: logged.stamp(),
            parsed: logged.parsed(),
            sql: rowback_formats::text::one_line(&logged.sql().unwrap_or_default(), QUOTED_CHARS),
            is_dml: logged.kind() == StatementKind::Statement,
            tables: Vec::new(),
        };
        known.get_or_insert_with(new).tables.extend(logged.table().cloned());
    }

    fn remedies(&self) -> Vec<String> {
        let (id, position) = (shell(&self.id), self.id.rsplit_once('/').unwrap_or_default().0);
        let each = |remedy: &dyn Fn(&TableName) -> String| self.tables.iter().map(remedy).collect();
        let from_bin =
            |name: &TableName| format!("rowback bin restore {} --target URL", shell(&format!("{name}@{position}")));
        let back = |(from, to): (&TableName, &TableName)| format!("{} TO {}", quote_table(to), quote_table(from));
        match &self.parsed {
            Some(Statement::DropDatabase { name }) => {
                vec![format!("rowback restore --before {id} --table {} --target URL", shell(&format!("{name}.*")))]
            }
            Some(Statement::DropTables(_)) => each(&from_bin),
            Some(Statement::Truncate(_)) => each(&|name| from_bin(name) + " --merge"),
            Some(Statement::RenameTables(pairs)) => {
                vec![format!("RENAME TABLE {};", pairs.iter().rev().map(|(from, to)| back((from, to))).join(", "))]
            }
            Some(Statement::CreateTable { name, .. }) => vec![format!("DROP TABLE {};", quote_table(name))],
            _ if self.tables.is_empty() => {
                vec![format!("rowback export --before {id} --format sql --out FILE, which has what there was")]
            }
            _ => each(&|name| {
                let (table, beside) = (shell(&name.to_string()), shell(&format!("{name}={name}_before")));
                format!("rowback restore --before {id} --table {table} --rename {beside} --target URL")
            }),
        }
    }
}

pub(super) fn refusal(all: &[Ddl], statements: u64) -> Error {
    let describe = |ddl: &Ddl| {
        let remedies = ddl.remedies().into_iter().map(|remedy| format!("\n    try:   {remedy}"));
        format!("\n  {}  {}{}", ddl.id, ddl.sql, remedies.format(""))
    };
    let listed = all.iter().take(LISTED).map(describe).join("").replace(|it: char| it.is_control() && it != '\n', " ");
    let rest = if all.len() as u64 == statements {
        ""
    } else {
        "\n  --kind insert --kind update --kind delete picks the other statements"
    };
    match all.iter().any(|ddl| ddl.is_dml) {
        true => Error::Unknown(format!(
            "DML that was logged as text does not tell its rows, and cannot be undone:{listed}{rest}"
        )),
        false => Error::Failed(format!(
            "of DDL, only a DROP COLUMN by itself can be undone, so nothing was changed:{listed}{rest}"
        )),
    }
}

/// As one word for a shell.
fn shell(word: &str) -> String {
    let is_plain = word.chars().all(|it| it.is_ascii_alphanumeric() || "_./:@=-".contains(it));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

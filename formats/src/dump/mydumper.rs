//! What is particular to mydumper's folders: their `metadata` file, and what a file's name says of it.

use super::DumpProblem;
use super::provenance::parse_completion;
use crate::{GtidSet, Position, TableName};

/// A folder's `metadata` file, in the prose of versions up to 0.13 or the INI form of later ones.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metadata {
    pub(super) position: Option<Position>,
    pub(super) gtids: Option<GtidSet>,
    pub(super) is_mariadb: bool,
    pub(super) completed_on: Option<i64>,
    /// How many rows were dumped of each table, where it says.
    pub row_counts: Vec<(TableName, u64)>,
}

/// What one of a folder's SQL files holds, in the order in which they are loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileRole {
    Database,
    Table,
    Rows,
    /// Views, triggers, routines and events.
    Programs,
}

impl FileRole {
    /// `None` for a file that holds no SQL. `name` has no `.gz` or `.zst`.
    pub fn of(name: &str) -> Option<Self> {
        Some(match name.strip_suffix(".sql")?.rsplit_once("-schema").map(|(_, ending)| ending) {
            Some("-create") => Self::Database,
            Some("") => Self::Table,
            Some("-view" | "-triggers" | "-post" | "-sequence") => Self::Programs,
            _ => Self::Rows,
        })
    }
}

impl Metadata {
    /// Whether a file that starts with `head` is one.
    pub fn starts(head: &[u8]) -> bool {
        head.strip_prefix(b"# ").unwrap_or(head).starts_with(b"Started dump at")
    }

    pub fn parse(text: &str) -> Result<Self, DumpProblem> {
        let (mut metadata, mut is_finished) = (Self::default(), false);
        let (mut is_own_log, mut table) = (false, None);
        let (mut file, mut offset) = (None, None);
        // A set of GTIDs goes on after a comma, and the position is commented out unless myloader is to use it.
        for line in text.replace(",\n", ",").lines().map(|line| line.trim_start_matches('#').trim()) {
            if line.starts_with('[') || line.starts_with("SHOW ") {
                is_own_log = ["[master]", "[source]", "SHOW MASTER STATUS:", "SHOW BINARY LOG STATUS:"].contains(&line);
                table = section_table(line);
            }
            let Some((key, value)) = line.split_once([':', '=']) else { continue };
            let value = value.trim().trim_matches(['"', '\'']);
            match (key.trim().to_ascii_lowercase().as_str(), &mut table) {
                ("finished dump at", _) => (is_finished, metadata.completed_on) = (true, parse_completion(value)),
                ("real_table_name", Some(table)) => table.table = value.into(),
                ("rows", Some(table)) => metadata.row_counts.extend(value.parse().map(|rows| (table.clone(), rows))),
                _ if !is_own_log || ["", "(null)"].contains(&value) => {}
                ("log" | "file" | "source_log_file", _) => file = Some(value.to_owned()),
                ("pos" | "position" | "source_log_pos", _) => offset = value.parse().ok(),
                ("gtid" | "executed_gtid_set", _) => {
                    metadata.is_mariadb = !value.contains(':');
                    metadata.gtids = Some(value.parse().map_err(|_| DumpProblem::UnknownSetting("the GTID position"))?);
                }
                _ => {}
            }
        }
        metadata.position = file.zip(offset).map(|(file, offset)| Position { file, offset });
        if is_finished { Ok(metadata) } else { Err(DumpProblem::Unfinished) }
    }
}

/// Reads ``[`shop`.`orders`]``.
fn section_table(line: &str) -> Option<TableName> {
    let (database, table) = line.strip_prefix("[`")?.strip_suffix("`]")?.split_once("`.`")?;
    Some(TableName::new(database, table))
}

#[cfg(test)]
mod tests {
    use super::*;

    const GTIDS: &str = "3e11fa47-71ca-11e1-9e33-c80aa9429562:1-9,\n4e11fa47-71ca-11e1-9e33-c80aa9429562:1";

    #[test]
    fn each_layout_gives_the_servers_own_position_and_not_its_sources() {
        let layouts = [
            format!(
                "SHOW MASTER STATUS:\n\tLog: binlog.000004\n\tPos: 77\n\tGTID:{GTIDS}\n\n\
                 SHOW SLAVE STATUS:\n\tHost: up\n\tLog: up.000009\n\tPos: 5\n\tGTID:(null)\n\n"
            ),
            format!(
                "[master]\nFile = binlog.000004\nPosition = 77\nExecuted_Gtid_Set = {GTIDS}\n[replication]\nFile = up.1\n# "
            ),
            format!(
                "[source]\n# executed_gtid_set = \"{GTIDS}\"\n# SOURCE_LOG_FILE = \"binlog.000004\"\n# SOURCE_LOG_POS = 77\n\
                 [replication]\n# SOURCE_LOG_POS = 5\n# "
            ),
        ];
        for layout in layouts {
            let metadata = Metadata::parse(&format!("{layout}Finished dump at: 1970-01-01 00:01:00\n")).unwrap();
            assert_eq!(metadata.position, Some(Position { file: "binlog.000004".into(), offset: 77 }), "{layout}");
            assert_eq!((metadata.gtids, metadata.completed_on), (GTIDS.parse().ok(), Some(60)), "{layout}");
            assert!(matches!(Metadata::parse(&layout), Err(DumpProblem::Unfinished)));
        }
    }

    #[test]
    fn row_counts_go_by_the_tables_real_name() {
        let text = "[`d`.`mydumper_0`]\nreal_table_name=a.b\nrows = 3\n# Finished dump at: 2027-01-02 00:00:00";
        assert_eq!(Metadata::parse(text).unwrap().row_counts, [(TableName::new("d", "a.b"), 3)]);
    }
}

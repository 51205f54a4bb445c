//! DuckDB over a snapshot and a change log in Parquet: the do-it-yourself time machine.

use std::fmt::{self, Display};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use rowback_tests::{Server, Session, Tool, dev_dir};

use super::{change_log, mysql};
use crate::files::Files;
use crate::measure::run_redirected;

/// One way to lay out the files and to ask the question. Each job takes the best for itself.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan {
    method: Method,
    /// What the change log is sorted by: `seq` lets statistics prune by time, `id` by key.
    order: &'static str,
}

#[derive(Clone, Copy, Debug)]
enum Method {
    AntiJoin,
    Window,
}

const ORDERS: [&str; 2] = ["seq", "id"];

impl Plan {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        [Method::AntiJoin, Method::Window].into_iter().flat_map(|method| ORDERS.map(|order| Self { method, order }))
    }
}

impl Display for Plan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let method = match self.method {
            Method::AntiJoin => "anti-join",
            Method::Window => "window",
        };
        write!(formatter, "{method}, log by {}", self.order)
    }
}

/// One warm process, and the files that it reads.
pub(crate) struct DuckDb {
    pub(crate) session: Session,
    folder: PathBuf,
    middle_offset: u64,
}

impl DuckDb {
    /// Makes the Parquet files on first use, and keeps them with the workload.
    pub(crate) fn open(files: &Files) -> Result<Self> {
        let mut command = Command::new(dev_dir().join("duckdb/bin/duckdb"));
        command.args([
            "-init",
            "/dev/null",
            "-batch",
            "-bail",
            "-noheader",
            "-list",
            "-separator",
            "\t",
            "-nullvalue",
            "NULL",
        ]);
        let (folder, middle_offset) = (files.folder.join("parquet"), files.middle.position.offset);
        let mut duckdb = Self { session: Session::open(&mut command)?, folder, middle_offset };
        duckdb.execute("SET autoinstall_known_extensions = false; SET parquet_metadata_cache = true")?;
        if !duckdb.folder.exists() {
            eprintln!("  writing the peers' Parquet files");
            let scratch = tempfile::tempdir()?;
            let server = mysql::start(Some(&files.base), &[])?;
            change_log::write(files, scratch.path())?;
            for table in files.workload.peer_tables() {
                duckdb.convert(&server, files.workload.database(), table, scratch.path())?;
            }
            fs::rename(scratch.keep(), &duckdb.folder)?;
        }
        Ok(duckdb)
    }

    /// A subquery for the table at mid-history.
    pub(crate) fn at_middle(&self, table: &str, plan: Plan) -> String {
        let snapshot = self.file(table, "snapshot");
        let changes = format!("(FROM {} WHERE seq < {})", self.file(table, plan.order), self.middle_offset);
        match plan.method {
            Method::AntiJoin => format!(
                "(FROM {snapshot} ANTI JOIN {changes} USING (id) UNION ALL
                  SELECT * EXCLUDE (seq, deleted) FROM {changes}
                  SEMI JOIN (SELECT id, max(seq) AS seq FROM {changes} GROUP BY id) USING (id, seq) WHERE NOT deleted)"
            ),
            Method::Window => format!(
                "(SELECT * EXCLUDE (seq, deleted) FROM
                  (FROM (SELECT 0 AS seq, false AS deleted, * FROM {snapshot} UNION ALL FROM {changes})
                   QUALIFY row_number() OVER (PARTITION BY id ORDER BY seq DESC) = 1) WHERE NOT deleted)"
            ),
        }
    }

    pub(crate) fn export(&mut self, table: &str, plan: Plan, out: &Path) -> Result<()> {
        let rows = self.at_middle(table, plan);
        self.execute(&format!("COPY {rows} TO '{}' (FORMAT parquet, COMPRESSION zstd)", out.display()))
    }

    pub(crate) fn require_same_rows(&mut self, left: &Path, right: &Path) -> Result<()> {
        let [a, b] = [left, right].map(|path| format!("FROM '{}'", path.display()));
        let differing =
            self.session.row(&format!("SELECT count(*) FROM (({a} EXCEPT ALL {b}) UNION ALL ({b} EXCEPT ALL {a}))"))?;
        ensure!(differing == "0", "{differing} rows differ between {} and {}", left.display(), right.display());
        Ok(())
    }

    /// Writes every version of every row for `LOAD DATA`, in key order, each followed by its period's start and end.
    pub(super) fn write_versions(&mut self, table: &str, epoch: &str, forever: &str, out: &Path) -> Result<()> {
        let (snapshot, changes) = (self.file(table, "snapshot"), self.file(table, "id"));
        self.execute(&format!(
            "COPY (SELECT * EXCLUDE (seq, deleted) FROM (
               SELECT *, TIMESTAMP '{epoch}' + to_microseconds(seq) AS row_start,
                 lead(row_start, 1, TIMESTAMP '{forever}') OVER (PARTITION BY id ORDER BY seq) AS row_end
               FROM (SELECT 0 AS seq, false AS deleted, * FROM {snapshot} UNION ALL FROM {changes})
             ) WHERE NOT deleted ORDER BY id, row_end)
             TO '{}' (FORMAT csv, DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '', NULLSTR '\\N')",
            out.display()
        ))
    }

    /// The table's columns, as `name type` in MySQL's words.
    pub(super) fn mysql_columns(&self, table: &str) -> Result<Vec<String>> {
        Ok(fs::read_to_string(self.folder.join(format!("{table}.columns")))?.lines().map(String::from).collect())
    }

    fn execute(&mut self, statements: &str) -> Result<()> {
        self.session.row(&format!("{statements}; SELECT 1")).map(drop)
    }

    fn file(&self, table: &str, part: &str) -> String {
        format!("'{}/{table}.{part}.parquet'", self.folder.display())
    }

    fn convert(&mut self, server: &Server, database: &str, table: &str, folder: &Path) -> Result<()> {
        let path = |suffix: &str| format!("{}/{table}.{suffix}", folder.display());
        let columns = server.run(format!(
            "SELECT CONCAT(column_name, ' ', column_type) FROM information_schema.columns
             WHERE table_schema = '{database}' AND table_name = '{table}' ORDER BY ordinal_position"
        ))?;
        fs::write(path("columns"), &columns.stdout)?;
        let select = ["--batch", "--quick", "-N", "--execute", &format!("SELECT * FROM {database}.{table}")];
        run_redirected(server.connect(Tool::Client).args(select).stdout(File::create(path("snapshot.tsv"))?))?;

        // DuckDB reads the workloads' other type names as MySQL does.
        let columns = columns.text().replace('\n', ", ").replace(" json", " text");
        let options = "(DELIMITER '\t', HEADER false, QUOTE '', ESCAPE '', NULLSTR 'NULL', AUTO_DETECT false)";
        let parts = [
            ("snapshot", "", &[("snapshot", "id")][..]),
            ("changes", "seq BIGINT, deleted BOOLEAN,", &ORDERS.map(|order| (order, order))),
        ];
        for (input, extra_columns, outputs) in parts {
            let input = path(&format!("{input}.tsv"));
            self.execute(&format!(
                "CREATE TABLE loaded ({extra_columns} {columns}); COPY loaded FROM '{input}' {options}"
            ))?;
            for (output, order) in outputs {
                // Snappy decodes faster than zstd, and size is not what this peer competes on.
                let output = path(&format!("{output}.parquet"));
                self.execute(&format!("COPY (FROM loaded ORDER BY {order}) TO '{output}' (COMPRESSION snappy)"))?;
            }
            self.execute("DROP TABLE loaded")?;
            fs::remove_file(input)?;
        }
        Ok(())
    }
}

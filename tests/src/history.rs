//! Noting what a server truly holds while SQL is played on it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::{Archive, Position, Recording, Rows, Server};

/// The server at a point when nothing was writing.
#[derive(Clone, Debug)]
pub struct Moment {
    pub position: Position,
    pub gtids: Option<String>,
    /// Absent where the log cannot tell this moment from its neighbours by time.
    pub time: Option<String>,
    /// Queries that together show all the data, and the server's answers.
    pub truth: Vec<(String, Rows)>,
}

impl Moment {
    pub fn note(server: &Server) -> Result<Self> {
        let queries = revealing_queries(server)?;
        let answers = server.answers(&queries)?;
        let (position, gtids, now) = server.progress()?;
        Ok(Self {
            position,
            gtids,
            time: server.flavor().is_modern_mysql().then(|| format!("{now}+00:00")),
            truth: queries.into_iter().zip(answers).collect(),
        })
    }

    /// Each way to name this moment as a POINT.
    pub fn points(&self) -> Vec<String> {
        [Some(self.position.to_string()), self.gtids.clone(), self.time.clone()].into_iter().flatten().collect()
    }
}

/// A recording in the making.
pub struct History<'a> {
    server: &'a Server,
    folder: TempDir,
    moments: Vec<Moment>,
    /// The moment of the dump and of the live snapshot, and the archive that holds the latter.
    base: Option<(usize, Archive)>,
}

impl<'a> History<'a> {
    const DUMP: &'static str = "dump.sql";

    /// `server` must have been empty when its log began.
    pub fn of(server: &'a Server) -> Result<Self> {
        Ok(Self { server, folder: TempDir::new()?, moments: Vec::new(), base: None })
    }

    /// Runs a script, and notes the moment after it.
    pub fn play(&mut self, script: &str) -> Result<Moment> {
        self.server.run(script)?;
        self.note()
    }

    pub fn note(&mut self) -> Result<Moment> {
        let moment = Moment::note(self.server)?;
        self.moments.push(moment.clone());
        Ok(moment)
    }

    /// Takes a dump and a live snapshot, and notes that moment.
    ///
    /// Rotate the log first: where the same file also creates the tables, an archive needs neither.
    pub fn take_base(&mut self) -> Result<Moment> {
        self.server.dump(&self.folder.path().join(Self::DUMP))?;
        let archive = Archive::new()?;
        archive.snapshot(self.server)?;
        self.base = Some((self.moments.len(), archive));
        // The commit before this moment may be in a file that the archive never sees.
        let moment = Moment { time: None, ..Moment::note(self.server)? };
        self.moments.push(moment.clone());
        Ok(moment)
    }

    pub fn finish(self) -> Result<Recording> {
        // A time is known only once a later commit is.
        self.server.run("CREATE DATABASE the_end; DROP DATABASE the_end")?;
        let (base_moment, snapshot) = self.base.context("the history has no base")?;
        Ok(Recording {
            dump: self.folder.path().join(Self::DUMP),
            logs: self.server.copy_logs(&self.folder.path().join("logs"))?,
            moments: self.moments,
            base_moment,
            snapshot,
            _folder: self.folder,
        })
    }
}

/// The list of tables, `SELECT *` of each, and the columns that `*` leaves out.
fn revealing_queries(server: &Server) -> Result<Vec<String>> {
    let mut queries = Vec::new();
    for database in server.databases()? {
        let listing = server.run(format!(
            "SELECT table_name, table_type, column_name, extra
             FROM information_schema.tables JOIN information_schema.columns USING (table_schema, table_name)
             WHERE table_schema = '{database}' ORDER BY ordinal_position"
        ))?;
        let listing = listing.text();

        let mut tables = BTreeMap::<&str, (Vec<String>, bool)>::new();
        for row in listing.lines() {
            let [table, kind, column, extra] = row.split('\t').collect::<Vec<_>>()[..] else {
                bail!("unexpected row in information_schema: {row}");
            };
            if kind == "VIEW" {
                continue;
            }
            let (columns, has_invisible) = tables.entry(table).or_default();
            columns.push(format!("`{column}`"));
            *has_invisible |= extra.contains("INVISIBLE");
        }
        queries.push(format!("SHOW TABLES FROM `{database}`"));
        for (table, (columns, has_invisible)) in tables {
            queries.push(format!("SELECT * FROM `{database}`.`{table}`"));
            if has_invisible {
                queries.push(format!("SELECT {} FROM `{database}`.`{table}`", columns.join(", ")));
            }
        }
    }
    Ok(queries)
}

//! One seed: a new database and a new archive, and rounds of statements with a noted moment after each.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rowback_tests::{Archive, Base, Flavor, Moment, Outcome, Run, Server, Tool, dev_dir};
use tempfile::TempDir;

use super::dice::Dice;
use super::schema::{self, Table};
use super::tally::Tally;

const INGESTS: usize = 3;
const ROUNDS_PER_INGEST: usize = 3;
/// Statements or transactions.
const WORK_PER_ROUND: usize = 250;
const DDL_PER_ROUND: usize = 3;
const TILE_ROWS: usize = 64;

pub(super) struct Trial<'a> {
    server: &'a Server,
    seed: u64,
    tally: &'a mut Tally,
    dice: Dice,
    tables: Vec<Table>,
    archive: Archive,
    /// Holds the dump, the logs and `script.sql`.
    folder: TempDir,
    /// Everything that was sent, one statement or transaction on a line.
    script: String,
    /// How many log files the archive has had, or must do without.
    logs_passed: usize,
}

impl<'a> Trial<'a> {
    pub(super) fn new(server: &'a Server, seed: u64, tally: &'a mut Tally) -> Result<Self> {
        server.reset()?;
        server.run("CREATE DATABASE d")?;
        let (dice, archive, folder) = (Dice::new(seed, server.flavor()), Archive::new()?, TempDir::new()?);
        Ok(Self {
            server,
            seed,
            tally,
            dice,
            tables: Vec::new(),
            archive,
            folder,
            script: String::new(),
            logs_passed: 0,
        })
    }

    /// A failure leaves its files for study.
    pub(super) fn run(mut self) -> Result<()> {
        let Err(error) = self.play() else { return Ok(()) };
        let kept = dev_dir().join(format!("soak/{}-{}", self.server.flavor().name(), self.seed));
        fs::remove_dir_all(&kept).ok();
        self.server.copy_logs(&kept)?;
        fs::write(kept.join("script.sql"), &self.script)?;
        Command::new("cp").arg("-R").arg(self.archive.path()).arg(&kept).outcome()?;
        Err(error.context(format!("see {}", kept.display())))
    }

    fn play(&mut self) -> Result<()> {
        let base = [Base::Snapshot, Base::Log, Base::Dump][self.seed as usize % 3];
        self.dice.suits_dumps = base == Base::Dump;
        for _ in 0..3 {
            let creations = (0..2).map(|_| vec![self.dice.create_table(&self.tables)]).collect();
            self.define(creations)?;
        }
        self.work(None)?;
        self.take_base(base)?;
        let mut exact_moments = Vec::new();
        for _ in 0..INGESTS {
            let moments = (1..=ROUNDS_PER_INGEST).map(|round| self.round(round < ROUNDS_PER_INGEST));
            let moments = moments.collect::<Result<Vec<_>>>()?;
            self.ingest()?;
            let refusals = self.archive.compare(&moments, 0)?;
            self.tally.exact +=
                (moments.iter().map(|moment| moment.truth.len()).sum::<usize>() - refusals.len()) as u64;
            for refusal in &refusals {
                ensure!(!refusal.contains("suspect"), "nothing bypassed the log, and yet: {refusal}");
                self.tally.note_refusal(refusal);
            }
            if refusals.is_empty() {
                exact_moments.extend(moments.into_iter().step_by(2));
                let verified = self.archive.command("verify")?.args(["--source", &self.server.url()]).outcome()?;
                ensure!(verified.status != 1, "a false alarm: {}\n{}", verified.text(), verified.stderr);
            } else {
                self.rebuild_on_mysql_57()?;
                self.snapshot()?;
            }
            if self.dice.chance(30) {
                has_no_suspicion(&self.archive.compact(TILE_ROWS)?)?;
            }
        }
        has_no_suspicion(&self.archive.compact(TILE_ROWS)?)?;
        if exact_moments.is_empty() { Ok(()) } else { self.archive.assert_holds(&exact_moments).context("compacted") }
    }

    fn take_base(&mut self, base: Base) -> Result<()> {
        if base == Base::Log {
            return Ok(());
        }
        self.logs_passed = self.copy_logs()?.len();
        if base == Base::Snapshot {
            return self.snapshot();
        }
        let dump = self.folder.path().join("dump.sql");
        self.script += "-- dump\n";
        self.server.dump(&dump)?;
        self.archive.ingest(&[dump])?.success().map(drop)
    }

    /// Some of the cascades that are refused leave that server's indexes corrupt, and it is no oracle until then.
    fn rebuild_on_mysql_57(&mut self) -> Result<()> {
        let children = self.tables.iter().filter(|table| !table.foreign_keys.is_empty());
        let rebuilds = children.map(|table| vec![format!("ALTER TABLE {} FORCE", table.name)]).collect();
        if self.server.flavor() == Flavor::Mysql57 { self.send(rebuilds) } else { Ok(()) }
    }

    fn snapshot(&mut self) -> Result<()> {
        self.script += "-- snapshot\n";
        has_no_suspicion(&self.archive.snapshot(self.server)?)
    }

    fn ingest(&mut self) -> Result<()> {
        let logs = self.copy_logs()?;
        let new = &logs[std::mem::replace(&mut self.logs_passed, logs.len())..];
        has_no_suspicion(&self.archive.ingest(new)?.success()?)
    }

    fn copy_logs(&self) -> Result<Vec<PathBuf>> {
        self.server.copy_logs(&self.folder.path().join("logs"))
    }

    /// The moment may be noted while an XA transaction is prepared.
    fn round(&mut self, may_prepare: bool) -> Result<Moment> {
        let ddl = (0..DDL_PER_ROUND).filter_map(|_| self.dice.ddl(&self.tables)).map(|sql| vec![sql]).collect();
        self.define(ddl)?;
        let prepared = self.dice.prepared_transaction(&self.tables).filter(|_| may_prepare && self.dice.chance(25));
        let (preparation, decision) = prepared.unzip();
        self.work(preparation)?;
        self.script += "-- check\n";
        // The time of the last moment is not known until a later commit is.
        let moment = Moment { time: None, ..Moment::note(self.server)? };
        if let Some(decision) = decision {
            let rotation = self.dice.chance(30).then(|| "FLUSH BINARY LOGS".to_owned());
            self.send(vec![rotation.into_iter().chain([decision]).collect()])?;
        }
        Ok(moment)
    }

    fn define(&mut self, ddl: Vec<Vec<String>>) -> Result<()> {
        let setting = self.dice.setting();
        self.send([vec![vec![setting]], ddl].concat())?;
        self.tables = schema::read(self.server)?;
        Ok(())
    }

    fn work(&mut self, last: Option<Vec<String>>) -> Result<()> {
        let settings = (0..3).map(|_| self.dice.setting()).collect();
        let work = (0..WORK_PER_ROUND).filter_map(|_| self.dice.work(&self.tables));
        let units = [settings].into_iter().chain(work).chain(last).collect();
        self.send(units)
    }

    /// On a connection of their own, which carries on after an error.
    fn send(&mut self, units: Vec<Vec<String>>) -> Result<()> {
        let lines: String = units.iter().map(|statements| statements.join("; ") + ";\n").collect();
        let script = format!("USE d; SET sql_mode = '', lock_wait_timeout = 5, innodb_lock_wait_timeout = 5;\n{lines}");
        self.script += &script;
        let outcome = self.server.connect(Tool::Client).args(["--batch", "--force"]).feed(script.as_bytes())?;
        let errors: Vec<&str> = outcome.stderr.lines().filter(|line| line.starts_with("ERROR ")).collect();
        // These are the client's own errors, such as a lost connection.
        ensure!(errors.iter().all(|error| !error.starts_with("ERROR 20")), "the server failed:\n{}", outcome.stderr);
        self.tally.rejected += errors.len() as u64;
        self.tally.accepted += units.concat().len().saturating_sub(errors.len()) as u64;
        Ok(())
    }
}

fn has_no_suspicion(outcome: &Outcome) -> Result<()> {
    ensure!(!outcome.stderr.contains("suspect"), "nothing bypassed the log, and yet:\n{}", outcome.stderr);
    Ok(())
}

//! A workload's files, made by a real server once and kept: a base, a binlog, and the true answers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::available_parallelism;

use anyhow::{Context, Result, bail, ensure};
use rowback_tests::{Position, Run, Server, dev_dir};

use crate::peers::mysql;
use crate::report::Amount;
use crate::workload::{Probe, Workload};

/// What the server said at one point.
pub(crate) struct Truth {
    pub(crate) position: Position,
    pub(crate) gtids: String,
    answers: [String; 3],
}

impl Truth {
    pub(crate) fn of(server: &Server, workload: &Workload) -> Result<Self> {
        Self::parse(&Self::ask(server, workload)?)
    }

    pub(crate) fn answer(&self, probe: Probe) -> &str {
        &self.answers[probe as usize]
    }

    /// Requires that `who` gave the server's answer.
    pub(crate) fn check(&self, probe: Probe, who: &str, answer: &str) -> Result<()> {
        let truth = self.answer(probe);
        ensure!(answer == truth, "{who} disagrees on {probe:?} at {}:\n  {answer}\n  {truth} is true", self.position);
        Ok(())
    }

    /// Five lines: the position, the GTIDs, and an answer for each probe.
    fn ask(server: &Server, workload: &Workload) -> Result<String> {
        let queries = Probe::ALL.map(|probe| workload.query(probe, &workload.main_table()));
        let answers = server.run(queries.join(";"))?.text();
        Ok(format!("{}\n{}\n{answers}\n", server.position()?, server.gtids()?.unwrap_or_default()))
    }

    fn parse(text: &str) -> Result<Self> {
        let [position, gtids, first, second, third] = text.lines().collect::<Vec<_>>()[..] else {
            bail!("expected a position, GTIDs and three answers:\n{text}");
        };
        let (file, offset) = position.split_once(':').context("no position")?;
        let position = Position { file: file.to_owned(), offset: offset.parse()? };
        Ok(Self { position, gtids: gtids.to_owned(), answers: [first, second, third].map(String::from) })
    }
}

pub(crate) struct Files {
    pub(crate) workload: Workload,
    pub(crate) folder: PathBuf,
    pub(crate) dump: PathBuf,
    /// The server's data directory at the time of the dump.
    pub(crate) base: PathBuf,
    /// Everything after the dump.
    pub(crate) binlogs: Vec<PathBuf>,
    pub(crate) middle: Truth,
    pub(crate) end: Truth,
}

impl Files {
    pub(crate) fn of(workload: Workload) -> Result<Self> {
        let folder = dev_dir().join("bench").join(workload.name());
        if !folder.exists() {
            eprintln!("Generating workload {} into {}", workload.name(), folder.display());
            let scratch = tempfile::tempdir()?;
            generate(&workload, scratch.path())?;
            fs::rename(scratch.keep(), &folder)?;
        }
        let truth = |name| Truth::parse(&fs::read_to_string(folder.join(name))?);
        let (middle, end) = (truth("middle.txt")?, truth("end.txt")?);
        let [dump, base] = ["dump.sql", "base"].map(|name| folder.join(name));
        Ok(Self { binlogs: binlogs_in(&folder)?, workload, folder, dump, base, middle, end })
    }

    /// For the peers, which know a moment by its offset alone.
    pub(crate) fn binlog(&self) -> Result<&Path> {
        let [only] = &self.binlogs[..] else { bail!("the history does not fit one binlog; use a smaller scale") };
        Ok(only)
    }

    /// The dump, and then the binlogs.
    pub(crate) fn inputs(&self) -> Vec<&PathBuf> {
        [&self.dump].into_iter().chain(&self.binlogs).collect()
    }

    /// A caption for the results.
    pub(crate) fn describe(&self) -> Result<String> {
        let size = |paths: &[PathBuf]| {
            paths.iter().map(|path| Ok(fs::metadata(path)?.len())).sum::<Result<u64>>().map(Amount::Bytes)
        };
        let (name, cores) = (self.workload.name(), available_parallelism()?);
        Ok(format!(
            "Workload {name}: a {} dump and a {} binlog, on {cores} cores",
            size(std::slice::from_ref(&self.dump))?,
            size(&self.binlogs)?
        ))
    }
}

/// In order.
fn binlogs_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("binlog.0")));
    paths.sort();
    Ok(paths)
}

fn generate(workload: &Workload, folder: &Path) -> Result<()> {
    let base = folder.join("base");
    // The fill is not part of the history, but its GTIDs are what a real dump would record.
    let mut server = mysql::start(None, &[])?;
    workload.fill(&server)?;
    server.run("SET GLOBAL innodb_redo_log_capacity = 8388608")?;
    server.shut_down()?;
    Command::new("cp").arg("-R").arg(server.data_dir()).arg(&base).succeed()?;
    drop(server);

    let mut server = mysql::start(Some(&base), &[])?;
    server.dump(&folder.join("dump.sql"))?;
    let start = server.position()?;
    for (half, name) in [(0, "middle.txt"), (1, "end.txt")] {
        workload.change(&server, half)?;
        fs::write(folder.join(name), Truth::ask(&server, workload)?)?;
    }
    let end = server.position()?;
    server.rotate().and_then(|()| server.shut_down())?;
    let history = server.data_dir().join(start.file)..=server.data_dir().join(end.file);
    for log in binlogs_in(&server.data_dir())?.iter().filter(|log| history.contains(*log)) {
        fs::rename(log, folder.join(log.file_name().unwrap_or_default()))?;
    }

    // From here on the base seeds other servers, which must not share this one's identity or log.
    for entry in fs::read_dir(&base)? {
        let entry = entry?;
        if entry.file_name() == "auto.cnf" || entry.file_name().to_string_lossy().starts_with("binlog.") {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

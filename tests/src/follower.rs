//! `rowback follow`, running beside a test.

use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use crate::{Archive, Background, Moment, Run, Server};

const PATIENCE: Duration = Duration::from_secs(60);

/// Killed, as by `kill -9`, when dropped.
pub struct Follower {
    process: Background,
    log: NamedTempFile,
}

/// Waits until `condition` holds, for as long as a loaded machine may need.
pub fn eventually(what: &str, mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !condition()? {
        ensure!(started.elapsed() < PATIENCE, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(50) + started.elapsed() / 10);
    }
    Ok(())
}

impl Archive {
    pub fn follow(&self, url: &str, flags: &[&str]) -> Result<Follower> {
        Follower::start(self.command("follow")?.args(["--source", url]).args(flags))
    }

    pub fn follow_once(&self, url: &str, flags: &[&str]) -> Result<crate::Outcome> {
        self.command("follow")?.args(["--source", url, "--once"]).args(flags).outcome()
    }
}

impl Follower {
    /// Also for another command that runs for ever and keeps a log.
    pub fn start(command: &mut std::process::Command) -> Result<Self> {
        let log = NamedTempFile::new()?;
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?);
        Ok(Self { process: Background(command.spawn()?), log })
    }

    pub fn id(&self) -> u32 {
        self.process.0.id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// Waits until `condition` holds, and fails if the follower ends first.
    pub fn until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> Result<bool>) -> Result<()> {
        let outcome = eventually(what, || {
            let ended = self.process.0.try_wait()?;
            Ok(condition(self)?
                || ended.map_or(Ok(false), |status| Err(anyhow::anyhow!("the follower ended with {status}")))?)
        });
        outcome.with_context(|| format!("the follower's log:\n{}", self.log()))
    }

    pub fn says(&mut self, words: &str) -> Result<()> {
        self.until(&format!("it says {words:?}"), |follower| Ok(follower.log().contains(words)))
    }

    /// Waits until the archive has all that a quiet server holds, with every table exact, and notes that moment.
    pub fn catches_up(&mut self, archive: &Archive, server: &Server) -> Result<Moment> {
        let mut moment = Moment::note(server)?;
        let queries = Vec::from_iter(moment.truth.iter().map(|(query, _)| format!("{query};"))).concat();
        let is_at = |status: &str, moment: &Moment| {
            let (name, number) = moment.position.file.rsplit_once('.').unwrap_or_default();
            let latest = status.lines().find_map(|line| line.trim().strip_prefix("latest")).unwrap_or_default().trim();
            latest.starts_with(name) && latest.contains(&format!(".{number}:{} ", moment.position.offset))
        };
        self.until("it has caught up", |_| {
            // MariaDB logs a checkpoint now and then.
            moment.position = server.position()?;
            let status = archive.command("status")?.arg("--check").outcome()?;
            Ok(status.status == 0 && is_at(&status.text(), &moment) && archive.sql(&queries)?.status == 0)
        })?;
        Ok(Moment { time: None, ..moment })
    }

    /// Sends SIGTERM, and requires a clean end.
    pub fn stop(self) -> Result<String> {
        self.signal("TERM")?;
        self.ends(0)
    }

    pub fn signal(&self, name: &str) -> Result<()> {
        Command::new("sh").args(["-c", &format!("kill -{name} {}", self.id())]).succeed().map(drop)
    }

    /// Waits for its end, requires this exit status, and gives its log.
    pub fn ends(mut self, status: i32) -> Result<String> {
        eventually("the follower ends", || Ok(self.process.0.try_wait()?.is_some())).with_context(|| self.log())?;
        let (ended, log) = (self.process.0.wait()?, self.log());
        ensure!(
            ended.code() == Some(status) && !log.contains("panicked at"),
            "the follower ended with {ended}:\n{log}"
        );
        Ok(log)
    }
}

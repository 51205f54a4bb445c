//! Running a program to its end, and judging how it ended.

use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::thread;

use anyhow::{Context, Result, ensure};

/// Runs a command and keeps what it printed.
pub trait Run {
    /// Any exit status is an outcome. Death by a signal and a panic are errors.
    fn feed(&mut self, input: &[u8]) -> Result<Outcome>;

    /// Runs with no input.
    fn outcome(&mut self) -> Result<Outcome> {
        self.feed(b"")
    }

    /// Runs with no input, and requires exit status 0.
    fn succeed(&mut self) -> Result<Outcome> {
        self.outcome()?.success()
    }
}

impl Run for Command {
    fn feed(&mut self, input: &[u8]) -> Result<Outcome> {
        let words = std::iter::once(self.get_program()).chain(self.get_args());
        let command = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.spawn().with_context(|| format!("starting {command}"))?;
        let mut stdin = child.stdin.take().context("no standard input")?;
        let output = thread::scope(|scope| {
            // A program may stop before it has read everything; its exit status says why.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output()
        })?;
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        ensure!(!stderr.contains("panicked at"), "{command} panicked:\n{stderr}");
        let status = output.status.code().with_context(|| format!("{command}: {}\n{stderr}", output.status))?;
        Ok(Outcome { command, status, stdout: output.stdout, stderr })
    }
}

/// How a program ended.
#[derive(Debug)]
pub struct Outcome {
    command: String,
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Outcome {
    /// Requires exit status 0.
    pub fn success(self) -> Result<Self> {
        self.ends(0, &[])
    }

    /// Requires this exit status, and each of `words` on standard error, in any letter case.
    pub fn ends(self, status: i32, words: &[&str]) -> Result<Self> {
        let Self { command, stderr, .. } = &self;
        ensure!(self.status == status, "{command} ended with {} in place of {status}:\n{stderr}", self.status);
        for word in words {
            ensure!(stderr.to_lowercase().contains(&word.to_lowercase()), "{command} did not say {word:?}:\n{stderr}");
        }
        Ok(self)
    }

    /// Standard output, less its last line break.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.stdout.strip_suffix(b"\n").unwrap_or(&self.stdout)).into_owned()
    }
}

/// A process that runs beside the test; killed when dropped.
pub struct Background(pub Child);

impl Drop for Background {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

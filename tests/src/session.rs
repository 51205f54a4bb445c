//! A SQL client kept running, and fed one statement at a time through a pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::Background;

/// A warm client process; killed when dropped.
pub struct Session {
    process: Background,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Session {
    /// The client must print no headers, flush after each statement, and exit on an error.
    pub fn open(client: &mut Command) -> Result<Self> {
        let mut process = client.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) = process.stdin.take().zip(process.stdout.take()).context("no pipes to the client")?;
        Ok(Self { process: Background(process), input, output: BufReader::new(output) })
    }

    /// Runs statements that print exactly one row between them, and returns it.
    pub fn row(&mut self, statements: &str) -> Result<String> {
        self.input.write_all(format!("{statements};\n").as_bytes())?;
        let mut row = String::new();
        ensure!(self.output.read_line(&mut row)? > 0, "the client exited on {statements}");
        Ok(row.trim_end_matches(['\r', '\n']).to_owned())
    }

    /// All that the client has read so far, from files and pipes alike.
    pub fn bytes_read(&self) -> Result<u64> {
        let counters = std::fs::read_to_string(format!("/proc/{}/io", self.process.0.id()))?;
        Ok(counters.lines().find_map(|line| line.strip_prefix("rchar: ")).context("no count of bytes read")?.parse()?)
    }
}

//! A program on a pseudo-terminal, by way of util-linux's `script`.

use std::io::{Read, Write};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::Background;

const PATIENCE: Duration = Duration::from_secs(60);

/// The keyboard and the screen of a running program; killed when dropped.
pub struct Terminal {
    process: Background,
    keyboard: ChildStdin,
    screen: Receiver<Vec<u8>>,
    /// What was shown and has not been returned yet.
    unread: Vec<u8>,
}

impl Terminal {
    /// Starts `command` with all three streams on the terminal, but for the shell's `redirections`.
    pub fn run(command: &Command, redirections: &str) -> Result<Self> {
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let words: Vec<_> = words.map(|word| format!("'{}'", word.to_string_lossy().replace('\'', r"'\''"))).collect();
        let line = format!("stty cols 200 rows 50; exec {} {redirections}", words.join(" "));

        let mut script = Command::new("script");
        script.args(["--quiet", "--return", "--command", &line, "/dev/null"]);
        script.env("SHELL", "/bin/sh").env("TERM", "xterm");
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => script.env(name, value),
                None => script.env_remove(name),
            };
        }
        let mut process = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("starting script")?;
        let (keyboard, mut output) = process.stdin.take().zip(process.stdout.take()).context("no pipes to script")?;
        let (sender, screen) = channel();
        thread::spawn(move || {
            let mut block = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut block)
                && sender.send(block[..length].to_vec()).is_ok()
            {}
        });
        Ok(Self { process: Background(process), keyboard, screen, unread: Vec::new() })
    }

    pub fn press(&mut self, keys: &str) -> Result<()> {
        Ok(self.keyboard.write_all(keys.as_bytes())?)
    }

    /// Waits for `text`, and returns all that was shown from the end of the last wait to the end of this one.
    pub fn wait_for(&mut self, text: &str) -> Result<String> {
        loop {
            if let Some(start) = self.unread.windows(text.len()).position(|window| window == text.as_bytes()) {
                let shown: Vec<u8> = self.unread.drain(..start + text.len()).collect();
                return Ok(String::from_utf8_lossy(&shown).into_owned());
            }
            if !self.watch().with_context(|| format!("waiting for {text:?}"))? {
                bail!("the program ended without showing {text:?}: {}", self.unread.escape_ascii());
            }
        }
    }

    /// Waits for the program to end with status 0, and returns the rest of what it showed.
    pub fn succeed(mut self) -> Result<String> {
        while self.watch()? {}
        match self.process.0.wait()? {
            status if status.success() => Ok(String::from_utf8_lossy(&self.unread).into_owned()),
            status => bail!("the program ended with {status}: {}", self.unread.escape_ascii()),
        }
    }

    /// False once the program has ended.
    fn watch(&mut self) -> Result<bool> {
        match self.screen.recv_timeout(PATIENCE) {
            Ok(block) => self.unread.extend(block),
            Err(RecvTimeoutError::Disconnected) => return Ok(false),
            Err(RecvTimeoutError::Timeout) => bail!("the screen stands at {}", self.unread.escape_ascii()),
        }
        Ok(true)
    }
}

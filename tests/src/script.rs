//! SQL files with markers, as in tests/cases and tests/workloads. docs/testing.md lists the markers.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::{Flavor, History, Recording, Server};

/// A file of SQL to play in database `d`.
#[derive(Debug, Default)]
pub struct Script {
    pub name: String,
    pub refusal_allowed: bool,
    /// Whether a dump at its snapshot gives the values that the server held.
    pub suits_dumps: bool,
    /// Names and values for `SET GLOBAL`.
    globals: Vec<(String, String)>,
    servers: Option<Vec<Flavor>>,
    blocks: Vec<(String, Marker)>,
}

#[derive(Clone, Copy, Debug)]
enum Marker {
    Snapshot,
    Check,
}

impl Script {
    pub fn read(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path).with_context(|| format!("reading {}", path.display()))?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let mut script = Self { name, suits_dumps: true, ..Self::default() };
        let mut block = String::new();
        for line in text.lines() {
            if let Some(names) = line.strip_prefix("-- servers:") {
                script.servers = Some(names.split_whitespace().map(str::parse).collect::<Result<_>>()?);
            } else if let Some(assignment) = line.strip_prefix("-- global:") {
                let (name, value) = assignment.split_once('=').context("a global needs a value")?;
                script.globals.push((name.trim().to_owned(), value.to_owned()));
            } else if line.starts_with("-- no dump:") {
                script.suits_dumps = false;
            }
            match line {
                "-- refusal allowed" => script.refusal_allowed = true,
                "-- snapshot" => script.blocks.push((std::mem::take(&mut block), Marker::Snapshot)),
                "-- check" => script.blocks.push((std::mem::take(&mut block), Marker::Check)),
                _ if line.starts_with("-- ") => {}
                _ => block.extend([line, "\n"]),
            }
        }
        ensure!(block.trim().is_empty(), "{} has SQL after its last marker", path.display());
        Ok(script)
    }

    pub fn runs_on(&self, flavor: Flavor) -> bool {
        self.servers.as_ref().is_none_or(|servers| servers.contains(&flavor))
    }

    /// Plays the script on an empty server, each block on a connection of its own. Globals are put back after it.
    pub fn record(&self, server: &Server) -> Result<Recording> {
        let mut restore = String::from("DO 0;");
        for (name, value) in &self.globals {
            let old = server.run(format!("SELECT @@GLOBAL.{name}; SET GLOBAL {name} = {value}"))?.text();
            let quote = if old.parse::<u64>().is_ok() { "" } else { "'" };
            restore.insert_str(0, &format!("SET GLOBAL {name} = {quote}{old}{quote};"));
        }
        let recording = self.play(server);
        server.run(restore).and(recording)
    }

    fn play(&self, server: &Server) -> Result<Recording> {
        let mut history = History::of(server)?;
        server.run("CREATE DATABASE d")?;
        for (block, marker) in &self.blocks {
            server.run(format!("USE d;\n{block}"))?;
            match marker {
                Marker::Snapshot => server.rotate().and_then(|()| history.take_base())?,
                Marker::Check => history.note()?,
            };
        }
        history.finish()
    }
}

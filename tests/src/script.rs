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
    /// Assignments for `SET GLOBAL`. A server that has had them is not fit for another script.
    pub globals: Vec<String>,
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
        let mut script = Self { name, ..Self::default() };
        let mut block = String::new();
        for line in text.lines() {
            if let Some(names) = line.strip_prefix("-- servers:") {
                script.servers = Some(names.split_whitespace().map(str::parse).collect::<Result<_>>()?);
            } else if let Some(assignment) = line.strip_prefix("-- global:") {
                script.globals.push(assignment.trim().to_owned());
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

    /// Plays the script on an empty server, each block on a connection of its own.
    pub fn record(&self, server: &Server) -> Result<Recording> {
        for assignment in &self.globals {
            server.run(format!("SET GLOBAL {assignment}"))?;
        }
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

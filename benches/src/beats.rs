//! Numbered commits on a server, by which another process tells how far a follower has come.

use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use rowback_tests::{Archive, Server, Session, Tool};

pub(crate) const SCHEMA: &str = "CREATE DATABASE beats; CREATE TABLE beats.last (id INT PRIMARY KEY, number INT); INSERT INTO beats.last VALUES (1, 0)";
/// For the follower.
pub(crate) const FLAGS: [&str; 1] = ["--ssl-mode=DISABLED"];

pub(crate) struct Beats(Session);

impl Beats {
    pub(crate) fn on(server: &Server) -> Result<Self> {
        Session::open(server.connect(Tool::Client).args(["--batch", "--unbuffered", "-N"])).map(Self)
    }

    /// Gives how many there have been.
    pub(crate) fn send(&mut self) -> Result<usize> {
        Ok(self.0.row("UPDATE beats.last SET number = @sent := number + 1; SELECT @sent")?.parse()?)
    }
}

pub(crate) fn reader(archive: &Archive) -> Result<Session> {
    Session::open(archive.sql_command()?.arg("-N").stderr(Stdio::null()))
}

pub(crate) fn count(reader: &mut Session) -> Result<usize> {
    Ok(reader.row("SELECT SUM(number) FROM beats.last")?.parse()?)
}

pub(crate) fn await_last(archive: &Archive, last: usize) -> Result<()> {
    let mut reader = reader(archive)?;
    while count(&mut reader)? < last {
        std::thread::sleep(Duration::from_millis(25));
    }
    Ok(())
}

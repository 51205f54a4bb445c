//! A patch as a script for the `mysql` client.

use std::io::Write;

use super::Patch;
use super::play::Player;
use super::sql::{FAULT, fail_if};
use crate::statements::{comment, script_settings};
use crate::target::Target;
use crate::{Error, Result};

struct Script<W>(W);

impl Patch {
    /// `heading` is a few lines on what it is for, and `remedy` what to do if a guard stops it.
    pub(crate) fn write_script(&self, heading: &[String], remedy: &str, out: impl Write) -> Result<()> {
        let (script, [set, reset]) = (&mut Script(out), script_settings());
        let opening = String::from_iter(heading.iter().map(comment)) + "\n" + &set;
        script.0.write_all(opening.as_bytes()).map_err(Error::Output)?;
        self.prepare(script)?;
        if !self.tables.is_empty() {
            self.check(script)?;
            let message = &format!("rows have changed again or would break a constraint; {remedy}");
            script.run_all([format!("{} FROM {}", fail_if("COUNT(*) > 0", message), self.faults())])?;
            script.stop_on_fault()?;
        }
        self.change(script)?;
        script.0.write_all(format!("\n{reset}").as_bytes()).and_then(|()| script.0.flush()).map_err(Error::Output)
    }
}

impl<W: Write> Player for Script<W> {
    fn run(&mut self, sql: &[u8]) -> Result<()> {
        self.0.write_all(sql).and_then(|()| self.0.write_all(b";\n")).map_err(Error::Output)
    }

    fn remark(&mut self, text: &str) -> Result<()> {
        write!(self.0, "\n{}", comment(text)).map_err(Error::Output)
    }

    /// Outside a stored program nothing raises an error of one's own, but a value that is no mode is quoted in one.
    fn stop_on_fault(&mut self) -> Result<()> {
        self.run_all([format!("SET sql_mode = IFNULL({FAULT}, @@sql_mode)")])
    }

    fn server(&mut self) -> Option<&mut Target> {
        None
    }

    fn overwrites(&self) -> bool {
        false
    }

    fn advance(&mut self, _: u64) {}
}

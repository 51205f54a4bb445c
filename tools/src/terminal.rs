//! Talking to the user. Unlike `println!`, nothing here panics on a closed pipe.

use std::fmt::Display;
use std::io::{self, Write};

use indicatif::HumanCount;
use rowback::{Error, Result};
use serde::Serialize;

use crate::arguments::ReportFormat;

/// A line of the result, on standard output.
pub(crate) fn say(line: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{line}").map_err(Error::Output)
}

/// A line beside the result, on standard error.
pub(crate) fn note(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Asks on standard error, and fails unless standard input says yes.
pub(crate) fn confirm(question: &str) -> Result<()> {
    let (_, mut answer) = (io::stderr().write_all(format!("{question} [y/N] ").as_bytes()), String::new());
    io::stdin().read_line(&mut answer).map_err(|error| Error::Failed(format!("cannot read the answer: {error}")))?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Error::Failed("not confirmed, so nothing was changed; --yes answers for a script".into())),
    }
}

pub(crate) fn notes(lines: &[String]) {
    lines.iter().for_each(|line| note(format_args!("note: {line}")));
}

pub(crate) fn report<T: Serialize>(report: &T, format: ReportFormat, text: impl FnOnce(&T) -> String) -> Result<()> {
    say(match format {
        ReportFormat::Text => text(report),
        ReportFormat::Json => serde_json::to_string_pretty(report).map_err(|error| Error::Output(error.into()))?,
    })
}

/// One report as itself, and those for shards as a list.
pub(crate) fn reports<T: Serialize>(
    all: &[T],
    are_of_shards: bool,
    format: ReportFormat,
    text: impl Fn(&T) -> String,
) -> Result<()> {
    match all {
        [only] if !are_of_shards => report(only, format, text),
        _ => report(&all, format, |all| Vec::from_iter(all.iter().map(text)).join("\n")),
    }
}

/// Ends a command with a line for each problem, if there are any.
pub(crate) fn fail_on(problems: &[String]) -> Result<()> {
    if problems.is_empty() { Ok(()) } else { Err(Error::Failed(problems.join("\n"))) }
}

/// `1 row`, `1,200 rows`.
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}

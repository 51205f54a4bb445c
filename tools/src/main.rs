//! The `rowback` program.

mod allocator;
mod arguments;
mod commands;
mod config;
mod examples;
mod interrupt;
mod progress;
#[cfg(test)]
#[cfg(feature = "cluster")]
mod reference;
mod terminal;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use rowback::{Error, Result};

use arguments::Arguments;

/// How long cancelled work gets to clean up. A cancelled join may not notice for much longer.
const WIND_DOWN: Duration = Duration::from_secs(5);

fn main() -> ExitCode {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    match run(&mut words) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has seen enough, as `head` has.
        Err(Error::Output(cause)) if cause.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            terminal::note(without_passwords(format!("error: {error}"), &words));
            ExitCode::from(error.exit_status())
        }
    }
}

/// `words` gain the flags of a `--config` file.
fn run(words: &mut Vec<OsString>) -> Result<()> {
    *words = config::with_configured_flags(words)?;
    let arguments = Arguments::try_parse_from(&*words).map_err(|error| {
        match error.to_string().trim_end().strip_prefix("error: ") {
            Some(message) => Error::Usage(message.to_owned()),
            None => error.exit(),
        }
    })?;
    let runtime = tokio::runtime::Runtime::new().map_err(|error| Error::Failed(format!("cannot start: {error}")))?;
    let outcome = runtime.block_on(arguments.run());
    runtime.shutdown_timeout(WIND_DOWN);
    outcome
}

/// A server's URL in the wrong place would be quoted back whole, as an unexpected argument or a missing file.
fn without_passwords(mut message: String, words: &[OsString]) -> String {
    for word in words.iter().map(|word| word.to_string_lossy()) {
        let account = word.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@')).map(|(account, _)| account);
        if let Some((user, password)) = account.and_then(|account| account.split_once(':')) {
            message = message.replace(&format!("{user}:{password}@"), &format!("{user}:***@"));
        }
    }
    message
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misplaced_url_is_quoted_without_its_password() {
        let mut words = ["rowback", "snapshot", "mysql://me:se@cret@db"].map(OsString::from).to_vec();
        let message = without_passwords(run(&mut words).unwrap_err().to_string(), &words);
        assert!(message.contains("'mysql://me:***@db'") && !message.contains("cret"), "{message}");
    }
}

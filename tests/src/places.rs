//! Where things are: the checkout, the development cache, the corpus and the program under test.

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};

use crate::Run;

static PROGRAM: OnceLock<Result<PathBuf, String>> = OnceLock::new();

/// The root of the checkout.
pub fn repository() -> PathBuf {
    // Checkouts can share a target directory, so the path that cargo gives at run time is the surer one.
    let package = env::var_os("CARGO_MANIFEST_DIR").unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into());
    Path::new(&package).join("..")
}

/// `$ROWBACK_DEV`, with the default that scripts/env.sh gives it.
pub fn dev_dir() -> PathBuf {
    let variable = |name| env::var_os(name).map(PathBuf::from);
    variable("ROWBACK_DEV").unwrap_or_else(|| {
        let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        cache.unwrap_or_else(env::temp_dir).join("rowback-dev")
    })
}

/// The folder of other people's test files. Without one, says that `test` is left out.
pub fn corpus(test: &str) -> Option<PathBuf> {
    let corpus = env::var_os("ROWBACK_CORPUS").map(PathBuf::from);
    if corpus.is_none() {
        leave_out(test, "ROWBACK_CORPUS is not set");
    }
    corpus
}

/// Says what is not tested, on the real standard error: the test runner would hide `eprintln!`.
pub fn leave_out(what: &str, reason: &str) {
    std::io::stderr().write_all(format!("\nLEFT OUT: {what}: {reason}\n").as_bytes()).ok();
}

/// The program that `scripts/install.sh NEED` puts at `path`.
pub(crate) fn installed(need: &str, path: &str, test: &str) -> Result<Option<PathBuf>> {
    let program = Some(dev_dir().join(need).join(path)).filter(|program| program.exists());
    if program.is_none() {
        let why = format!("{need} is missing; try scripts/install.sh {need}");
        anyhow::ensure!(std::env::var("CI").as_deref() != Ok("true"), "{why}");
        leave_out(test, &why);
    }
    Ok(program)
}

/// A script of tests/python, with the clients that it needs. Without them, says that it is left out.
pub fn python(script: &str) -> Result<Option<Command>> {
    Ok(installed("python", "bin/python", script)?.map(|python| {
        let mut command = Command::new(python);
        command.arg("-B").arg(repository().join("tests/python").join(script)).env("NO_PROXY", "127.0.0.1");
        command
    }))
}

/// The `rowback` program: `$ROWBACK_PROGRAM`, or else a debug build of this checkout, brought up to date.
pub fn program() -> Result<&'static Path> {
    let locate = || env::var_os("ROWBACK_PROGRAM").map_or_else(build, |path| Ok(path.into()));
    let program = PROGRAM.get_or_init(|| locate().map_err(|error| format!("{error:#}")));
    program.as_deref().map_err(|error| anyhow!("{error}"))
}

/// Makes `path` the program that archives run. Call it before [`program`].
pub fn use_program(path: PathBuf) -> Result<()> {
    PROGRAM.set(Ok(path)).map_err(|_| anyhow!("the program is already chosen"))
}

fn build() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    // Naming a test target turns on the features of dev-dependencies, and so reuses the tests' build.
    cargo.current_dir(repository()).args(["build", "--workspace", "--bin=rowback", "--test=e2e"]);
    // Some build scripts watch the variables that cargo sets for a running test, and would run again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo.succeed()?;
    let test = env::current_exe()?;
    Ok(test.ancestors().nth(2).context("the test is not in a target directory")?.join("rowback"))
}

//! The files of tests/cases, one for each known kind of fault: exact or refused, and never wrong.

use std::{env, fs};

use anyhow::{Result, bail, ensure};
use rowback_tests::{Base, Flavor, Install, Script, Server, Settings, leave_out, repository};

/// The halves run side by side.
#[test]
fn first_half_is_exact_or_refused() -> Result<()> {
    run_half(0)
}

#[test]
fn second_half_is_exact_or_refused() -> Result<()> {
    run_half(1)
}

fn run_half(half: usize) -> Result<()> {
    let cases = read_cases()?;
    let only = env::var("ROWBACK_CASE").unwrap_or_default();
    let chosen: Vec<&Script> = cases.iter().filter(|case| case.name.contains(&only)).collect();
    ensure!(!chosen.is_empty(), "no case has {only:?} in its name");
    let mut failures = Vec::new();
    for install in Install::selected()? {
        let listed = still_refused(install.flavor, &cases)?;
        let shared = Server::start_with(install, &Settings::default())?;
        for case in chosen.iter().skip(half).step_by(2).filter(|case| case.runs_on(install.flavor)) {
            let verdict =
                refusals(case, install, &shared).and_then(|refusals| judge(case, &refusals, listed.as_deref()));
            failures
                .extend(verdict.err().map(|error| format!("{} on {}: {error:#}", case.name, install.flavor.name())));
        }
    }
    ensure!(failures.is_empty(), "{} cases failed:\n\n{}", failures.len(), failures.join("\n\n"));
    Ok(())
}

/// A dump is no base here: it rounds or leaves out what several cases are about.
fn refusals(case: &Script, install: &Install, shared: &Server) -> Result<Vec<String>> {
    let recording = if case.globals.is_empty() {
        shared.reset()?;
        case.record(shared)?
    } else {
        case.record(&Server::start_with(install, &Settings::default())?)?
    };
    recording.refusals(&[Base::Snapshot, Base::Log], 2)
}

fn judge(case: &Script, refusals: &[String], listed: Option<&[String]>) -> Result<()> {
    let Some(listed) = listed.filter(|_| !case.refusal_allowed) else { return Ok(()) };
    match (refusals.first(), listed.contains(&case.name)) {
        (Some(refusal), false) => bail!("refused, and not listed in tests/refused: {refusal}"),
        (None, true) => bail!("exact; take it off the list in tests/refused"),
        _ => Ok(()),
    }
}

fn read_cases() -> Result<Vec<Script>> {
    let entries = fs::read_dir(repository().join("tests/cases"))?;
    let mut cases = entries.map(|entry| Script::read(&entry?.path())).collect::<Result<Vec<_>>>()?;
    cases.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(cases)
}

/// The server's list in tests/refused. A server with no list is only held to giving no wrong answer.
fn still_refused(flavor: Flavor, cases: &[Script]) -> Result<Option<Vec<String>>> {
    let path = repository().join(format!("tests/refused/{}.txt", flavor.name()));
    if !path.exists() {
        leave_out(&format!("which cases {} may refuse", flavor.name()), "it has no list in tests/refused");
        return Ok(None);
    }
    let text = fs::read_to_string(path)?;
    let names: Vec<String> = text.lines().filter(|line| !line.starts_with('#')).map(String::from).collect();
    for name in &names {
        let applies = cases.iter().any(|case| case.name == *name && case.runs_on(flavor) && !case.refusal_allowed);
        ensure!(applies, "{name:?} is listed, but is no case that {} must get exact", flavor.name());
    }
    Ok(Some(names))
}

//! The files of tests/cases, one for each known kind of fault: exact, unless the log cannot tell.

use std::{env, fs};

use anyhow::{Result, ensure};
use rowback_tests::{Base, Flavor, Install, Script, Server, Settings, repository};

#[test]
fn cases_are_exact_on_mysql_5_7() -> Result<()> {
    run_on(Flavor::Mysql57)
}

#[test]
fn cases_are_exact_on_mysql_8_0() -> Result<()> {
    run_on(Flavor::Mysql80)
}

#[test]
fn cases_are_exact_on_mysql_8_4() -> Result<()> {
    run_on(Flavor::Mysql84)
}

#[test]
fn cases_are_exact_on_mysql_9_6() -> Result<()> {
    run_on(Flavor::Mysql96)
}

#[test]
fn cases_are_exact_on_mariadb() -> Result<()> {
    run_on(Flavor::Mariadb)
}

fn run_on(flavor: Flavor) -> Result<()> {
    let Some(install) = Install::selected()?.iter().find(|install| install.flavor == flavor) else { return Ok(()) };
    let server = Server::start_with(install, &Settings::default())?;
    let mut failures = Vec::new();
    let is_thorough = flavor == Install::selected()?[0].flavor || flavor == Flavor::Mariadb;
    for (turn, case) in chosen_cases()?.iter().filter(|case| case.runs_on(flavor)).enumerate() {
        let bases =
            Vec::from_iter([Base::Snapshot, Base::Log].into_iter().chain(case.suits_dumps.then_some(Base::Dump)));
        let bases = if is_thorough { &bases[..] } else { std::slice::from_ref(&bases[turn % bases.len()]) };
        failures.extend(
            run(case, bases, &server).err().map(|error| format!("{} on {}: {error:#}", case.name, flavor.name())),
        );
    }
    ensure!(failures.is_empty(), "{} cases failed:\n\n{}", failures.len(), failures.join("\n\n"));
    Ok(())
}

fn run(case: &Script, bases: &[Base], server: &Server) -> Result<()> {
    server.reset()?;
    let refusals = case.record(server)?.refusals(bases, 2)?;
    ensure!(case.refusal_allowed || refusals.is_empty(), "{} refusals, the first: {}", refusals.len(), refusals[0]);
    Ok(())
}

fn chosen_cases() -> Result<Vec<Script>> {
    let entries = fs::read_dir(repository().join("tests/cases"))?;
    let mut cases = entries.map(|entry| Script::read(&entry?.path())).collect::<Result<Vec<_>>>()?;
    let only = env::var("ROWBACK_CASE").unwrap_or_default();
    cases.retain(|case| case.name.contains(&only));
    ensure!(!cases.is_empty(), "no case has {only:?} in its name");
    cases.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(cases)
}

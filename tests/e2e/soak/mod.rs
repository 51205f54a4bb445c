//! Random schemas, DML and DDL on every server, which is the oracle. A refusal is counted, and a wrong answer fails.
//!
//! The generator does not know which statements a server will take. It tries them, and reads the schema back.

mod ddl;
mod dice;
mod dml;
mod schema;
mod tally;
mod trial;
mod types;
mod values;
mod window;

use std::env;
use std::io::Write;

use anyhow::{Result, ensure};
use rowback_tests::{Install, Server, Settings};

use self::tally::Tally;
use self::trial::Trial;

const USUAL_STATEMENTS: u64 = 2000;

#[test]
fn random_statements_never_give_a_wrong_answer() -> Result<()> {
    let number = |name, usual: u64| env::var(name).map_or(Ok(usual), |text| text.parse());
    let (statements, first_seed) = (number("ROWBACK_STATEMENTS", USUAL_STATEMENTS)?, number("ROWBACK_SEED", 0)?);
    let mut failures = Vec::new();
    for install in Install::selected()? {
        let server = Server::start_with(install, &Settings::default())?;
        let mut tally = Tally::default();
        for seed in first_seed.. {
            let outcome = Trial::new(&server, seed, &mut tally)?.run();
            failures.extend(outcome.err().map(|error| format!("seed {seed} on {}: {error:#}", install.flavor.name())));
            if tally.accepted >= statements {
                break;
            }
        }
        // The test runner would hide `eprintln!`.
        writeln!(std::io::stderr(), "\n{}: {tally}", install.version)?;
        ensure!(tally.exact > tally.refused(), "most answers were refused, so little was checked");
    }
    ensure!(failures.is_empty(), "{} trials failed:\n\n{}", failures.len(), failures.join("\n\n"));
    Ok(())
}

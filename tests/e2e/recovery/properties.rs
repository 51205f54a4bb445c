//! Random statements on tables with cascades, unique values, a key of two columns, and no key.

use anyhow::{Context, Result};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rowback_tests::{Archive, Moment, Run, Server, Tool};

use super::{Site, assert_holds, contents, on_both_kinds};

const SCHEMA: &str = "CREATE DATABASE d; USE d;
    CREATE TABLE p (id INT PRIMARY KEY, code VARCHAR(9) UNIQUE, v INT, twice INT AS (v * 2) STORED,
      at TIMESTAMP(6) NOT NULL DEFAULT NOW(6) ON UPDATE NOW(6));
    CREATE TABLE pair (a VARCHAR(9), b INT, doc JSON, f FLOAT, PRIMARY KEY (a, b));
    CREATE TABLE heap (a INT, b VARCHAR(9));";
const CHILDREN: &str = "
    CREATE TABLE c (id INT PRIMARY KEY, p INT, v INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE);
    CREATE TABLE g (id INT PRIMARY KEY, c INT, up INT, FOREIGN KEY (c) REFERENCES c (id) ON DELETE SET NULL ON UPDATE CASCADE,
      FOREIGN KEY (up) REFERENCES g (id) ON DELETE SET NULL);";
const UNTIED_CHILDREN: &str =
    "CREATE TABLE c (id INT PRIMARY KEY, p INT, v INT); CREATE TABLE g (id INT PRIMARY KEY, c INT, up INT);";

fn statement(random: &mut StdRng, kinds: std::ops::Range<u32>) -> String {
    let [x, y, z] = [(); 3].map(|()| random.random_range(1..13));
    match random.random_range(kinds) {
        0 => format!("INSERT INTO p (id, code, v) VALUES ({x}, 'c{y}', {z});"),
        1 => format!("INSERT INTO c SELECT id + {y}, id, {z} FROM p WHERE id % 4 = {x} % 4;"),
        2 => format!("INSERT INTO g VALUES ({x}, (SELECT MAX(id) FROM c WHERE id <= {y}), NULL);"),
        3 => format!("INSERT INTO pair VALUES (ELT({x} % 3 + 1, 'a', 'B', 'é'), {y}, '{{\"n\": [{z}]}}', {z} / 7);"),
        4 => format!("INSERT INTO heap VALUES ({x} % 3, 'a'), ({y} % 3, ELT({z} % 3, 'A', 'a '));"),
        5 => format!("UPDATE p SET v = v + {z} WHERE id < {x};"),
        6 => format!("UPDATE p SET id = {y} WHERE id = {x};"),
        7 => format!("UPDATE p SET code = ELT({z} % 3, 'c{y}', 'C{y}') WHERE id = {x};"),
        8 => format!("DELETE FROM p WHERE id = {x};"),
        9 => format!("REPLACE INTO p (id, code, v) VALUES ({x}, 'c{y}', {z});"),
        10 => format!("UPDATE c SET id = id + 1 WHERE id > {x} ORDER BY id DESC;"),
        11 => format!("UPDATE c JOIN p ON p.id = c.p SET c.v = {y}, p.v = {z} WHERE c.id < {x};"),
        12 => format!("DELETE FROM c WHERE id = {x};"),
        13 => format!("UPDATE g SET up = {y} WHERE id % 3 = {x} % 3;"),
        14 => format!("DELETE FROM g WHERE id = {x};"),
        15 => format!("UPDATE pair SET a = UPPER(a), doc = JSON_SET(doc, '$.m', {z}) WHERE b < {x};"),
        16 => format!("DELETE FROM pair WHERE b = {x};"),
        17 => format!("UPDATE heap SET a = {y} % 3 WHERE a = {x} % 3 LIMIT {z};"),
        _ => format!("DELETE FROM heap WHERE a = {x} % 3 LIMIT 2;"),
    }
}

/// Statements that a constraint refuses are part of the game.
fn play(server: &Server, random: &mut StdRng, count: usize, kinds: std::ops::Range<u32>) -> Result<String> {
    let script = Vec::from_iter((0..count).map(|_| statement(random, kinds.clone()))).join("\n");
    server.connect(Tool::Client).args(["--force", "d"]).feed(script.as_bytes()).map(|_| script)
}

fn seeds() -> Result<std::ops::Range<u64>> {
    Ok(rowback_tests::chosen_seeds()?.unwrap_or(0..8))
}

#[test]
fn random_statements_and_then_their_undo_leave_the_state_as_it_was() -> Result<()> {
    on_both_kinds(|_, server| {
        let site = Site::of(server, &format!("{SCHEMA}{CHILDREN}"))?;
        for seed in seeds()? {
            let mut random = StdRng::seed_from_u64(seed);
            play(server, &mut random, 40, 0..5)?;
            let truth = contents(server)?;
            server.run("INSERT INTO d.heap VALUES (9, 'first')")?;
            let first = super::last_gtid(server)?;
            let script = play(server, &mut random, 30, 0..19)?;
            site.catch_up()?;
            let undo = ["undo", "--since", &first, if seed % 4 < 2 { "--batch-rows=3" } else { "--batch-rows=999" }];
            let undone = match seed % 2 {
                0 => site.write(&undo)?.success(),
                _ => site.run(&undo)?.success().and_then(|script| server.run(script.stdout)),
            };
            undone.and_then(|_| assert_holds(server, &truth)).with_context(|| format!("seed {seed}:\n{script}"))?;
        }
        Ok(())
    })
}

#[test]
fn reaching_back_gives_what_a_snapshot_at_the_start_gives() -> Result<()> {
    on_both_kinds(|_, server| {
        for seed in seeds()?.step_by(4) {
            let mut random = StdRng::seed_from_u64(seed);
            server.reset()?;
            server.run(format!("{SCHEMA}{UNTIED_CHILDREN}"))?;
            play(server, &mut random, 60, 0..5)?;
            server.rotate()?;
            server.purge_logs()?;
            let (early, late, mut moments) = (Archive::new()?, Archive::new()?, Vec::new());
            early.snapshot(server)?;
            for between in ["ALTER TABLE d.c ADD INDEX (v)", "FLUSH BINARY LOGS", "DO 0"] {
                moments.push(Moment { time: None, ..Moment::note(server)? });
                play(server, &mut random, 30, 0..19).and_then(|_| server.run(between))?;
            }
            for archive in [&early, &late] {
                archive.follow_once(&server.url(), &[])?.success()?;
                archive.assert_holds(&moments).with_context(|| format!("seed {seed}"))?;
            }
            for table in ["p", "c", "g", "pair", "heap"] {
                let sorted = |archive: &Archive| -> Result<_> {
                    let text = archive
                        .text(&format!("SELECT * FROM changes('d.{table}', '{}', 'latest')", moments[0].position))?;
                    Ok(std::collections::BTreeSet::from_iter(text.lines().map(String::from)))
                };
                assert_eq!(sorted(&late)?, sorted(&early)?, "seed {seed}");
            }
        }
        Ok(())
    })
}

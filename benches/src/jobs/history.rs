//! What a long history costs: the same live rows, followed through 1x and 20x as many changes.

use anyhow::{Context, Result, ensure};
use rowback_tests::{Archive, Position, Run, Server};

use crate::beats::{self, Beats};
use crate::measure;
use crate::peers::mysql;
use crate::report::{Amount, Row, Target};

const ROWS: u64 = 200_000;
/// Each changes 200 rows from all over the table, so 1x is half as many changes as there are rows.
const STATEMENTS: u64 = 500;
const LONGER: u64 = 20;
const QUERY: &str = "SELECT COUNT(*), SUM(k), MAX(c) FROM sbtest.sbtest1";

/// A position, and the server's answer there.
type Point = (Position, String);

pub(super) fn run() -> Result<Vec<Row>> {
    let (server, long) = (mysql::start(None, &[])?, Archive::new()?);
    server.run(format!("CREATE DATABASE sbtest; {}", beats::SCHEMA))?;
    server.sysbench().args(["--tables=1", &format!("--table-size={ROWS}"), "prepare"]).succeed()?;
    long.follow_once(&server.url(), &beats::FLAGS)?.success()?;
    let start = point(&server)?;
    let [short_middle, short_end] = follow(&server, &long, [0, STATEMENTS / 2, STATEMENTS])?;
    let short = long.copy()?;
    let [middle, end] = follow(&server, &long, [STATEMENTS, STATEMENTS * LONGER / 2, STATEMENTS * LONGER])?;
    drop(server);
    let mut rows = Vec::new();
    for (name, short_point, long_point) in
        [("start", &start, &start), ("middle", &short_middle, &middle), ("end", &short_end, &end)]
    {
        let (theirs, ours) = (scan(&short, short_point)?, scan(&long, long_point)?);
        let job = format!("AS OF the {name} of 20x history");
        rows.push(Row::timed(&job, "of 1x history", theirs, ours, Target { must: 0.5, aim: 1.0 }));
    }
    let (theirs, ours) = (find_and_undo(&short)?, find_and_undo(&long)?);
    rows.push(Row::timed(
        "Find and undo in 20x history",
        "in 1x history",
        theirs,
        ours,
        Target { must: 0.5, aim: 1.0 },
    ));
    // Nothing has outlived its grace yet, so the folder holds all that was ever written.
    let written = long.objects()?.values().sum();
    let kept = long.text("SELECT SUM(size_bytes) FROM rowback.files")?.parse()?;
    let (kept, written) = (Amount::Bytes(kept), Amount::Bytes(written));
    rows.push(Row::new("Write amplification", "the bytes kept", kept, written, Target { must: 5.0, aim: 3.0 }));
    Ok(rows)
}

/// Runs two stretches of statements with a follower on, and gives the point after each. Only its upkeep compacts.
fn follow(server: &Server, archive: &Archive, [first, middle, end]: [u64; 3]) -> Result<[Point; 2]> {
    let follower = archive.follow(&server.url(), &beats::FLAGS)?;
    let points = [change(server, first..middle)?, change(server, middle..end)?];
    beats::await_last(archive, Beats::on(server)?.send()?)?;
    follower.stop()?;
    archive.follow_once(&server.url(), &beats::FLAGS)?.success()?;
    Ok(points)
}

fn change(server: &Server, statements: std::ops::Range<u64>) -> Result<Point> {
    let update = |number: u64| {
        let keys =
            Vec::from_iter((0..ROWS).step_by(1000).map(|id| (id + 1 + (number * 389 + id / 1000) % 1000).to_string()));
        format!("UPDATE sbtest.sbtest1 SET c = SHA2(c, 384) WHERE id IN ({});\n", keys.join(","))
    };
    server.run(String::from_iter(statements.map(update)))?;
    point(server)
}

fn point(server: &Server) -> Result<Point> {
    Ok((server.position()?, server.run(QUERY)?.text()))
}

fn scan(archive: &Archive, (position, truth): &Point) -> Result<std::time::Duration> {
    let mut session = beats::reader(archive)?;
    measure::query(&mut session, &format!("{QUERY} AS OF POSITION '{position}'"), |row| {
        ensure!(row == truth, "Rowback disagrees at {position}:\n  {row}\n  {truth} is true");
        Ok(())
    })
}

/// The accident is the hundredth statement from the end, and is looked for among the last two hundred.
fn find_and_undo(archive: &Archive) -> Result<std::time::Duration> {
    let recent = "SELECT id FROM rowback.statements WHERE row_count = 200 ORDER BY time DESC LIMIT 1 OFFSET 199";
    let since = archive.text(recent)?;
    measure::median(std::num::NonZeroUsize::MIN.saturating_add(4), || {
        measure::time(|| {
            let found = archive
                .command("log")?
                .args(["-N", "--min-rows=200", "--column=c", "--since", &since])
                .succeed()?
                .text();
            let id = found.lines().nth(100).and_then(|line| line.split('\t').next()).context("no such statement")?;
            let said = archive.command("undo")?.args([id, "--on-conflict=overwrite"]).succeed()?.stderr;
            ensure!(said.contains("updates 200 rows"), "{said}");
            Ok(())
        })
    })
}

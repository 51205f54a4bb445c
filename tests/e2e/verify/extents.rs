//! Comparing less than everything.

use std::collections::HashSet;

use anyhow::Result;
use rowback_tests::Server;

use super::{UNLOGGED, differences, numbered, report, table, verify};

#[test]
fn conditions_and_ignored_columns_narrow_the_comparison_and_are_told() -> Result<()> {
    let server = Server::start()?;
    let (archive, url) = (numbered(&server)?, server.url());
    server.run(format!("{UNLOGGED} UPDATE t SET note = 'other' WHERE id = 20; UPDATE t SET v = 77 WHERE id = 9000"))?;
    let picked = report(&archive, &server, &["--where", "id BETWEEN 21 AND 120 AND note = 'NOTE' -- so"], 0)?;
    assert_eq!(table(&picked, "d.t")["rows"], 100);
    let text = verify(&archive, &url, &["--ignore-column=note", "--ignore-column=d.t.v"])?.success()?.text();
    assert!(text.contains("left out: v (ignored), note (ignored)"), "{text}");
    let scopes = archive.text("SELECT scope FROM rowback.syncpoints WHERE verified_at IS NOT NULL")?;
    assert!(scopes.contains("where") && scopes.contains("without note"), "{scopes}");
    verify(&archive, &url, &["--ignore-column=nothing"])?.ends(1, &["names nothing"])?;
    verify(&archive, &url, &["--table=d.nothing"])?.ends(1, &["no table matches"])?;
    for wrong in ["nothing = 1", "id IN (SELECT id FROM d.t)", "1) OR (1", "SLEEP(id)"] {
        verify(&archive, &url, &["--where", wrong])?.ends(2, &["--where"])?;
    }
    // A row that meets the condition on one side only is changed, and not missing.
    let drifted = report(&archive, &server, &["--where", "d.t: v > 50"], 1)?;
    assert_eq!(differences(&drifted, "d.t"), ["id = 9000 1:1 v"]);
    Ok(())
}

#[test]
fn since_reads_only_the_changed_ranges() -> Result<()> {
    let server = Server::start()?;
    let archive = numbered(&server)?;
    server.run("CREATE TABLE d.other (n INT)")?;
    let since = ["--since", &server.position()?.to_string()];
    server.run("UPDATE d.t SET v = v + 1 WHERE id > 9900; DELETE FROM d.t WHERE id = 9900")?;
    server.run(format!("{UNLOGGED} UPDATE t SET v = -1 WHERE id = 5"))?;
    archive.follow_once(&server.url(), &[])?.success()?;
    assert_eq!(table(&report(&archive, &server, &since, 0)?, "d.t")["rows"], 100);
    server.run(format!("{UNLOGGED} INSERT INTO t VALUES (9900, 0, '')"))?;
    assert_eq!(differences(&report(&archive, &server, &since, 1)?, "d.t"), ["id = 9900 0:1 v note"]);
    Ok(())
}

#[test]
fn a_sample_is_spread_over_all_keys() -> Result<()> {
    let server = Server::start()?;
    let archive = numbered(&server)?;
    let rows = table(&report(&archive, &server, &["--sample"], 0)?, "d.t")["rows"].as_u64().unwrap_or_default();
    assert!((800..1200).contains(&rows), "{rows}");
    verify(&archive, &server.url(), &["--sample=0"])?.ends(2, &["10%"])?;
    server.run(format!("{UNLOGGED} UPDATE t SET v = -1"))?;
    let found = differences(&report(&archive, &server, &["--sample=5%"], 1)?, "d.t");
    let fifths = found.iter().filter_map(|line| Some((line.split(' ').nth(2)?.parse::<u32>().ok()? - 1) / 2000));
    assert!((300..700).contains(&found.len()) && HashSet::<u32>::from_iter(fifths).len() == 5, "{found:?}");
    Ok(())
}

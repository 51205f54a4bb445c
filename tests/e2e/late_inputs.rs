//! What a cascade or an XA commit needs may be left out, or arrive later.

use anyhow::Result;
use rowback_tests::{Archive, Base, History, Moment, Run, Server};

const SCHEMA: &str = "CREATE DATABASE d; USE d;
    CREATE TABLE region (id INT PRIMARY KEY); CREATE TABLE other (id INT PRIMARY KEY);
    CREATE TABLE shop (id INT PRIMARY KEY, region INT, owner TEXT, FOREIGN KEY (region) REFERENCES region (id) ON DELETE CASCADE);
    CREATE TABLE sale (id INT PRIMARY KEY, shop INT, FOREIGN KEY (shop) REFERENCES shop (id) ON DELETE CASCADE ON UPDATE CASCADE);
    INSERT INTO region VALUES (1); INSERT INTO other VALUES (1);
    INSERT INTO shop VALUES (1, 1, 'a'), (2, 1, 'b'), (3, 1, 'c'); INSERT INTO sale VALUES (1, 1), (2, 2), (3, 3);
    FLUSH BINARY LOGS;";

fn of_table(table: &str, moment: &Moment) -> Moment {
    Moment {
        truth: moment.truth.iter().filter(|(query, _)| query.contains(table)).cloned().collect(),
        ..moment.clone()
    }
}

#[test]
fn a_parent_that_is_left_out_still_cascades_and_is_not_listed() -> Result<()> {
    let server = Server::start()?;
    let mut history = History::of(&server)?;
    server.run(SCHEMA)?;
    history.take_base()?;
    let from_snapshot = Archive::new()?;
    from_snapshot.command("snapshot")?.args(["--source", &server.url(), "--table=d.sale"]).succeed()?;
    let moments = [
        history.play("USE d; DELETE FROM other; DELETE FROM shop WHERE id = 1")?,
        history.play(
            "USE d; ALTER TABLE shop ADD v INT FIRST; RENAME TABLE shop TO store; UPDATE store SET id = 9 WHERE id = 2",
        )?,
    ];
    history.play("DELETE FROM d.region")?;
    let recording = history.finish()?;
    from_snapshot.ingest(recording.logs_from_base())?.success()?;
    let [from_dump, from_log] = [Archive::new()?, Archive::new()?];
    from_dump
        .command("ingest")?
        .arg("--table=d.sale")
        .arg(&recording.dump)
        .args(recording.logs_from_base())
        .succeed()?;
    let excluded = ["shop", "region", "other"].map(|table| format!("--exclude-table=d.{table}"));
    from_log.command("ingest")?.args(excluded).args(&recording.logs).succeed()?;
    for archive in [from_snapshot, from_dump, from_log] {
        archive.assert_holds(&moments.each_ref().map(|moment| of_table("sale", moment)))?;
        assert_eq!(archive.text("SHOW TABLES FROM d")?, "sale");
        // Which shops were in that region is not known.
        archive.sql("SELECT * FROM d.sale")?.ends(Archive::REFUSED, &["cascade"])?;
    }
    Ok(())
}

#[test]
fn a_cascade_that_was_refused_is_derived_once_its_parent_arrives() -> Result<()> {
    let server = Server::start()?;
    let mut history = History::of(&server)?;
    server.run(SCHEMA)?;
    let base = history.take_base()?.position;
    history.play(
        "USE d; CREATE TABLE refund (sale INT, FOREIGN KEY (sale) REFERENCES sale (id) ON DELETE CASCADE);
         INSERT INTO refund VALUES (1), (2), (2)",
    )?;
    history.play("DELETE FROM d.shop WHERE id = 1")?;
    let last = history
        .play("USE d; ALTER TABLE refund ADD v INT; INSERT INTO refund VALUES (3, 3); DELETE FROM sale WHERE id = 2")?;
    history.play("USE d; TRUNCATE refund; INSERT INTO refund VALUES (3, 4)")?;
    history.play("DELETE FROM d.region")?;
    let recording = history.finish()?;
    let archive = Archive::of(recording.logs_from_base())?;
    archive.sql("SELECT * FROM d.refund")?.ends(Archive::REFUSED, &["cascade"])?;
    archive.ingest(&[&recording.dump])?.success()?;
    archive.assert_holds(recording.moments_from(Base::Dump))?;
    let changes = format!(
        "SELECT kind, old_sale, new_sale FROM changes('d.refund', '{base}', '{}') ORDER BY 1, 2, 3",
        last.position
    );
    assert_eq!(archive.text(&changes)?, recording.archive(Base::Dump)?.text(&changes)?);
    let objects = archive.objects()?;
    archive.ingest(&[&recording.dump])?.success()?;
    assert_eq!(archive.objects()?, objects);
    archive.compact(2)?;
    archive.assert_holds(recording.moments_from(Base::Dump))
}

#[test]
fn an_xa_commit_takes_effect_once_the_log_that_prepared_it_arrives() -> Result<()> {
    let server = Server::start()?;
    let mut history = History::of(&server)?;
    server.run(SCHEMA)?;
    server.run("XA START 'x'; DELETE FROM d.shop WHERE id = 1; XA END 'x'; XA PREPARE 'x'")?;
    server.rotate()?;
    history.take_base()?;
    history.play("XA COMMIT 'x'")?;
    history.play("INSERT INTO d.other VALUES (2)")?;
    let recording = history.finish()?;
    let archive = recording.archive(Base::Snapshot)?;
    archive.sql("SELECT * FROM d.sale")?.ends(Archive::REFUSED, &["XA transaction"])?;
    archive.ingest(&recording.logs[1..])?.success()?;
    archive.assert_holds(recording.moments_from(Base::Snapshot))
}

#[test]
fn a_dump_that_comes_after_its_parents_log_is_exact_once_both_are_given() -> Result<()> {
    let server = Server::start()?;
    let mut history = History::of(&server)?;
    server.run("CREATE DATABASE d; CREATE TABLE d.c (id INT PRIMARY KEY, p INT); INSERT INTO d.c VALUES (1, 1); FLUSH BINARY LOGS")?;
    history.take_base()?;
    history.play(
        "USE d; CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1);
         ALTER TABLE c ADD FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE; DELETE FROM p",
    )?;
    let recording = history.finish()?;
    let archive = Archive::of(recording.logs_from_base())?;
    archive.ingest(&[&recording.dump])?.ends(0, &["d.c", "not kept"])?;
    archive.ingest(&[std::slice::from_ref(&recording.dump), recording.logs_from_base()].concat())?.success()?;
    archive.assert_holds(recording.moments_from(Base::Dump))
}

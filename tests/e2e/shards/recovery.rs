//! Undo, restore and verify, back onto the shards.

use anyhow::Result;
use rowback_tests::{Archive, Follower, Run};

use super::{follow, follow_once, named, on_each, start, union};

const ROWS: &str = "SELECT #, t.* FROM d_#.t_0 t; SELECT #, t.* FROM d_#.t_1 t";

#[test]
fn each_shard_gets_its_own_rows_back() -> Result<()> {
    let (shards, archive) = (start(2)?, Archive::new()?);
    // The shards number their rows alike.
    on_each(&shards, "CREATE DATABASE d_#; USE d_#; CREATE TABLE t_0 (id INT PRIMARY KEY, v INT); CREATE TABLE t_1 LIKE t_0;
        INSERT INTO t_0 VALUES (1, #1), (2, #2); INSERT INTO t_1 VALUES (1, #3); CREATE TABLE pulse (id INT PRIMARY KEY)")?;
    follow_once(&archive, &shards, &["--route", "d_*.t_*=d.t", "--route", "d_*.*=d.*"])?;
    let (start, targets) = (union(&shards, ROWS)?, named("target", &shards));
    let branch = |id: &str, work: &str| format!("USE d_#; XA START '{id}'; {work}; XA END '{id}'; XA PREPARE '{id}'");
    on_each(&shards, &branch("bad", "UPDATE t_0 SET v = 0 WHERE id = 1; DELETE FROM t_1"))?;
    shards[0].run("XA COMMIT 'bad'")?;
    let after_bad = union(&shards[..1], ROWS)? + "\n1\t1\t0\n1\t2\t12";
    shards[1].run("UPDATE d_1.t_0 SET v = 99 WHERE id = 2; XA COMMIT 'bad'")?;
    follow_once(&archive, &shards, &[])?;
    let bad = archive.text("SELECT gtid FROM rowback.statements WHERE kind = 'delete' LIMIT 1")?;
    assert!(archive.command("log")?.args(["--table", "d.t", "--kind", "delete"]).succeed()?.text().contains("d.t"));

    let undo = |targets: &[String]| archive.command("undo")?.args([&bad, "--apply", "--yes"]).args(targets).outcome();
    assert!(undo(&targets[..1])?.stderr.contains("--target b=URL"));
    undo(&targets)?.success()?;
    assert_eq!(union(&shards, ROWS)?, start.replace("\t12", "\t99"));

    // The second shard has committed its branch only after a transaction that comes later.
    let restore = |flags: &[&str]| {
        archive.command("restore")?.args(&targets).args(["--yes", "--table", "d.t"]).args(flags).succeed()
    };
    restore(&["--as-of", &bad, "--replace"])?;
    assert_eq!(union(&shards, ROWS)?, after_bad);

    let mut follower = Follower::start(&mut follow(&archive, &shards, &[])?)?;
    on_each(&shards, "DROP TABLE d_#.t_0, d_#.t_1")?;
    on_each(&shards, "INSERT INTO d_#.pulse VALUES (#)")?;
    let pulses = "SELECT COUNT(*) FROM d.pulse";
    follower.until("the drop is merged", |_| Ok(archive.text(pulses)? == "2"))?;
    let drop = archive.text("SELECT id FROM rowback.statements WHERE kind = 'ddl'")?;
    restore(&["--before", &drop])?;
    assert_eq!(union(&shards, ROWS)?, after_bad);
    follower.until("the tables are back", |_| Ok(archive.sql("SELECT COUNT(*) FROM d.t")?.text() == "4"))?;

    let verify = || archive.command("verify")?.args(named("source", &shards)).args(["--table", "d.t"]).outcome();
    verify()?.success()?;
    shards[1].run("SET sql_log_bin = 0; UPDATE d_1.t_0 SET v = -1")?;
    let outcome = verify()?;
    assert!(outcome.status == 1 && outcome.text().contains("Shard b"), "{}", outcome.text());

    // Rows cannot be put back into a table that one shard has dropped.
    follower.stop()?;
    shards[0].run("DROP TABLE d_0.pulse")?;
    follow_once(&archive, &shards, &[])?;
    let gone = archive.text("SELECT id FROM rowback.statements WHERE table_name = 'd.pulse' AND kind = 'delete'")?;
    let mut undo = archive.command("undo")?;
    undo.args([&gone, "--apply", "--yes"]).args(&targets).outcome()?.ends(1, &["--source-name a"])?;
    Ok(())
}

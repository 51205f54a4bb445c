//! XA transactions at their most awkward, shards that stop, and what the merge cannot carry.

use anyhow::Result;
use rowback_tests::{Archive, Flavor, Follower, Install, Run, Server, Settings};

use super::{
    assert_history_is_the_log, catch_up, ddl, follow, follow_once, on_each, printed, sorted, start, start_reader, union,
};
use crate::differential::on_each_server;

const SCHEMA: &str =
    "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, v INT); INSERT INTO d.t VALUES (#1, 0), (#2, 0), (#3, 0)";
const ROWS: &str = "SELECT * FROM d.t";

/// Moves `amount` from a row of the first shard to one of the second, up to the commits.
fn prepare(shards: &[Server], id: &str, row: u8, amount: i32) -> Result<()> {
    let work = format!("UPDATE d.t SET v = v + {amount} * (2 * # - 1) WHERE id = #{row}");
    on_each(shards, &format!("XA START '{id}'; {work}; XA END '{id}'; XA PREPARE '{id}'"))
}

fn commit(shard: &Server, id: &str) -> Result<()> {
    shard.run(format!("XA COMMIT '{id}'")).map(drop)
}

/// The totals after each transaction that has rows.
fn totals(archive: &Archive) -> Result<String> {
    let gtids = archive.text("SELECT DISTINCT gtid FROM rowback.statements")?;
    archive.text(&String::from_iter(gtids.lines().map(|gtid| format!("SELECT SUM(v) FROM d.t AS OF '{gtid}';"))))
}

#[test]
fn branches_become_visible_together() -> Result<()> {
    let (shards, archive) = (start(2)?, Archive::new()?);
    on_each(&shards, SCHEMA)?;
    // The first snapshots fall between the commits of one transaction, and another has none yet.
    prepare(&shards, "torn", 1, 5)?;
    prepare(&shards, "whole", 2, 7)?;
    commit(&shards[0], "torn")?;
    let mut follower = Follower::start(&mut follow(&archive, &shards, &[])?)?;
    follower.says("waits for b to decide its branch")?;
    let refusal = archive.sql(ROWS)?;
    assert!(refusal.status == Archive::REFUSED && refusal.stderr.contains("no common point"), "{}", refusal.stderr);
    commit(&shards[1], "torn")?;
    catch_up(&mut follower, &archive, &shards, ROWS)?;

    // Opposite orders, with a local transaction in between, and a row that is changed again at once.
    prepare(&shards, "other", 1, 11)?;
    commit(&shards[0], "whole")?;
    commit(&shards[1], "other")?;
    on_each(&shards, "INSERT INTO d.t VALUES (#4, 0)")?;
    shards[0].run("UPDATE d.t SET v = v + IF(id = 2, 1, -1) WHERE id IN (2, 3)")?;
    commit(&shards[0], "other")?;
    follower.until("the wait shows", |_| {
        Ok(archive.command("status")?.arg("--check").outcome()?.stderr.contains("X'77686f6c65'"))
    })?;
    commit(&shards[1], "whole")?;
    // One id for several transactions, the last of which moves a row.
    for amount in [1, 2] {
        prepare(&shards, "again", 3, amount)?;
        shards.iter().rev().try_for_each(|shard| commit(shard, "again"))?;
    }
    let branch = |work| format!("XA START 'again'; {work}; XA END 'again'; XA PREPARE 'again'");
    shards[0].run(branch("INSERT INTO d.t VALUES (14, 0)"))?;
    shards[1].run(branch("DELETE FROM d.t WHERE id = 14"))?;
    shards.iter().try_for_each(|shard| commit(shard, "again"))?;
    let moved = "SELECT CONCAT(id, row_source) FROM d.t WHERE id = 14";
    follower.until("the row has moved", |_| Ok(archive.text(moved)? == "14a"))?;
    follower.stop()?;

    assert_eq!(totals(&archive)?, ["0"; 8].join("\n"));
    assert_eq!(assert_history_is_the_log(&archive, &start_reader()?)?, 9);
    let gtids = archive.text("SELECT gtid FROM rowback.statements WHERE kind = 'update'")?;
    let (first, last) = (gtids.lines().next().unwrap_or_default(), "latest");
    let history = archive.text(&format!(
        "SELECT kind, row_source FROM changes('d.t', '{first}', '{last}') WHERE 14 IN (old_id, new_id);
         SELECT old_id, new_v - old_v FROM diff('d.t', '{first}', '{last}') WHERE diff_type = 'update';
         SELECT v FROM d.t FOR SYSTEM_TIME ALL WHERE id = 12"
    ))?;
    assert_eq!(history, "insert\tb\ndelete\tb\ninsert\ta\n1\t-11\n2\t1\n3\t-4\n11\t11\n13\t3\n0\n7");
    Ok(())
}

#[test]
fn a_branch_is_found_beyond_all_the_commits_that_fit_in_memory() -> Result<()> {
    let (shards, archive) = (start(2)?, Archive::new()?);
    on_each(&shards, SCHEMA)?;
    follow_once(&archive, &shards, &[])?;
    prepare(&shards, "slow", 1, 5)?;
    commit(&shards[0], "slow")?;
    shards[1].run("UPDATE d.t SET v = v + IF(id = 12, 1, -1) WHERE id IN (12, 13);".repeat(5000))?;
    commit(&shards[1], "slow")?;
    shards[1].run("UPDATE d.t SET v = v + IF(id = 11, 1, -1) WHERE id IN (11, 12)")?;
    follow_once(&archive, &shards, &["--memory=32M"])?;
    let first = archive.text("SELECT gtid FROM rowback.statements WHERE kind = 'update' LIMIT 1")?;
    assert_eq!(archive.text(&format!("SELECT v FROM d.t AS OF '{first}'"))?, "-5\n0\n0\n5\n0\n0");
    assert_eq!(
        archive.text("SELECT v FROM d.t; SELECT COUNT(DISTINCT gtid) FROM rowback.statements")?,
        "-5\n0\n0\n6\n4999\n-5000\n5002"
    );
    Ok(())
}

/// All of it happens within a second or two, which is all that MariaDB's log tells of the order.
#[test]
fn mariadb_shards_feed_a_mysql_replica() -> Result<()> {
    let start = || Server::start_with(&Install::of(Flavor::Mariadb)?, &Settings::default());
    let (shards, archive) = ([start()?, start()?], Archive::new()?);
    on_each(&shards, SCHEMA)?;
    follow_once(&archive, &shards, &[])?;
    let replica = archive.seed_replica(&Install::of(Flavor::Mysql84)?, &[])?;
    let steps = ["TRUNCATE TABLE `d`.`t`", "INSERT INTO d.t VALUES (#1, 0)", "ALTER TABLE d.t MODIFY v SMALLINT"];
    steps.iter().try_for_each(|step| on_each(&shards, step))?;
    prepare(&shards, "x", 1, 5)?;
    shards.iter().rev().try_for_each(|shard| commit(shard, "x"))?;
    follow_once(&archive, &shards, &[])?;
    assert_eq!(ddl(&archive)?, [steps[0], steps[2]]);
    assert!(totals(&archive)?.lines().all(|total| ["0", "NULL"].contains(&total)));
    let (served, truth) = (archive.serve(&[])?, union(&shards, ROWS)?);
    replica.replicate_served(&served, None)?;
    replica.replicates_until("it equals the union", || Ok(sorted(&replica.run(ROWS)?.text()).join("\n") == truth))
}

#[test]
fn an_idle_shard_holds_nothing_up_and_a_dead_one_is_named() -> Result<()> {
    let (mut shards, archive) = (start(2)?, Archive::new()?);
    on_each(&shards, SCHEMA)?;
    let mut follower = Follower::start(&mut follow(&archive, &shards, &[])?)?;
    catch_up(&mut follower, &archive, &shards, ROWS)?;
    shards[0].run("UPDATE d.t SET v = 1")?;
    catch_up(&mut follower, &archive, &shards, ROWS)?;
    shards[1].kill()?;
    let status = || archive.command("status")?.arg("--check").outcome();
    follower.until("it is named", |_| Ok(status()?.stderr.contains("the merge waits for b,")))?;
    shards[0].run("UPDATE d.t SET v = 2")?;
    let own = || {
        Ok::<_, anyhow::Error>(
            archive.sql_command()?.args(["-N", "--source-name=a", "SELECT SUM(v) FROM d.t"]).succeed()?.text(),
        )
    };
    follower.until("the other is stored", |_| Ok(own()? == "6"))?;
    assert_eq!(archive.text("SELECT SUM(v) FROM d.t")?, "3");
    shards[1].start_again()?;
    catch_up(&mut follower, &archive, &shards, ROWS)?;
    follower.until("all is well", |_| Ok(status()?.status == 0))?;
    follower.stop()?;

    // Expiry keeps what the later points need, and their positions.
    let before = printed(&archive, &[])?;
    archive.command("expire")?.args(["--older-than", "1ms", "--yes"]).succeed()?;
    assert_eq!(archive.from_elsewhere()?.text("SELECT SUM(v) FROM d.t")?, "6");
    shards[0].run("UPDATE d.t SET v = 3")?;
    follow_once(&archive, &shards, &[])?;
    assert_eq!(archive.text("SELECT SUM(v), COUNT(row_start) FROM d.t")?, "9\t6");
    let positions =
        |listing: &str| Vec::from_iter(listing.lines().filter(|line| line.contains("end_log_pos")).map(String::from));
    assert!(positions(&printed(&archive, &[])?).starts_with(&positions(&before)));
    Ok(())
}

#[test]
fn a_busy_merge_expires_its_history_and_lets_go_of_its_files() -> Result<()> {
    let (shards, archive) = (start(2)?, Archive::new()?);
    on_each(&shards, SCHEMA)?;
    let mut follower = Follower::start(&mut follow(&archive, &shards, &["--retain=2s", "--raw-retain=1s"])?)?;
    catch_up(&mut follower, &archive, &shards, ROWS)?;
    follower.until("each source has expired twice", |follower| {
        prepare(&shards, "x", 1, 1)?;
        shards.iter().try_for_each(|shard| commit(shard, "x").and_then(|()| shard.rotate()))?;
        assert_eq!(archive.text("SELECT SUM(v), COUNT(row_start) FROM d.t")?, "0\t6");
        let expiries = |name| follower.log().matches(&format!("source=\"{name}\"}}: expired")).count();
        Ok(["a", "b", "global"].into_iter().all(|name| expiries(name) >= 2))
    })?;
    catch_up(&mut follower, &archive, &shards, ROWS)?;
    follower.stop()?;
    archive.sql("SELECT * FROM d.t AS OF 'global.000001:322'")?.ends(Archive::REFUSED, &["expired"])?;
    assert!(!printed(&archive, &[])?.contains("Rotate to global.000002"));
    archive.command("check")?.succeed().map(drop)
}

#[test]
fn a_new_shard_takes_the_tables_of_the_others() -> Result<()> {
    let (shards, archive) = (start(2)?, Archive::new()?);
    on_each(&shards, &format!("{SCHEMA}; CREATE TABLE d.other AS SELECT * FROM d.t"))?;
    follow_once(&archive, &shards[..1], &["--table=d.t"])?;
    archive.command("snapshot")?.args(["--source-name=b", "--table=d.t", "--source", &shards[1].url()]).succeed()?;
    follow_once(&archive, &shards, &[])?;
    assert_eq!(archive.text("SELECT COUNT(*) FROM d.t")?, "6");
    assert_ne!(archive.sql("SELECT COUNT(*) FROM d.other")?.status, 0);

    archive.follow_once(&shards[1].url(), &["--source-name=b", "--table=d.*"])?.success()?;
    let refusal = follow(&archive, &shards, &["--once"])?.outcome()?;
    refusal.ends(2, &["were followed with different tables"]).map(drop)
}

#[test]
fn one_server_under_two_addresses_is_refused() -> Result<()> {
    on_each_server(&Settings::default(), |server| {
        let (url, archive) = (server.url(), Archive::new()?);
        let twice = [format!("--source=a={url}"), format!("--source=b={}", url.replace("127.0.0.1", "localhost"))];
        let refusal = archive.command("follow")?.args(twice).args(["--shards", "--once"]).outcome()?;
        refusal.ends(2, &["the shards a and b are one server"]).map(drop)
    })
}

#[test]
fn changes_that_the_log_lacks_stop_its_readers() -> Result<()> {
    let (shards, archive) = (start(2)?, Archive::new()?);
    on_each(&shards, SCHEMA)?;
    follow_once(&archive, &shards, &[])?;
    shards[1].run("SET binlog_format = STATEMENT; UPDATE d.t SET v = 4")?;
    follow_once(&archive, &shards, &["--no-auto-snapshot"])?;
    assert_eq!(printed(&archive, &[])?.matches("RELOAD DATABASE").count(), 1);
    let refusal = archive.sql(ROWS)?;
    assert!(refusal.status == Archive::REFUSED && refusal.stderr.contains("on the shard b, d.t"), "{}", refusal.stderr);
    follow_once(&archive, &shards, &[])?;
    assert_eq!(archive.text("SELECT SUM(v) FROM d.t")?, "12");
    Ok(())
}

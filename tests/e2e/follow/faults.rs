//! Killed followers, restarted servers, a failover, and a store that goes away.

use std::net::TcpListener;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result};
use rand::prelude::*;
use rowback_tests::{
    Archive, Azurite, Bucket, Follower, GoogleStandIn, Install, Minio, Proxy, Run, Server, Settings, eventually,
    leave_out,
};

use super::{SMALL, assert_equal, bank, following_small, through};

/// So that files are replaced and deleted all the time.
const RESTLESS: [&str; 1] = ["--grace=1s"];

#[test]
fn kills_restarts_and_a_failover_lose_nothing_in_a_folder() -> Result<()> {
    Install::selected()?
        .iter()
        .try_for_each(|install| ordeal(install, &Archive::new()?).with_context(|| install.version.clone()))
}

#[test]
fn kills_restarts_and_a_failover_lose_nothing_on_minio() -> Result<()> {
    let Some(minio) = Minio::start("the ordeal on MinIO")? else { return Ok(()) };
    ordeal(&Install::selected()?[0], &Archive::in_bucket(Minio::bucket_at(minio.port()))?)
}

/// `ROWBACK_KILLS` makes it longer.
fn ordeal(install: &Install, archive: &Archive) -> Result<()> {
    let kills: u32 = env::var("ROWBACK_KILLS").map_or(Ok(6), |kills| kills.parse())?;
    // A server that loses commits in a crash is no oracle.
    let options = ["--max-binlog-size=256K", "--innodb-flush-log-at-trx-commit=2"].map(String::from).to_vec();
    let mut primary = Server::start_with(install, &Settings { options, ..Settings::default() })?;
    let (replica, address) = (primary.replica(&[])?, Proxy::to(primary.port())?);
    let (url, random) = (through(address.port()), &mut StdRng::seed_from_u64(kills.into()));
    bank::open(&primary)?;
    let mut load = Some(bank::Load::on(&primary));
    let (mut follower, mut first) = (archive.follow(&url, &RESTLESS)?, None);
    follower.until("transfers are stored", |_| {
        bank::newest_transfer(archive).map(|newest| first = newest).map(|()| first.is_some())
    })?;
    for kill in 1..=kills {
        thread::sleep(Duration::from_millis(random.random_range(0..1200)));
        drop(follower);
        // Every other one is on a machine that has only the archive's location.
        let elsewhere = archive.from_elsewhere()?;
        follower = if kill % 8 == 4 { &elsewhere } else { archive }.follow(&url, &RESTLESS)?;
        bank::audit_latest(archive)?;
        if kill % 8 == 4 {
            follower.says("connected to")?;
            follower = archive.follow(&url, &RESTLESS)?;
        }
        if [kills / 3, kills / 2].contains(&kill) {
            follower.says("connected to")?;
            if kill == kills / 3 { primary.shut_down() } else { primary.kill() }
                .and_then(|()| primary.start_again())?;
        } else if kill == kills * 5 / 6 {
            follower.says("connected to")?;
            drop(load.take());
            eventually("the replica has it all", || Ok(replica.gtids()? == primary.gtids()?))?;
            primary.kill()?;
            replica.administer("STOP SLAVE; RESET SLAVE ALL")?;
            load = Some(bank::Load::on(&replica));
            address.point_at(Some(replica.port()));
            follower.says("another server has taken over")?;
        }
    }
    drop(load);
    follower.catches_up(archive, &replica)?;
    follower.stop()?;
    let archive = archive.from_elsewhere()?;
    assert_equal(&archive, &replica)?;
    assert!(bank::audit_history(&archive, &first.unwrap_or_default(), 4 * kills as usize)? > 100);
    assert_eq!(
        archive
            .text("SELECT COUNT(*) - COUNT(DISTINCT gtid) FROM rowback.statements WHERE table_name = 'bank.ledger'")?,
        "0"
    );
    assert!(!archive.command("status")?.arg("--check").succeed()?.text().contains("gap"));
    archive.command("check")?.succeed().map(drop)
}

#[test]
fn a_store_that_is_away_or_loses_replies_is_waited_for() -> Result<()> {
    let Some(minio) = Minio::start("an outage of the store")? else { return Ok(()) };
    let (server, road) = (Server::start()?, Proxy::to(minio.port())?);
    let archive = Archive::in_bucket(Minio::bucket_at(road.port()))?;
    bank::open(&server)?;
    let (load, mut follower) = (bank::Load::on(&server), archive.follow(&server.url(), &[])?);
    follower.says("stored a snapshot")?;
    road.point_at(None);
    archive.sql("SELECT 1")?.ends(1, &["s3://bucket/"])?;
    road.point_at(Some(minio.port()));
    // A request gets through, and then its reply is cut off.
    road.cut_after(2500);
    thread::sleep(Duration::from_secs(4));
    road.cut_after(0);
    drop(load);
    follower.catches_up(&archive, &server)?;
    assert_equal(&archive, &server)?;
    archive.command("status")?.env("AWS_SECRET_ACCESS_KEY", "wrong").outcome()?.ends(1, &["403"]).map(drop)
}

#[test]
fn a_folder_that_takes_no_writes_is_waited_for_ever_longer_and_sigterm_stores_what_was_received() -> Result<()> {
    let server = Server::start()?;
    let (archive, mut follower, _) = following_small(&server, &server.url(), &[])?;
    // No commit gets by without a draft, and a file is in the way of their folder.
    let drafts = archive.path().join("drafts");
    let block =
        || eventually("it is blocked", || Ok(fs::remove_dir(&drafts).and_then(|()| fs::write(&drafts, "")).is_ok()));
    block()?;
    server.run("UPDATE d.t SET v = v + 1")?;
    follower.says("writing manifest/")?;
    assert_eq!(archive.text("SELECT SUM(v) FROM d.t")?, "30");
    fs::remove_file(&drafts)?;
    follower.catches_up(&archive, &server)?;
    assert_eq!(archive.text("SELECT SUM(v) FROM d.t; SELECT COUNT(*) FROM d.t FOR SYSTEM_TIME ALL")?, "32\n4");

    // The signal comes in a long wait between two tries, so nothing but the last write can store this update.
    let earlier = retry_waits(&follower).len();
    block()?;
    server.run("UPDATE d.t SET v = v + 1")?;
    let enough = (earlier + 5).max(retry_waits(&follower).len() + 2);
    follower.until("it has tried often", |follower| Ok(retry_waits(follower).len() >= enough))?;
    let waits = retry_waits(&follower).split_off(earlier);
    assert!(waits[..5].is_sorted() && waits[4] > 8 * waits[0], "{waits:?}");
    fs::remove_file(&drafts)?;
    follower.stop()?;
    assert_eq!(archive.text("SELECT SUM(v) FROM d.t")?, "34");
    Ok(())
}

/// In milliseconds.
fn retry_waits(follower: &Follower) -> Vec<u64> {
    follower.log().split("retry_ms=").skip(1).filter_map(|rest| rest.split_once('\n')?.0.parse().ok()).collect()
}

#[test]
fn another_machine_takes_over_in_azures_store() -> Result<()> {
    Azurite::start("following into Azurite")?.map_or(Ok(()), |azurite| take_over_in(azurite.bucket()))
}

#[test]
fn another_machine_takes_over_in_googles_store() -> Result<()> {
    let stand_in = GoogleStandIn::start()?;
    take_over_in(stand_in.bucket())
}

fn take_over_in(bucket: Bucket) -> Result<()> {
    let (server, archive) = (Server::start()?, Archive::in_bucket(bucket)?);
    server.run(SMALL)?;
    archive.follow_once(&server.url(), &[])?.success()?;
    server.run("UPDATE d.t SET v = v + 1")?;
    archive.from_elsewhere()?.follow_once(&server.url(), &[])?.success()?;
    archive.command("compact")?.arg("--grace=0s").succeed()?;
    assert_equal(&archive.from_elsewhere()?, &server)?;
    archive.command("check")?.succeed().map(drop)
}

#[test]
fn a_store_that_hangs_does_not_keep_a_follower_from_ending() -> Result<()> {
    let Some(minio) = Minio::start("a store that hangs")? else { return Ok(()) };
    let (server, road, deaf) = (Server::start()?, Proxy::to(minio.port())?, TcpListener::bind("127.0.0.1:0")?);
    let archive = Archive::in_bucket(Minio::bucket_at(road.port()))?;
    server.run(SMALL)?;
    let mut follower = archive.follow(&server.url(), &[])?;
    follower.catches_up(&archive, &server)?;
    road.point_at(Some(deaf.local_addr()?.port()));
    server.run("UPDATE d.t SET v = v + 1; DO SLEEP(2)")?;
    follower.signal("TERM")?;
    assert!(follower.ends(1)?.contains("the store does not answer"));
    road.point_at(Some(minio.port()));
    archive.follow_once(&server.url(), &[])?.success()?;
    assert_equal(&archive, &server)
}

/// The archive and the cache share a small disk, in a mount namespace of their own.
#[test]
fn a_full_disk_is_named_and_waited_for() -> Result<()> {
    if Command::new("unshare").args(["-rm", "true"]).succeed().is_err() {
        anyhow::ensure!(env::var("CI").is_err(), "CI needs user namespaces");
        leave_out("a full disk", "this machine allows no user namespaces");
        return Ok(());
    }
    let (server, disk) = (Server::start()?, tempfile::TempDir::new()?);
    server.run(SMALL)?;
    let script = r#"
        mount -t tmpfs -o size=64m tmpfs "$DISK"
        export ROWBACK_ARCHIVE="$DISK/archive" ROWBACK_CACHE_DIR="$DISK/cache"
        await() { for _ in $(seq 600); do "$@" && return; sleep 0.1; done; cat "$LOG" >&2; exit 1; }
        has_sum() { [ "$("$ROWBACK" sql -N --format=tsv 'SELECT SUM(v) FROM d.t' 2>/dev/null)" = "$1" ]; }
        "$ROWBACK" follow --source "$URL" 2>"$LOG" &
        trap "kill -9 $!" EXIT
        await has_sum 30
        cat /dev/zero >"$DISK/filler" || "$@" -e 'UPDATE d.t SET v = v + 1'
        await grep -q 'No space left' "$LOG"
        rm "$DISK/filler"
        await has_sum 32
        "$ROWBACK" check"#;
    let (client, log) = (server.connect(rowback_tests::Tool::Client), tempfile::NamedTempFile::new()?);
    let mut shell = Command::new("unshare");
    shell.args(["-rm", "sh", "-euc", script, "sh"]).arg(client.get_program()).args(client.get_args());
    shell.env("DISK", disk.path()).env("HOME", disk.path()).env("LOG", log.path()).env("URL", server.url());
    shell.env("ROWBACK", rowback_tests::program()?).succeed().map(drop)
}

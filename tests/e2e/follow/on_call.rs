//! `doctor`, `status`, metrics and logs.

use anyhow::{Context, Result};
use rowback_tests::{Archive, Install, Proxy, Run, Server, Settings, http_get};
use serde_json::Value;

use super::{SMALL, following_small, through};
use crate::differential::on_each_server;

#[test]
fn doctor_prints_the_statements_that_let_a_follower_start() -> Result<()> {
    let options = ["--binlog-format=MIXED", "--binlog-row-image=MINIMAL", "--log-slave-updates", "--server-id=7"]
        .map(String::from)
        .to_vec();
    on_each_server(&Settings { options, ..Settings::default() }, |server| {
        server.run(format!("{SMALL}; CREATE USER `o'neil`@localhost IDENTIFIED BY 'pw'"))?;
        let (archive, url) = (Archive::new()?, server.url().replace("root@", "o%27neil:pw@"));
        let doctor = || archive.command("doctor")?.args(["--source", &url]).outcome();
        archive.follow_once(&url, &[])?.ends(1, &["binlog_format is MIXED", "GRANT REPLICATION SLAVE"])?;
        assert!(!archive.path().exists());
        let report = doctor()?.ends(1, &["4 faults"])?.text();
        server.run(&report[report.find("\n-- ").context("no statements")?..])?;
        assert!(doctor()?.success()?.text().lines().all(|line| line.starts_with("ok")), "{}", doctor()?.text());
        archive.follow_once(&url, &[])?.success().map(drop)
    })
}

#[test]
fn a_log_that_only_looks_whole_is_not_followed() -> Result<()> {
    let settings = Settings { options: vec!["--binlog-ignore-db=x".into()], ..Settings::default() };
    let (server, archive) = (Server::start_with(&Install::selected()?[0], &settings)?, Archive::new()?);
    archive.follow_once(&server.url(), &[])?.ends(1, &["binlog-ignore-db=x"])?;
    let replica = server.replica(&["--log-slave-updates=OFF", "--loose-replica-preserve-commit-order=OFF"])?;
    archive.follow_once(&replica.url(), &[])?.ends(1, &["does not log what it applies"]).map(drop)
}

#[test]
fn metrics_health_and_status_show_when_the_source_is_away() -> Result<()> {
    let (server, config) = (Server::start()?, concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/rowback.toml"));
    let proxy = Proxy::to(server.port())?;
    let flags = ["--config", config, "--metrics=127.0.0.1:0", "--no-auto-snapshot"];
    let (archive, mut follower, moment) = following_small(&server, &through(proxy.port()), &flags)?;
    let first: Value = serde_json::from_str(follower.log().lines().next().context("no log")?)?;
    let port =
        first["address"].as_str().and_then(|address| address.rsplit_once(':')).context("no address")?.1.parse()?;
    let shows = |line: &str| Ok(http_get(port, "/metrics")?.1.contains(&line.replace(' ', "{source=\"default\"} ")));
    follower
        .until("it is healthy", |_| Ok(http_get(port, "/healthz")?.0 == 200 && shows("rowback_tables_exact 1")?))?;
    assert!(
        shows("rowback_lag_seconds ")?
            && shows("rowback_seconds_until_purge ")?
            && shows("rowback_compaction_backlog_runs ")?
    );
    let monitor = archive.from_elsewhere()?;
    let status = monitor.command("status")?.args(["--check", "--max-lag=1m"]).succeed()?.text();
    let gtids = moment.gtids.unwrap_or_default();
    for expected in ["follower   running", &format!("retrieved  {gtids}"), &format!("archived   {gtids}"), "█]"] {
        assert!(status.contains(expected), "no {expected:?} in\n{status}");
    }

    server.run("SET binlog_format = STATEMENT; UPDATE d.t SET v = 0")?;
    follower.until("the table counts", |_| shows("rowback_tables_not_exact 1"))?;
    assert!(monitor.command("status")?.arg("--check").outcome()?.ends(1, &["d.t"])?.text().contains("·]"));
    proxy.point_at(None);
    follower.until("it is unhealthy", |_| {
        Ok(http_get(port, "/healthz")? == (503, "default: not connected to the source\n".into()))
    })?;
    let is_behind =
        || Ok(monitor.command("status")?.args(["--check", "--max-lag=2s"]).outcome()?.stderr.contains("behind"));
    follower.until("the monitor sees the lag", |_| is_behind())?;
    follower.stop()?.lines().try_for_each(|line| serde_json::from_str::<Value>(line).map(drop))?;
    Ok(())
}

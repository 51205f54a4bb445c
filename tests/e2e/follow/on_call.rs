//! `doctor`, `status`, metrics and logs.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result};
use rowback_tests::{Archive, Flavor, Install, Proxy, Run, Server, Settings, http_get};
use serde_json::Value;

use super::{SMALL, following_small, through};
use crate::differential::on_each_server;

/// Requires that `doctor` printed a line that starts with each of these verdicts and checks.
fn assert_finds(report: &str, findings: &[&str]) {
    let lines = Vec::from_iter(report.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
    for finding in findings {
        assert!(lines.iter().any(|line| line.starts_with(finding)), "no {finding:?} in\n{report}");
    }
}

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
        let (set_up, own): (_, &[_]) = match server.flavor() {
            Flavor::Mysql57 => ("DO 0", &["advice binlog_rows_query_log_events OFF"]),
            Flavor::Mariadb => (
                "SET GLOBAL binlog_expire_logs_seconds = 3600, GLOBAL binlog_annotate_row_events = OFF",
                &[
                    "advice log expiry 3600",
                    "advice binlog_row_metadata NO_LOG",
                    "advice binlog_annotate_row_events OFF",
                ],
            ),
            _ => (
                "SET GLOBAL binlog_expire_logs_seconds = 3600",
                &[
                    "advice log expiry 3600",
                    "advice binlog_row_metadata MINIMAL",
                    "advice binlog_rows_query_log_events OFF",
                ],
            ),
        };
        server.run(set_up)?;
        let report = doctor()?.ends(1, &["4 faults"])?.text();
        assert_finds(&report, own);
        assert_finds(
            &report,
            &["FATAL binlog_format MIXED", "advice binlog_row_image MINIMAL", "advice sync_binlog 0"],
        );
        assert_finds(&report, &["FATAL SELECT", "FATAL REPLICATION CLIENT", "FATAL REPLICATION SLAVE"]);
        assert_finds(&report, &["advice SHOW VIEW", "advice TRIGGER", "advice EVENT", "advice LOCK TABLES"]);
        server.run(&report[report.find("\n-- ").context("no statements")?..])?;
        assert!(doctor()?.success()?.text().lines().all(|line| line.starts_with("ok")), "{}", doctor()?.text());
        archive.follow_once(&url, &[])?.success().map(drop)
    })
}

#[test]
fn a_log_that_only_looks_whole_is_not_followed() -> Result<()> {
    let settings =
        Settings { without_gtids: true, options: vec!["--binlog-ignore-db=x".into()], ..Settings::default() };
    let (server, archive) = (Server::start_with(&Install::selected()?[0], &settings)?, Archive::new()?);
    archive.follow_once(&server.url(), &[])?.ends(1, &["binlog-ignore-db=x"])?;
    let options = ["--log-slave-updates=OFF", "--loose-replica-preserve-commit-order=OFF", "--replicate-ignore-db=y"];
    let replica = server.replica(&options)?;
    archive.follow_once(&replica.url(), &[])?.ends(1, &["does not log what it applies"])?;
    let doctor = |server: &Server| archive.command("doctor")?.args(["--source", &server.url()]).outcome()?.ends(1, &[]);
    assert_finds(&doctor(&replica)?.text(), &["FATAL log filters binlog-ignore-db=x", "advice replication filters"]);
    if server.flavor() == Flavor::Mariadb {
        assert_finds(&doctor(&server)?.text(), &["advice server_id 1"]);
    } else {
        server.run("SET GLOBAL server_id = 0")?;
        assert_finds(&doctor(&server)?.text(), &["FATAL server_id 0", "advice gtid_mode OFF"]);
    }
    Ok(())
}

/// The values on one page of metrics, by their names less the prefix.
fn metrics(port: u16) -> Result<HashMap<String, f64>> {
    let page = http_get(port, "/metrics")?.1;
    let samples = page.lines().filter_map(|line| line.strip_prefix("rowback_")?.split_once("{source=\"default\"} "));
    samples.map(|(name, value)| Ok((name.to_owned(), value.parse()?))).collect()
}

/// The number that follows `label` in a report, and its unit.
fn quantity<'a>(report: &'a str, label: &str) -> Result<(f64, &'a str)> {
    let mut words =
        report.split_once(label).with_context(|| format!("no {label:?} in\n{report}"))?.1.split_whitespace();
    let (number, unit) = words.next().zip(words.next()).context("no quantity")?;
    Ok((number.parse()?, unit.trim_end_matches([',', ')'])))
}

/// Holds the sizes in a report of `status` to those of the files that the archive lists.
fn assert_sizes(archive: &Archive, status: &str) -> Result<()> {
    for (label, files) in
        [("1 table (", "table_name = 'd.t'"), ("commit log", "kind = 'commit_log'"), ("raw log", "kind = 'raw_log'")]
    {
        let bytes: f64 = archive.text(&format!("SELECT SUM(size_bytes) FROM rowback.files WHERE {files}"))?.parse()?;
        let (number, unit) = quantity(status, label)?;
        let scale = if unit == "KiB" { 1024.0 } else { 1.0 };
        assert!((number - bytes / scale).abs() < 0.1, "{label} has {bytes} bytes:\n{status}");
    }
    Ok(())
}

#[test]
fn metrics_health_and_status_show_when_the_source_is_away() -> Result<()> {
    const EXPIRY_SECONDS: f64 = 2.0 * 86_400.0;
    let (server, config) = (Server::start()?, concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/rowback.toml"));
    server.run(match server.flavor() {
        Flavor::Mysql57 => "SET GLOBAL expire_logs_days = 2",
        _ => "SET GLOBAL binlog_expire_logs_seconds = 2 * 86400",
    })?;
    let (proxy, started) = (Proxy::to(server.port())?, Instant::now());
    let flags = ["--config", config, "--metrics=127.0.0.1:0", "--no-auto-snapshot"];
    let (archive, mut follower, moment) = following_small(&server, &through(proxy.port()), &flags)?;
    let first: Value = serde_json::from_str(follower.log().lines().next().context("no log")?)?;
    let port =
        first["address"].as_str().and_then(|address| address.rsplit_once(':')).context("no address")?.1.parse()?;
    let shows = |line: &str| Ok(http_get(port, "/metrics")?.1.contains(&line.replace(' ', "{source=\"default\"} ")));
    follower
        .until("it is healthy", |_| Ok(http_get(port, "/healthz")?.0 == 200 && shows("rowback_tables_exact 1")?))?;
    let monitor = archive.from_elsewhere()?;
    let status = monitor.command("status")?.args(["--check", "--max-lag=1m"]).succeed()?.text();
    let gtids = moment.gtids.unwrap_or_default();
    for expected in ["follower   running", &format!("retrieved  {gtids}"), &format!("archived   {gtids}"), "█]"] {
        assert!(status.contains(expected), "no {expected:?} in\n{status}");
    }

    let before = metrics(port)?;
    assert_eq!(["connected", "snapshot_tables_total", "snapshot_rows_total"].map(|name| before[name]), [1.0, 1.0, 2.0]);
    server.run("UPDATE d.t SET v = v + 1; INSERT INTO d.t VALUES (3, 30)")?;
    follower.catches_up(&archive, &server)?;
    follower.until("the changes and their runs are counted", |_| {
        let (now, runs) =
            (metrics(port)?, "SELECT COUNT(*), IFNULL(SUM(size_bytes), 0) FROM rowback.files WHERE kind = 'run'");
        let backlog = format!("{}\t{}", now["compaction_backlog_runs"], now["compaction_backlog_bytes"]);
        let growth = ["transactions_total", "row_changes_total"].map(|name| now[name] - before[name]);
        Ok(growth == [2.0, 3.0] && archive.text(runs)? == backlog)
    })?;

    server.run("SET binlog_format = STATEMENT; UPDATE d.t SET v = 0")?;
    follower.until("the table counts", |_| shows("rowback_tables_not_exact 1"))?;
    assert!(monitor.command("status")?.arg("--check").outcome()?.ends(1, &["d.t"])?.text().contains("·]"));
    proxy.point_at(None);
    let cut = Instant::now();
    follower.until("it is unhealthy", |_| {
        Ok(http_get(port, "/healthz")? == (503, "default: not connected to the source\n".into()))
    })?;
    let is_behind =
        || Ok(monitor.command("status")?.args(["--check", "--max-lag=2s"]).outcome()?.stderr.contains("behind"));
    follower.until("the monitor sees the lag", |_| is_behind())?;
    let (away, now) = (cut.elapsed().as_secs_f64(), metrics(port)?);
    // Some servers' logs have only whole seconds.
    let is_possible = |lag: f64| (away..started.elapsed().as_secs_f64() + 1.0).contains(&lag);
    assert!(is_possible(now["lag_seconds"]) && is_possible(EXPIRY_SECONDS - now["seconds_until_purge"]), "{now:?}");
    assert!(now["connected"] == 0.0 && now["faults_total"] > 0.0, "{now:?}");
    follower.stop()?.lines().try_for_each(|line| serde_json::from_str::<Value>(line).map(drop))?;

    let status = monitor.command("status")?.succeed()?.text();
    let (behind, unit) = quantity(&status, "  behind ")?;
    let is_near = (2.0..started.elapsed().as_secs_f64() + 2.0).contains(&behind);
    assert!(if unit == "seconds" { is_near } else { started.elapsed().as_secs() > 60 }, "{status}");
    assert_sizes(&monitor, &status)
}

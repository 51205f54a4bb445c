//! Joining a cluster, being refused by it, and what its members get to know.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use rowback_tests::{
    Archive, Cluster, Daemon, Flavor, Install, Minio, Proxy, Run, Server, Settings, eventually, program,
};

use super::{CHECKSUMS, archived, files_in};

const SMALL: &str =
    "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, word TEXT); INSERT INTO d.t VALUES (1, 'a'), (2, 'b')";

const LOOPBACK: &str = "0100007F";

fn small_archive() -> Result<(Server, Archive)> {
    let (server, archive) = (Server::start()?, Archive::new()?);
    server.run(SMALL)?;
    archive.snapshot(&server).map(|_| (server, archive))
}

#[test]
fn a_cluster_that_is_not_there_is_named() -> Result<()> {
    let (server, archive) = small_archive()?;
    let closed = TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
    let query = |address: &str| archive.command("sql")?.args(["TABLE d.t", "--cluster", address]).outcome();
    query(&closed)?.ends(1, &[&format!("cannot reach a scheduler at {closed}"), "refused"])?;
    query(&server.port().to_string())?.ends(1, &["cannot reach a scheduler"])?;
    archive.command("worker")?.args(["--scheduler", &closed]).outcome()?.ends(1, &["cannot reach a scheduler"])?;
    let cluster = Cluster::start()?;
    archive.command("scheduler")?.args(["--listen", &cluster.address]).outcome()?.ends(1, &["cannot listen"])?;
    query(&cluster.address)?.ends(1, &["has no worker", "rowback worker --scheduler"]).map(drop)
}

#[test]
fn a_worker_is_dropped_when_it_dies_and_outlives_its_scheduler() -> Result<()> {
    let (cluster, (_server, archive)) = (Cluster::start()?, small_archive()?);
    let (address, victim) = (cluster.address.clone(), cluster.worker(|worker| worker)?);
    let archive = archive.on(&address);
    victim.signal("KILL")?;
    eventually("the scheduler has dropped it", || Ok(cluster.scheduler.log().contains("heartbeat timed out")))?;

    let mut worker = cluster.worker(|worker| worker)?;
    assert_eq!(archive.text("TABLE d.t")?, "1\ta\n2\tb");
    drop(cluster);
    eventually("the worker has noticed", || Ok(worker.log().contains("will join again")))?;
    let _cluster = Cluster::start_at(&address)?;
    eventually("the worker is back", || Ok(worker.log().matches("joined the cluster").count() == 2))?;
    assert_eq!(archive.text("TABLE d.t")?, "1\ta\n2\tb");

    worker.signal("TERM")?;
    assert_eq!(worker.wait()?, Some(0));
    assert_eq!(worker.home().read_dir()?.count(), 0, "it keeps no index, nor anything else");
    Ok(())
}

#[test]
fn nothing_listens_beyond_loopback_unless_told_to() -> Result<()> {
    let cluster = Cluster::start_at("0")?;
    let worker = cluster.worker(|worker| worker)?;
    assert_eq!(listening_hosts(&cluster.scheduler)?, [LOOPBACK]);
    assert_eq!(listening_hosts(&worker)?, [LOOPBACK; 2]);
    Ok(())
}

/// As the kernel's tables spell them.
fn listening_hosts(daemon: &Daemon) -> Result<Vec<String>> {
    const LISTENING: &str = "0A";
    let links = fs::read_dir(format!("/proc/{}/fd", daemon.id()))?.filter_map(|fd| fd.ok()?.path().read_link().ok());
    let links = Vec::from_iter(links.map(|link| link.display().to_string()));
    let sockets = fs::read_to_string("/proc/net/tcp")? + &fs::read_to_string("/proc/net/tcp6").unwrap_or_default();
    let host = |line: &str| {
        let [_, address, _, LISTENING, _, _, _, _, _, inode, ..] = Vec::from_iter(line.split_whitespace())[..] else {
            return None;
        };
        address.split(':').next().filter(|_| links.contains(&format!("socket:[{inode}]"))).map(String::from)
    };
    Ok(sockets.lines().filter_map(host).collect())
}

#[test]
fn another_version_is_refused_by_name() -> Result<()> {
    let (cluster, folder, own) =
        (Cluster::start()?, tempfile::tempdir()?, concat!("Rowback ", env!("CARGO_PKG_VERSION")));
    let (other, copy) = (own.replace(char::is_numeric, "9"), folder.path().join("rowback"));
    let patch = format!("s/{}/{other}/g", own.replace('.', "\\."));
    Command::new("sed").env("LC_ALL", "C").arg(patch).arg(program()?).stdout(fs::File::create(&copy)?).status()?;
    fs::set_permissions(&copy, fs::Permissions::from_mode(0o700))?;
    let run =
        |words: &[&str]| Command::new(&copy).args(words).arg(&cluster.address).env("HOME", folder.path()).outcome();
    run(&["worker", "--scheduler"])?.ends(1, &[&format!("this worker is {other}"), own, "the same version"])?;
    run(&["compact", "--cluster"])?.ends(1, &[&format!("this program is {other}"), own]).map(drop)
}

#[test]
fn only_who_has_the_workers_key_gets_work_done() -> Result<()> {
    let (cluster, (_server, archive)) = (Cluster::start()?, small_archive()?);
    let _worker = cluster.worker(|worker| worker.env("ROWBACK_CLUSTER_KEY", "the key of this cluster"))?;
    let archive = archive.on(&cluster.address);
    let query = |key| archive.sql_command()?.arg("TABLE d.t").env("ROWBACK_CLUSTER_KEY", key).outcome();
    assert_eq!(query("the key of this cluster")?.success()?.text(), "id\tword\n1\ta\n2\tb");
    query("the key of another cluster")?.ends(1, &["a worker has another key"])?;
    query("short")?.ends(2, &["at least 16"])?;
    archive.sql("TABLE d.t")?.ends(1, &["a worker has another key"]).map(drop)
}

#[test]
fn a_worker_gets_no_password_from_a_job() -> Result<()> {
    let (cluster, (server, archive)) = (Cluster::start()?, small_archive()?);
    server.administer("CREATE USER loader IDENTIFIED BY 'sesame'; GRANT ALL ON *.* TO loader")?;
    let (archive, url) = (archive.on(&cluster.address), format!("mysql://loader:sesame@127.0.0.1:{}", server.port()));
    let fresh = Archive::new()?.on(&cluster.address);
    let restore = || archive.command("restore")?.args(["--target", &url, "--yes", "--rename=d=e"]).outcome();
    let snapshot = || fresh.command("snapshot")?.args(["--source", &url, "--table=d.t"]).outcome();

    let mut worker = cluster.worker(|worker| worker)?;
    snapshot()?.ends(1, &["the worker on 127.0.0.1", "access denied", "MYSQL_PWD"])?;
    restore()?.ends(1, &["the worker on 127.0.0.1", "access denied", "MYSQL_PWD"])?;
    worker.signal("TERM").and_then(|()| worker.wait())?;

    let _worker = cluster.worker(|worker| worker.env("MYSQL_PWD", "sesame"))?;
    restore()?.success().and_then(|_| snapshot()?.success())?;
    assert_eq!([server.run("SELECT * FROM e.t")?.text(), fresh.text("TABLE d.t")?], ["1\ta\n2\tb"; 2]);
    Ok(())
}

#[test]
fn a_worker_with_another_store_under_the_same_name_gets_nothing_published() -> Result<()> {
    let (Some(ours), Some(theirs)) = (Minio::start("two stores")?, Minio::start("two stores")?) else { return Ok(()) };
    let (cluster, server) = (Cluster::start()?, Server::start()?);
    let _worker = cluster.worker(|worker| worker.envs(Minio::bucket_at(theirs.port()).environment))?;
    let archive = Archive::in_bucket(Minio::bucket_at(ours.port()))?;
    let run =
        |words: &[&str]| archive.command(words[0])?.args(&words[1..]).args(["--cluster", &cluster.address]).outcome();
    server.run(SMALL)?;
    run(&["snapshot", "--source", &server.url()])?.ends(1, &["does not show here"])?;
    archive.sql("TABLE d.t")?.ends(1, &["there is no archive"])?;
    archive.snapshot(&server)?;
    run(&["sql", "TABLE d.t"])?.ends(1, &["is missing", "worker"]).map(drop)
}

/// The address is a proxy's, which leads the client to one server and then the worker to another.
#[test]
fn a_worker_reads_no_other_server_than_the_clients() -> Result<()> {
    let (cluster, install) = (Cluster::start()?, Install::of(Flavor::Mariadb)?);
    let start =
        || Server::start_with(&install, &Settings { options: vec!["--server-id=1".into()], ..Settings::default() });
    let (ours, theirs, archive) = (start()?, start()?, Archive::new()?.on(&cluster.address));
    ours.run(SMALL).and_then(|_| theirs.run(SMALL))?;
    let (worker, proxy) = (cluster.worker(|worker| worker)?, Proxy::to(ours.port())?);
    worker.signal("STOP")?;
    let mut snapshot = archive.command("snapshot")?;
    snapshot.args(["--source", &format!("mysql://root@127.0.0.1:{}", proxy.port())]);
    ours.run("SET GLOBAL log_output = 'TABLE', GLOBAL general_log = ON")?;
    std::thread::scope(|scope| {
        let snapshot = scope.spawn(|| snapshot.outcome());
        let marks = "SELECT COUNT(*) FROM mysql.general_log WHERE argument LIKE 'DO GET_LOCK%'";
        eventually("the client has marked its server", || Ok(ours.run(marks)?.text() == "1"))?;
        proxy.lead_next_to(theirs.port());
        worker.signal("CONT")?;
        let outcome = snapshot.join().map_err(|_| anyhow!("the job's thread panicked"))??;
        outcome.ends(1, &["is not the one that the client reads"]).map(drop)
    })
}

#[test]
fn workers_filter_aggregate_and_pick_the_top_rows() -> Result<()> {
    let (cluster, archive) = (Cluster::start()?, Archive::new()?);
    let (_worker, server) = (cluster.worker(|worker| worker)?, archived(&archive)?);
    let archive = archive.on(&cluster.address);
    let queries = [
        (
            "",
            "SELECT MIN(word), MAX(word COLLATE utf8mb4_bin), SUM(word LIKE 'C%'), SUM(word LIKE 'DD%') FROM d.t WHERE word > 'B'",
            "[AggregateExec",
        ),
        ("", "SELECT id FROM d.t WHERE day + INTERVAL 1 DAY > '2021-1-1' ORDER BY k * 2, id LIMIT 3", "[SortExec"),
        ("SET time_zone = '+08:00';", "SELECT SUM(UNIX_TIMESTAMP(day)) FROM d.t", "[AggregateExec"),
        // It ends while tasks are under way.
        ("", "SELECT * FROM d.t LIMIT 5", "["),
        ("SET @start = 'AB%';", "SELECT COUNT(*) FROM d.t WHERE word LIKE @start", ""),
    ];
    for (setting, query, steps) in queries {
        assert_eq!(archive.text(&format!("{setting}{query}"))?, server.run(format!("{setting}{query}"))?.text());
        let plan = archive.text(&format!("{setting}EXPLAIN {query}"))?;
        assert!(plan.split_once("workers=").map_or(steps.is_empty(), |(_, sent)| sent.starts_with(steps)), "{plan}");
    }

    let [alone, clustered] = [tempfile::tempdir()?, tempfile::tempdir()?];
    for (archive, out) in [(&archive.from_elsewhere()?, &alone), (&archive, &clustered)] {
        archive
            .command("export")?
            .args(["--format=csv", "--table=d.t", "--where=word LIKE 'A%'", "--out"])
            .arg(out.path())
            .succeed()?;
    }
    assert!(files_in(alone.path())? == files_in(clustered.path())?);

    let target = Server::start()?;
    let restore = |flags: &[&str]| archive.command("restore")?.args(["--target", &target.url()]).args(flags).succeed();
    let estimate = |flags: &[&str]| {
        let plan: serde_json::Value =
            serde_json::from_slice(&restore(&[&["--dry-run", "--format=json"], flags].concat())?.stdout)?;
        plan["estimate"]["bytes"].as_f64().zip(plan["estimate"]["seconds"].as_f64()).context("no estimate")
    };
    let (bytes, seconds) = estimate(&[])?;
    let texts: f64 = server.run("SELECT SUM(LENGTH(CONCAT_WS(',', id, k, word, day))) + (SELECT SUM(LENGTH(CONCAT(word, id))) FROM d.words) FROM d.t")?.text().parse()?;
    assert!((0.8..1.25).contains(&(bytes / texts)) && seconds > 0.0, "{bytes} for {texts}");
    assert!(estimate(&["--max-rate=1M"])?.1 >= bytes / f64::from(1 << 20));
    assert!(restore(&["--dry-run"])?.text().contains("to load, from"));
    restore(&["--yes"])?;
    assert_eq!(target.run(CHECKSUMS)?.text(), server.run(CHECKSUMS)?.text());
    Ok(())
}

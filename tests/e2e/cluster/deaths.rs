//! Each job, with a worker that dies in the middle of a task.

use std::process::Command;
use std::thread;

use anyhow::{Result, anyhow};
use rowback_tests::{Archive, Cluster, Daemon, Minio, Outcome, Proxy, Run, Server, eventually};

use super::{CHECKSUMS, SMALL_MEMORY, archived, assert_equal, files_in};

/// An archive in MinIO, and a cluster with one worker that lives.
struct Scene {
    minio: Minio,
    cluster: Cluster,
    _survivor: Daemon,
    archive: Archive,
    source: Server,
}

impl Scene {
    fn start(test: &str) -> Result<Option<Self>> {
        let Some(minio) = Minio::start(test)? else { return Ok(None) };
        let (cluster, bucket) = (Cluster::start()?, Minio::bucket_at(minio.port()));
        let _survivor = cluster.worker(|worker| worker.envs(bucket.environment.clone()))?;
        let archive = Archive::in_bucket(bucket)?;
        Ok(Some(Self { source: archived(&archive)?, minio, cluster, _survivor, archive }))
    }

    fn has_lease(&self) -> Result<bool> {
        Ok(!Command::new("find")
            .arg(self.minio.bucket_folder())
            .args(["-name", "*.lease"])
            .succeed()?
            .stdout
            .is_empty())
    }

    /// A second worker gets `signal` once the store has sent it so many bytes, and while it waits for more.
    fn losing_a_worker(&self, job: &mut Command, signal: &str, after_bytes: u64) -> Result<(Outcome, Daemon)> {
        let proxy = Proxy::to(self.minio.port())?;
        let victim = self.cluster.worker(|worker| worker.envs(Minio::bucket_at(proxy.port()).environment))?;
        let job_name = job.get_args().next().unwrap_or_default().to_owned();
        proxy.stall_after(after_bytes);
        thread::scope(|scope| {
            let job = scope.spawn(|| job.args(["--cluster", &self.cluster.address]).succeed());
            eventually("the worker is in a task", || Ok(proxy.is_stalled() || job.is_finished()))?;
            assert!(!job.is_finished(), "the job ended without that worker: {:?}", job.join());
            assert!(job_name == "sql" || self.has_lease()?, "{job_name:?} holds no lease");
            victim.signal(signal)?;
            Ok((job.join().map_err(|_| anyhow!("the job's thread panicked"))??, victim))
        })
    }
}

#[test]
fn queries_and_exports_are_what_one_process_gives() -> Result<()> {
    let Some(scene) = Scene::start("reading on a cluster")? else { return Ok(()) };
    let queries = [
        "SELECT * FROM d.t",
        "SELECT k % 7, COUNT(*), SUM(id * 2), MAX(word) FROM d.t WHERE word LIKE 'A%' GROUP BY 1 ORDER BY 1",
        "SELECT t.id, w.word FROM d.t JOIN d.words w USING (id) ORDER BY t.day DESC, id LIMIT 20",
    ];
    for query in queries {
        let (found, _) = scene.losing_a_worker(scene.archive.sql_command()?.args(["-N", query]), "KILL", 200_000)?;
        assert!(found.text() == scene.source.run(query)?.text(), "{query}");
    }
    for format in ["parquet", "csv", "sql"] {
        let [alone, clustered] = [tempfile::tempdir()?, tempfile::tempdir()?];
        let export = |folder: &tempfile::TempDir| {
            let mut command = scene.archive.command("export")?;
            command.args(["--format", format, "--out"]).arg(folder.path().join("out"));
            anyhow::Ok(command)
        };
        let said = export(&alone)?.succeed()?.stderr;
        assert_eq!(scene.losing_a_worker(&mut export(&clustered)?, "KILL", 200_000)?.0.stderr, said);
        let [alone, clustered] = [files_in(alone.path())?, files_in(clustered.path())?];
        assert_eq!(Vec::from_iter(clustered.keys()), Vec::from_iter(alone.keys()));
        assert!(clustered == alone, "{format}");
    }
    Ok(())
}

/// A stopped worker keeps its connection to the server and its transaction, as a machine does that has lost its power.
#[test]
fn a_restore_loads_each_row_once() -> Result<()> {
    let Some(scene) = Scene::start("restoring on a cluster")? else { return Ok(()) };
    for signal in ["KILL", "STOP"] {
        let (target, mut restore) = (Server::start()?, scene.archive.command("restore")?);
        let (_, victim) = scene.losing_a_worker(restore.args(["--yes", "--target", &target.url()]), signal, 600_000)?;
        if signal == "STOP" {
            victim.signal("CONT")?;
            eventually("it has come back", || Ok(victim.log().matches("joined the cluster").count() == 2))?;
        }
        let listing = format!("{CHECKSUMS}; SHOW TABLES FROM d; SHOW CREATE TABLE d.t");
        assert_eq!(target.run(&listing)?.text(), scene.source.run(&listing)?.text());
    }
    Ok(())
}

#[test]
fn a_compaction_and_a_snapshot_publish_one_attempt_of_each_task_in_one_entry() -> Result<()> {
    let Some(scene) = Scene::start("writing on a cluster")? else { return Ok(()) };
    let fresh = Archive::in_bucket(Minio::bucket_at(scene.minio.port()))?;
    let (mut compact, mut snapshot) = (scene.archive.command("compact")?, fresh.command("snapshot")?);
    snapshot.args(["--source", &scene.source.url()]);
    // Only the answers to its puts come back to a worker that takes a snapshot.
    for (archive, job, after_bytes) in [(&scene.archive, &mut compact, 1_000_000), (&fresh, &mut snapshot, 1)] {
        let entries = || archive.folder_in(&scene.minio).join("manifest").read_dir().map_or(0, Iterator::count);
        let before = entries();
        scene.losing_a_worker(job.arg(SMALL_MEMORY), "KILL", after_bytes)?;
        assert_eq!(entries(), before + 1);
        assert_equal(archive, &scene.source)?;
        archive.command("compact")?.arg("--grace=0s").succeed()?;
        archive.command("check")?.succeed()?;
        let named = archive.text("SELECT COUNT(DISTINCT object) FROM rowback.files WHERE object LIKE 'tiles/%'")?;
        let stored = archive.folder_in(&scene.minio).join("tiles").read_dir()?.count();
        assert_eq!(stored.to_string(), named, "a lost attempt's tiles stay");
        assert_equal(archive, &scene.source)?;
    }
    assert_eq!(scene.archive.text("SELECT COUNT(*) FROM rowback.files WHERE kind = 'run'")?, "0");
    Ok(())
}

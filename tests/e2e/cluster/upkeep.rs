//! A long job beside a compaction that deletes what it replaces at once.

use std::{fs, thread};

use anyhow::{Result, anyhow};
use rowback_tests::{Archive, Cluster, Minio, Proxy, Run, eventually};

use super::{SMALL_MEMORY, archived, files_in};

#[test]
fn a_jobs_files_stay_until_it_ends_and_it_does_without_them_if_it_has_lost_its_lease() -> Result<()> {
    let Some(minio) = Minio::start("leases")? else { return Ok(()) };
    let (cluster, proxy) = (Cluster::start()?, Proxy::to(minio.port())?);
    let _worker = cluster.worker(|worker| worker.envs(Minio::bucket_at(proxy.port()).environment))?;
    for keeps_lease in [true, false] {
        let archive = Archive::in_bucket(Minio::bucket_at(minio.port()))?;
        let (_source, folder, outs) = (archived(&archive)?, archive.folder_in(&minio), tempfile::tempdir()?);
        let export = |name, flags: &[&str]| {
            archive.command("export")?.args(["--format=sql", "--out"]).arg(outs.path().join(name)).args(flags).succeed()
        };
        let query = |flags: &[&str]| archive.sql_command()?.arg("TABLE d.t").args(flags).succeed();
        let compact = || archive.command("compact")?.args([SMALL_MEMORY, "--grace=0s"]).succeed().map(|it| it.text());
        let leases = || folder.join("leases").read_dir().map_or(0, Iterator::count);
        let rows = export("alone", &[]).and_then(|_| query(&[]))?.stdout;

        proxy.stall_after(1);
        thread::scope(|scope| {
            let flags = ["--cluster", &cluster.address];
            let jobs = [scope.spawn(move || export("clustered", &flags)), scope.spawn(move || query(&flags))];
            eventually("both jobs wait", || Ok(proxy.is_stalled() && leases() == 2))?;
            if !keeps_lease {
                fs::remove_dir_all(folder.join("leases"))?;
            }
            assert_eq!(compact()?.ends_with("deleted 0 old objects."), keeps_lease);
            proxy.stall_after(0);
            let [exported, queried] = jobs.map(|job| job.join().map_err(|_| anyhow!("the job's thread panicked"))?);
            assert!(exported.and(queried)?.stdout == rows);
            anyhow::Ok(())
        })?;
        // Where one statement ends and the next begins depends on the files.
        let values = files_in(outs.path())?.into_values().map(|script| {
            let lines = String::from_utf8_lossy(&script).into_owned();
            Vec::from_iter(lines.lines().filter(|it| it.starts_with('(')).map(|it| it[..it.len() - 1].to_owned()))
        });
        let values = Vec::from_iter(values);
        assert!(values[0].len() > 200_000 && values[0] == values[1]);
        assert_eq!(leases(), 0);
        assert!(!keeps_lease || !compact()?.ends_with("deleted 0 old objects."));
    }
    Ok(())
}

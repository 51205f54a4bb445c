//! The bar that the client draws for what all workers do.

use anyhow::{Context, Result};
use rowback_tests::{Archive, Cluster, Server, Terminal};

use super::{SMALL_MEMORY, archived};

#[test]
fn one_bar_counts_the_rows_of_the_whole_job() -> Result<()> {
    let (cluster, archive, out) = (Cluster::start()?, Archive::new()?, tempfile::tempdir()?);
    let _workers = (cluster.worker(|worker| worker)?, cluster.worker(|worker| worker)?);
    let (source, target) = (archived(&archive)?, Server::start()?);
    let (archive, fresh) = (archive.on(&cluster.address), Archive::new()?.on(&cluster.address));
    let folder = out.path().to_string_lossy();
    let jobs: [(_, &[&str], _, u64); 5] = [
        (&archive, &["sql", "SELECT SUM(k) FROM d.t JOIN d.words USING (id)"], "querying", 240_000),
        (&archive, &["export", "--format=csv", "--out", &folder], "export", 240_000),
        (&archive, &["restore", "--yes", "--target", &target.url()], "restoring", 240_000),
        (&archive, &["compact"], "compacting", 69_000),
        (&fresh, &["snapshot", "--source", &source.url()], "reading the server", 240_000),
    ];
    for (archive, words, label, rows) in jobs {
        let screen = Terminal::run(archive.command(words[0])?.args(&words[1..]).arg(SMALL_MEMORY), "")?.succeed()?;
        let (done, total) = last_bar(&screen, label).with_context(|| format!("no bar for {label}: {screen:?}"))?;
        // InnoDB's estimates are rough.
        assert!((rows / 2..rows * 3 / 2).contains(&total), "{label} counts {total} rows");
        // A join's keys spare a part of its other side.
        assert!(done > rows / 4, "{label} ends at {done} of {total}");
        assert!(!screen.rsplit("\x1b[2K").next().unwrap_or_default().contains(" left"), "the bar stays: {screen:?}");
    }
    Ok(())
}

/// Its rows so far, and in all.
fn last_bar(screen: &str, label: &str) -> Option<(u64, u64)> {
    let bar = screen.rsplit(['\r', '\n']).find(|line| line.contains(label) && line.contains(" of about "))?;
    let (done, total) = bar.split_once(" of about ")?;
    let number = |digits: &str| digits.replace(',', "").parse().ok();
    number(done.rsplit(' ').next()?).zip(number(total.split(' ').next()?))
}

//! The differential test: at every noted moment, the archive says what the server said.

use anyhow::{Context, Result};
use rowback_tests::{Archive, Base, Install, Server, Settings, leave_out, on_cluster};

use crate::workloads;

#[test]
fn sysbench_is_exact() -> Result<()> {
    on_each_server(&Settings::default(), |server| workloads::sysbench(server)?.assert_exact(100))
}

#[test]
fn sysbench_is_exact_without_gtids() -> Result<()> {
    let settings = Settings { without_gtids: true, ..Settings::default() };
    on_each_server(&settings, |server| workloads::sysbench(server)?.assert_exact(100))
}

#[test]
fn hot_rows_random_keys_and_duplicates_are_exact() -> Result<()> {
    on_each_server(&Settings::default(), |server| workloads::churn(server, 1)?.assert_exact(16))
}

#[test]
fn every_type_is_exact_at_its_edges() -> Result<()> {
    assert_script_is_exact("types")
}

#[test]
fn every_shape_of_key_is_exact() -> Result<()> {
    assert_script_is_exact("keys")
}

#[test]
fn each_moment_has_the_schema_of_its_time() -> Result<()> {
    assert_script_is_exact("ddl")
}

#[test]
fn inputs_give_the_same_history_in_any_order() -> Result<()> {
    let recording = workloads::sysbench(&Server::start()?)?;
    let inputs = [std::slice::from_ref(&recording.dump), recording.logs_from_base()].concat();
    // 0 is the dump. Each inner list is one run of `ingest`.
    let orders: [&[&[usize]]; 5] = [
        &[&[0], &[1], &[2], &[3], &[4]],
        &[&[4], &[3], &[2], &[1], &[0]],
        &[&[1, 2, 3, 4], &[0]],
        &[&[3], &[0, 1], &[4, 3, 1], &[2]],
        &[&[2, 4, 0, 1, 3, 2]],
    ];
    assert_eq!(inputs.len(), 5);
    for order in orders {
        let archive = Archive::new()?;
        for run in order {
            archive.ingest(&run.iter().map(|&index| &inputs[index]).collect::<Vec<_>>())?.success()?;
        }
        archive.assert_holds(recording.moments_from(Base::Dump)).with_context(|| format!("order {order:?}"))?;
    }
    Ok(())
}

#[test]
fn older_logs_slot_in_below_a_compacted_base() -> Result<()> {
    let recording = workloads::sysbench(&Server::start()?)?;
    for base in [Base::Dump, Base::Snapshot] {
        let archive = recording.archive(base)?;
        archive.compact(100)?;
        archive.ingest(&recording.logs[..1])?.success()?;
        archive.assert_holds(&recording.moments).with_context(|| format!("base {base:?}"))?;
    }
    Ok(())
}

#[test]
fn ingesting_again_changes_nothing() -> Result<()> {
    let recording = workloads::sysbench(&Server::start()?)?;
    let folder = recording.logs[0].parent().context("no folder")?;
    let archive = Archive::of(&[folder, &recording.dump])?;
    for compacted in [false, true] {
        if compacted {
            archive.compact(100)?;
        }
        let before = archive.objects()?;
        archive.ingest(&[&recording.dump, folder])?.success()?;
        archive.ingest(&recording.logs[2..3])?.success()?;
        assert_eq!(archive.objects()?, before, "compacted: {compacted}");
    }
    archive.assert_holds(&recording.moments)
}

/// The workers read files, whichever server they came from, so one server will do.
#[test]
fn a_cluster_is_exact_on_every_workload() -> Result<()> {
    on_cluster("the differential tests on a cluster", || {
        workloads::sysbench(&Server::start()?)?.assert_exact(100).context("sysbench")?;
        workloads::churn(&Server::start()?, 1)?.assert_exact(16).context("churn")?;
        let exact = |name| workloads::script(name)?.record(&Server::start()?)?.assert_exact(2).context(name);
        ["types", "keys", "ddl"].into_iter().try_for_each(exact)
    })
}

pub(crate) fn assert_script_is_exact(name: &str) -> Result<()> {
    let script = workloads::script(name)?;
    on_each_server(&Settings::default(), |server| {
        if !script.runs_on(server.flavor()) {
            leave_out(&format!("{name}.sql"), &format!("{} cannot run it", server.flavor().name()));
            return Ok(());
        }
        script.record(server)?.assert_exact(2)
    })
}

pub(crate) fn on_each_server(settings: &Settings, test: impl Fn(&Server) -> Result<()>) -> Result<()> {
    Install::selected()?
        .iter()
        .try_for_each(|install| test(&Server::start_with(install, settings)?).context(install.flavor.name()))
}

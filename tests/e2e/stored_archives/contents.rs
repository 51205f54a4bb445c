//! The stored archives have every kind of object and record that docs/format.md lists.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rowback_tests::repository;
use serde_json::Value;

use super::{VERSION, listing, of_version};

/// An archive at rest has none of these.
const TRANSIENT: [&str; 3] = ["drafts", "leases", "claim"];
const VARIANTS: [&str; 4] = ["open tile", "sealed tile", "syncpoint of a snapshot", "syncpoint of verify"];
/// The `until` of a tile that is not sealed.
const OPEN: u64 = i64::MAX.unsigned_abs();

#[test]
fn the_stored_archives_have_every_kind_of_object_and_record() -> Result<()> {
    let mut found = BTreeSet::new();
    for stored in listing(&of_version(VERSION))? {
        for folder in listing(&stored.join("archive"))? {
            found.extend(folder.file_name().map(|name| name.display().to_string()));
        }
        found.extend(live_records(&stored.join("archive"))?.iter().flat_map(kinds));
    }
    let format = fs::read_to_string(repository().join("docs/format.md"))?;
    let wanted = [documented(&format, "| Object |")?, documented(&format, "| Record |")?, VARIANTS.into()].concat();
    let missing = Vec::from_iter(wanted.iter().filter(|kind| !TRANSIENT.contains(kind) && !found.contains(**kind)));
    ensure!(missing.is_empty(), "no stored archive has {missing:?}");
    Ok(())
}

/// The folders or names in the first column of a table.
fn documented<'a>(page: &'a str, header: &str) -> Result<Vec<&'a str>> {
    let rows = page.lines().skip_while(|line| !line.starts_with(header)).skip(2).map_while(|row| row.split('|').nth(1));
    let names = rows.flat_map(|cell| cell.split('`').skip(1).step_by(2)).filter_map(|name| name.split('/').next());
    Some(Vec::from_iter(names)).filter(|names| !names.is_empty()).with_context(|| format!("no table {header}"))
}

/// What an entry or a checkpoint says.
pub(super) fn unpacked(object: &Path) -> Result<String> {
    let bytes = fs::read(object)?;
    let body = bytes.splitn(2, |byte| *byte == b'\n').nth(1).context("no body")?;
    Ok(String::from_utf8(zstd::decode_all(body)?)?)
}

/// Those that the checkpoints and entries put, and do not remove again. Each is a source's id and the record.
fn live_records(archive: &Path) -> Result<Vec<Value>> {
    let mut changes = Vec::new();
    for checkpoint in listing(&archive.join("checkpoints")).unwrap_or_default() {
        changes.extend(unpacked(&checkpoint)?.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?);
    }
    for entry in listing(&archive.join("manifest"))? {
        let entry: Value = serde_json::from_str(&unpacked(&entry)?)?;
        changes.extend(entry["changes"].as_array().context("no changes")?.iter().cloned());
    }
    let is_removed = |record: &Value| changes.iter().any(|change| change["remove"] == *record);
    Ok(changes.iter().filter_map(|change| change.get("put")).filter(|record| !is_removed(record)).cloned().collect())
}

/// Its name, and which of [`VARIANTS`] it is.
fn kinds(record: &Value) -> Vec<String> {
    let Some((name, fields)) = record[1].as_object().and_then(|record| record.iter().next()) else { return Vec::new() };
    let variant = match name.as_str() {
        "tile" => fields[1]["until"].as_u64().map(|until| if until == OPEN { "open tile" } else { "sealed tile" }),
        "syncpoint" if fields["verification"].is_null() => Some("syncpoint of a snapshot"),
        "syncpoint" => Some("syncpoint of verify"),
        _ => None,
    };
    [name.as_str()].into_iter().chain(variant).map(String::from).collect()
}

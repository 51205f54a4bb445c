//! Settling which shards there are, before anything is followed.

use itertools::Itertools;
use uuid::Uuid;

use super::routes::Routes;
use super::{ShardOptions, aliases};
use crate::catalog::{Entry, GLOBAL_SOURCE, Membership, Merge, Record, Sighting, SourceId, SourceRecord};
use crate::ingest::ChosenSource;
use crate::stop::Stop;
use crate::store::Stowing;
use crate::{Archive, Error, Result, Source, TableFilter};

/// Records the shards and the routes, and stops any other merger. Gives the global source, and the id under which this
/// one writes to it.
pub(super) fn enlist(archive: &Archive, options: &ShardOptions, stop: &Stop) -> Result<(SourceId, Uuid)> {
    check_names(options)?;
    aliases::refuse(&options.shards, stop)?;
    let id = Uuid::new_v4();
    archive.revise(&archive.staging(Stowing::TAIL), || {
        let sources = archive.sources()?;
        for shard in &options.shards {
            if !archive.filter_for(Some(&shard.name), &options.policy.tables)?.exclusions.is_empty() {
                return Err(Error::Usage(format!(
                    "the global log is made of the shards' own, which a source with exclusions such as {} does not keep\n  \
                     try:   --table to pick tables",
                    shard.name
                )));
            }
        }
        let (record, mut merge) = match sources.first().and_then(|first| Some((first, first.merge()?))) {
            Some((global, merge)) => (global.record().clone(), revised(global, merge, options)?),
            None => (new_source(archive)?, Merge::default()),
        };
        if !options.routes.is_empty() {
            check_routes(archive, &record, &merge, &options.routes)?;
            merge.routes.clone_from(&options.routes);
        }
        if let Some(name) = options.removed.iter().find(|name| !merge.shards.contains_key(*name)) {
            return Err(Error::Usage(format!("there is no shard `{name}` to remove")));
        }
        for shard in &options.shards {
            if merge.progress(&shard.name).is_none() {
                merge.shards.insert(shard.name.clone(), Membership::Joining);
            }
        }
        let (source, mut head) = (record.id, archive.index().head(record.id)?);
        head.sign(id, Sighting::default());
        let entry = Entry::replacing(source, Vec::new(), vec![Record::Source(record), Record::Merge(merge)]);
        Ok((source, Some(entry.revising(source, &mut head)), (source, id)))
    })
}

/// The same for every shard, a new one too, or a union would lack some shards' rows. Where none are named, they are
/// those of the shards that were followed before.
pub(super) fn tables(archive: &Archive, options: &ShardOptions) -> Result<TableFilter> {
    let (sources, named) = (archive.sources()?, &options.policy.tables);
    let earlier = sources.iter().filter(|it| it.was_followed() && names(options).any(|name| name == it.name()));
    match &earlier.unique_by(|source| &source.record().followed).collect_vec()[..] {
        [only] => named.naming(&only.record().followed),
        [one, other, ..] if named.included().is_empty() => Err(Error::Usage(format!(
            "the shards {} and {} were followed with different tables\n  try:   --table, with '*.*' for all",
            one.name(),
            other.name()
        ))),
        _ => Ok(named.clone()),
    }
}

fn names(options: &ShardOptions) -> impl Iterator<Item = &String> {
    options.shards.iter().map(|shard| &shard.name).chain(&options.removed)
}

fn check_names(options: &ShardOptions) -> Result<()> {
    let wrong = match names(options).duplicates().next() {
        Some(name) => format!("the shard `{name}` is named twice"),
        None if names(options).any(|name| name == GLOBAL_SOURCE) => {
            format!("`{GLOBAL_SOURCE}` is the name of the shards' union")
        }
        None if options.shards.is_empty() => "there must be at least one shard".into(),
        None => return Ok(()),
    };
    Err(Error::Usage(wrong))
}

fn new_source(archive: &Archive) -> Result<SourceRecord> {
    let ChosenSource { mut record, is_stored } = archive.choose_source(Some(GLOBAL_SOURCE))?;
    if is_stored {
        return Err(Error::Usage(format!(
            "the archive has a source `{GLOBAL_SOURCE}`, which is the name of the shards' union"
        )));
    }

    // Followers take their ids from above this range, and people from far below it.
    record
        .admit(&format!("{GLOBAL_SOURCE}.000001"), Some(rand::random_range(1 << 30..1 << 31)))
        .map_err(Error::Input)?;
    record.epochs[0].server_uuid = Some(Uuid::new_v4().to_string());
    Ok(record)
}

/// A shard that is left out by a slip must not take its rows out of every replica.
fn revised(global: &Source, merge: &Merge, options: &ShardOptions) -> Result<Merge> {
    let is_given = |name: &str| options.shards.iter().any(|shard| shard.name == name);
    for shard in global.shards() {
        let name = shard.name();
        if merge.progress(name).is_some()
            && !is_given(name)
            && !options.removed.iter().any(|it| it == name)
            && has_rows(&shard)?
        {
            return Err(Error::Usage(format!(
                "the shard `{name}` has rows, and is not among the sources\n  \
                 try:   --source {name}=URL, or --remove-shard {name} to delete its rows from the union"
            )));
        }
    }
    let mut merge = merge.clone();
    let absent = merge.shards.iter_mut().filter(|(name, it)| **it == Membership::Joining && !is_given(name));
    absent.for_each(|(_, membership)| *membership = Membership::Removed);
    Ok(merge)
}

fn has_rows(shard: &Source) -> Result<bool> {
    let count = |name| shard.table(&name, shard.latest())?.count();
    Ok(shard.table_names(shard.latest())?.into_iter().any(|name| !matches!(count(name), Ok(0))))
}

fn check_routes(archive: &Archive, global: &SourceRecord, merge: &Merge, texts: &[String]) -> Result<()> {
    let (old, new) = (Routes::parse(&merge.routes, global.folds_names())?, Routes::parse(texts, global.folds_names())?);
    let (eras, moves) = (archive.index().eras(global.id)?, |name: &_| old.apply(name) != new.apply(name));
    let parts = eras.iter().filter(|era| era.end.is_none()).flat_map(|era| era.union.present());
    match parts.map(|part| &part.fit().name).find(|name| moves(name)) {
        Some(name) => Err(Error::Usage(format!(
            "these routes would make {} of {name}, which is merged as {}\n  try:   the archive's routes ({}), or another archive",
            new.apply(name),
            old.apply(name),
            merge.routes.iter().map(String::as_str).pad_using(1, |_| "none").join(", ")
        ))),
        None => Ok(()),
    }
}

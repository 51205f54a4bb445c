//! Following shards, and giving each of them its share of a job on their union.

use itertools::Itertools;
use rowback_engine::{self as engine, Extent, FollowPolicy, Monitor, PointSpec, ShardPoint, Source, TableFilter};
use rowback_formats::TableName;

use crate::follow::StopOnDrop;
use crate::patience::patiently;
use crate::selection::Selection;
use crate::{Error, Options, Restore, RestoreOptions, Result, Rowback, ServerOptions, SourceOptions, VerifyOptions};

/// Servers that are one logical database.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Shards {
    /// Each with its name, and with what tells how its follower is doing.
    pub sources: Vec<(String, SourceOptions, Monitor)>,
    /// Each `PATTERN=db.table`, where a `*` after the sign keeps that name. With none, the archive's own stay.
    pub routes: Vec<String>,
    /// Earlier shards, whose rows are to be deleted from the union.
    pub removed: Vec<String>,
}

/// What a job on the union means for one shard.
struct Share {
    rowback: Rowback,
    as_of: PointSpec,
    /// The tables that the job picks: the name of each one's union, and its own.
    picked: Vec<(TableName, TableName)>,
}

impl Rowback {
    /// As [`Self::follow`] for each shard, and merges their logs into the source `global`, of which `monitor` tells.
    pub async fn follow_shards(&self, shards: Shards, policy: FollowPolicy, monitor: &Monitor) -> Result<()> {
        let Shards { sources, routes, removed } = shards;
        let mut options = engine::ShardOptions { shards: Vec::new(), routes, removed, policy };
        for (name, server, monitor) in sources {
            let access = server.negotiate().await.map_err(|error| error.context(&name))?;
            options.shards.push(engine::Shard { name, access, monitor });
        }
        let (own, _stopper) = (monitor.clone(), StopOnDrop(monitor));
        self.run(move |this| Ok(this.archive.follow_shards(&options, &own)?)).await
    }

    /// Plans a restore of one moment of the union onto the named shards, in place of `options.target`. Each gets its
    /// own rows under its own names. It is refused unless every shard that has a picked table is among them.
    pub async fn restore_shards(
        &self,
        options: RestoreOptions,
        targets: &[(String, ServerOptions)],
    ) -> Result<Vec<Restore>> {
        if options.set_gtid_purged {
            return Err(Error::Usage(
                "--set-gtid-purged seeds a replica of the union, and takes one --target URL".into(),
            ));
        }
        let RestoreOptions { as_of, tables, exclude_tables, conditions, .. } = options.clone();
        let (selection, first) =
            (Selection::new(&tables, &exclude_tables, &[], &conditions)?, TableFilter::new(&options.first, &[])?);
        let (filter, names) = (selection.tables.clone(), targets.iter().map(|(name, _)| name.clone()).collect_vec());
        let shares = self.run(move |this| patiently(|| this.shares(&as_of, &filter, &names))).await?;
        selection.check_all_used(shares.iter().flat_map(|share| &share.picked).map(|(union, _)| (union, "")))?;
        let mut restores = Vec::new();
        for share in shares {
            let name = share.name();
            let target = targets.iter().find(|(target, _)| target == name).ok_or_else(|| needs_target(name))?.1.clone();
            let mut own = RestoreOptions {
                target,
                as_of: share.as_of.clone(),
                conditions: share.conditions(&selection),
                ..options.clone()
            };
            own.first = share.patterns(|union| !options.first.is_empty() && first.matches(union));
            if !(tables.is_empty() && exclude_tables.is_empty()) {
                (own.tables, own.exclude_tables) = (share.patterns(|_| true), Vec::new());
            }
            restores.push(share.rowback.restore(own).await.map_err(|error| error.context(name))?);
        }
        Ok(restores)
    }

    /// The handle and the options that verify one shard's share of what `options` pick in the union. `None` if it has
    /// none of those tables. In an archive with no shards, `name` is a source's.
    pub async fn verifying_shard(&self, name: &str, options: VerifyOptions) -> Result<Option<(Self, VerifyOptions)>> {
        let VerifyOptions { tables, exclude_tables, conditions, .. } = &options;
        let (selection, names) = (Selection::new(tables, exclude_tables, &[], conditions)?, [name.to_owned()]);
        let (filter, mut extent) = (selection.tables.clone(), options.extent.clone());
        if self.run(|this| Ok(!this.archive.existing_sources()?[0].is_global())).await? {
            return Ok(Some((self.of_source(name), options)));
        }
        let point = if let Extent::Since(point) = &extent { Some(point.clone()) } else { None };
        let shares = move |this: Self| {
            let since = point.and_then(|point| this.shares(&point, &filter, &names).ok()).unwrap_or_default();
            Ok((this.shares(&PointSpec::Latest, &filter, &names)?, since))
        };
        let (shares, since) = self.run(shares).await?;
        if let Extent::Since(_) = extent {
            extent = since.into_iter().find(|it| it.name() == name).map_or(Extent::Whole, |it| Extent::Since(it.as_of));
        }
        Ok(shares.into_iter().find(|share| share.name() == name).map(|share| {
            let mut own = VerifyOptions { conditions: share.conditions(&selection), extent, ..options.clone() };
            if !(tables.is_empty() && exclude_tables.is_empty()) {
                (own.tables, own.exclude_tables) = (share.patterns(|_| true), Vec::new());
            }
            (self.of_source(name), own)
        }))
    }

    fn of_source(&self, name: &str) -> Self {
        Self {
            options: Options { source_name: Some(name.into()), ..Options::clone(&self.options) }.into(),
            ..self.clone()
        }
    }

    /// The global source, if all of `names` are among its shards.
    pub(crate) fn global<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Result<Source> {
        let source = self.source()?;
        let (shards, names) = (source.shards(), names.into_iter().collect_vec());
        let wrong = match names.iter().find(|name| !shards.iter().any(|shard| shard.name() == **name)) {
            _ if !source.is_global() => format!("NAME=URL is for shards, and the source `{}` has none", source.name()),
            Some(name) => {
                format!("there is no shard `{name}`; there are {}", shards.iter().map(Source::name).join(", "))
            }
            None if !names.iter().all_unique() => "a shard is named twice".into(),
            None => return Ok(source),
        };
        Err(Error::Usage(wrong))
    }

    /// Of the shards that have any of the tables.
    fn shares(&self, point: &PointSpec, tables: &TableFilter, names: &[String]) -> Result<Vec<Share>> {
        let global = self.global(names)?;
        let (stamp, mut shares) = (global.resolve(point)?, Vec::new());
        for ShardPoint { source, stamp, tables: mut picked } in global.shards_at(stamp)? {
            picked.retain(|(union, _)| tables.matches(union));
            let rowback = Self { archive: source.archive().clone(), ..self.of_source(source.name()) };
            let as_of = source.describe(stamp)?.position.map_or(PointSpec::Latest, PointSpec::Position);
            shares.extend((!picked.is_empty()).then_some(Share { rowback, as_of, picked }));
        }
        match shares.is_empty() {
            true => Err(Error::Failed(format!("no table matches at {}", global.describe(stamp)?))),
            false => Ok(shares),
        }
    }
}

impl Share {
    fn name(&self) -> &str {
        self.rowback.options.source_name.as_deref().unwrap_or_default()
    }

    fn patterns(&self, picks: impl Fn(&TableName) -> bool) -> Vec<String> {
        self.picked.iter().filter(|(union, _)| picks(union)).map(|(_, own)| own.to_string()).collect()
    }

    fn conditions(&self, selection: &Selection) -> Vec<String> {
        let of_table = |(union, own): &(TableName, TableName)| {
            selection.conditions(union).iter().map(|condition| format!("{own}:{condition}")).collect_vec()
        };
        self.picked.iter().flat_map(of_table).collect()
    }
}

pub(crate) fn needs_target(shard: &str) -> Error {
    Error::Usage(format!(
        "the shard `{shard}` has a share in this, so nothing was changed\n  try:   --target {shard}=URL"
    ))
}

//! Which source a command writes to.

use itertools::Itertools;
use rowback_formats::Flavor;

use crate::catalog::{GLOBAL_SOURCE, SourceId, SourceRecord};
use crate::exclusions::Exclusions;
use crate::{Archive, Error, Result, TableFilter};

const DEFAULT_SOURCE: &str = "default";

/// The source that a command means, which it may be about to create.
pub(crate) struct ChosenSource {
    pub record: SourceRecord,
    pub is_stored: bool,
}

impl Archive {
    /// The source of that name, or else the only one. It does not catch up with the manifest.
    pub(crate) fn choose_source(&self, name: Option<&str>) -> Result<ChosenSource> {
        let sources = self.index().sources()?;
        let name = match (name, &sources[..]) {
            (Some(name), _) => name,
            (None, []) => DEFAULT_SOURCE,
            (None, [only]) => &only.name,
            (None, several) => return Err(Error::several_sources(&several.iter().map(|it| &it.name).join(", "))),
        };
        if name == GLOBAL_SOURCE && self.index().merge()?.is_some() {
            return Err(Error::Usage(format!(
                "the source `{name}` is merged from shards; name a shard with --source-name"
            )));
        }
        if let Some(stored) = sources.iter().find(|source| source.name == name) {
            return Ok(ChosenSource { record: stored.clone(), is_stored: true });
        }
        let id = SourceId(sources.last().map_or(1, |last| last.id.0 + 1));
        Ok(ChosenSource { record: SourceRecord::new(id, name.into(), Flavor::MySql, 0), is_stored: false })
    }

    /// What a source remembers to keep out.
    pub(crate) fn stored_exclusions(&self, source: Option<&str>) -> Result<Exclusions> {
        Ok(self.choose_source(source)?.record.exclusions)
    }

    /// A command's filter, with the exclusions that its source remembers.
    pub(crate) fn filter_for(&self, source: Option<&str>, tables: &TableFilter) -> Result<TableFilter> {
        self.catch_up()?;
        tables.clone().excluding(&self.stored_exclusions(source)?)
    }
}

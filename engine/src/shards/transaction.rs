//! Writing the one transaction that has the rows of some shards' commits, and their origins.

use itertools::Itertools;
use rowback_formats::TableName;
use rowback_formats::binlog::Event;
use tracing::error;

use super::copy::Destination;
use super::edit::Aftermath;
use super::global_log::GlobalLog;
use super::order::Step;
use super::transcript::Transcript;
use super::unions::Unions;
use crate::catalog::Origin;
use crate::files::commit_log::{Commit, Effect, Kind, Statement};
use crate::{Archive, Error, Result, Stamp};

pub(super) struct Transaction<'a> {
    pub archive: &'a Archive,
    pub log: &'a mut GlobalLog,
    pub unions: &'a mut Unions,
    /// One for each lane.
    pub transcripts: &'a mut [Transcript],
}

/// What is to be recorded besides the shards' own statements.
#[derive(Default)]
struct Written {
    moves: Vec<(u32, TableName, Effect)>,
    losses: Vec<String>,
    has_rows: bool,
}

impl Transaction<'_> {
    /// `origins` begin with one for each of the `steps`. Says where it ends, unless there was nothing to write.
    pub(super) fn write(mut self, steps: &[Step], mut origins: Vec<Origin>, after: Aftermath) -> Result<Option<Stamp>> {
        let (thread, mut written) = (steps.first().map_or(0, |step| step.item.thread), Written::default());
        if after.must_show {
            self.log.begin(thread);
        }
        after.losses.iter().for_each(|why| written.lose(self.log, why.clone()));
        self.write_moves(&after, &mut written)?;
        let mut shift = after.statements;
        for (step, origin) in steps.iter().zip(&mut origins) {
            origin.shift = shift;
            shift += self.transcripts[step.lane].last_number(&step.item)?;
            if let Some(why) = self.copy(step, origin, &mut written)? {
                self.log.begin(thread);
                written.lose(self.log, format!("at {}, {why}", self.unions.place(origin.shard, origin.stamp)));
            }
        }
        let Some(commit) = self.log.commit(origins, written.has_rows)? else { return Ok(None) };
        self.record(&commit, steps, written).map(|()| Some(commit.stamp))
    }

    fn write_moves(&mut self, after: &Aftermath, written: &mut Written) -> Result<()> {
        let sources = if after.moves.is_empty() { Vec::new() } else { self.archive.sources()? };
        for next in &after.moves {
            let shard = sources.iter().find(|source| source.record().id == next.shard);
            let Some((shard, (name, def))) = shard.zip(self.unions.shape(next.era)) else { continue };
            match next.write(shard, &Destination::new(name, def), self.log) {
                Ok(0) => {}
                Ok(rows) => {
                    let effect = Effect { rows: Some(rows), ..Effect::without_rows(next.kind.into()) };
                    written.moves.push((next.number, name.clone(), effect));
                    written.has_rows = true;
                }
                Err(why @ (Error::Unknown(_) | Error::Input(_) | Error::NoSuchTable { .. })) => {
                    written.lose(
                        self.log,
                        format!("rows of {} on {} cannot be moved: {why}", next.fit.name, shard.name()),
                    );
                }
                Err(fault) => return Err(fault),
            }
        }
        Ok(())
    }

    /// Says why, if it cannot copy all of the step's rows.
    fn copy(
        &mut self,
        Step { lane, item, prepare }: &Step,
        origin: &Origin,
        written: &mut Written,
    ) -> Result<Option<String>> {
        let Self { log, unions, transcripts, .. } = self;
        if let Some(gap) = &item.gap {
            return Ok(Some(gap.to_string()));
        } else if item.gtrid().is_some() && prepare.is_none() {
            return Ok(Some("an XA transaction was committed whose rows are in a log that the archive lacks".into()));
        } else if ![Kind::Insert, Kind::Update, Kind::Delete].into_iter().any(|kind| item.has(kind)) {
            return Ok(None);
        }
        let (start, end) = prepare.as_ref().map_or((item.start, item.stamp), |prepare| (prepare.start, prepare.end));
        let (mut text, mut misfit) = (None, None);
        let is_kept = transcripts[*lane].events(start, end, |event| {
            let Event::Rows(rows) = event else {
                text = if let Event::RowsQuery(sql) = event { Some(sql) } else { None };
                return Ok(());
            };
            let copied = unions.copier(origin.shard, &rows.table.name).and_then(|copier| {
                let Some(copier) = copier else { return Ok(()) };
                log.begin(item.thread);
                if let Some(sql) = text.take() {
                    log.composer.rows_query(&sql);
                }
                written.has_rows = true;
                copier.copy(&rows, log)
            });
            text.take_if(|_| rows.ends_statement());
            let Err(Error::Input(why)) = copied else { return copied };
            misfit.get_or_insert_with(|| format!("rows of {} do not fit its union: {why}", rows.table.name));
            Ok(())
        })?;
        Ok(if is_kept { misfit } else { Some("the log's own bytes are not kept".into()) })
    }

    fn record(&mut self, commit: &Commit, steps: &[Step], Written { moves, losses, .. }: Written) -> Result<()> {
        let Self { log, unions, transcripts, .. } = self;
        let mut last = 0;
        for (number, table, effect) in moves.into_iter().sorted_by_key(|(number, ..)| *number) {
            log.record(commit, Statement { number, table: Some(&table), effect, sql: None, context: None })?;
            last = number;
        }
        for (step, origin) in steps.iter().zip(&commit.origins) {
            transcripts[step.lane].statements(&step.item, |Statement { number, table, effect, sql, context }| {
                let table = table.filter(|_| effect.kind != Kind::Ddl);
                let Some(Ok(Some(copier))) = table.map(|table| unions.copier(origin.shard, table)) else {
                    return Ok(());
                };
                let effect = Effect { changed: copier.changed(effect.changed), ..effect };
                last = origin.shift + number;
                log.record(commit, Statement { number: last, table: Some(&copier.to.name), effect, sql, context })
            })?;
        }
        let (kind, why) = if losses.is_empty() { (Kind::Nothing, None) } else { (Kind::Lost, Some(losses.join("; "))) };
        if last == 0 || why.is_some() {
            let (effect, sql) = (Effect::without_rows(kind), why.as_deref().map(str::as_bytes));
            log.record(commit, Statement { number: last + 1, table: None, effect, sql, context: None })?;
        }
        Ok(())
    }
}

impl Written {
    /// The incident lies inside the transaction, so that no replica applies a part of that.
    fn lose(&mut self, log: &mut GlobalLog, why: String) {
        error!("the global log lacks changes, and stops its replicas: {why}");
        log.composer.incident(&why);
        self.losses.push(why);
    }
}

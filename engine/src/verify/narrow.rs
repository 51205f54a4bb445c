//! From a disputed chunk to the rows that differ. Buckets go by a hash of the key, so they need no order.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use itertools::Itertools;
use rowback_formats::checksum::{Checksum, RowHasher, expressions};
use rowback_formats::ddl::quote_identifier;
use rowback_formats::text::write_literal;
use rowback_formats::{Column, ColumnBuilder, TimeZone, Value, wire};

use super::pass::Pass;
use super::subject::Subject;
use super::sums::Sums;
use super::witness::Placed;
use super::{ColumnDifference, OrSetback, RowDifference, TableComparison};
use crate::Result;
use crate::error::Doing;
use crate::key::{KeyRange, cells, encode_for_hash};
use crate::server::{Chunk, Session};
use crate::snapshot::survey::unless_overtaken;

const ROWS_PER_BUCKET: u64 = 32;
const MAX_BUCKETS: u64 = 1 << 16;
/// Before a chunk is read again, so that what kept it busy may have passed.
const BACK_OFF: Duration = Duration::from_millis(50);

type Row = Vec<Value<'static>>;
/// By identity.
type Groups = BTreeMap<Vec<u8>, Group>;

/// The rows that have one identity.
#[derive(Default)]
struct Group {
    live: Checksum,
    archived: Sums,
    live_row: Option<Row>,
    /// At the window's end.
    archived_row: Option<Row>,
    is_picked: bool,
}

struct Narrowing<'a> {
    pass: &'a Pass<'a>,
    subject: &'a Subject,
    chunk: &'a Chunk,
    buckets: u32,
}

/// `?` for both a fault and a setback.
macro_rules! or_setback {
    ($outcome:expr) => {
        match $outcome? {
            Ok(answer) => answer,
            Err(why) => return Ok(Err(why)),
        }
    };
}

impl Pass<'_> {
    /// Adds the differences of a chunk with about so many rows to `report`, or says why the table must be looked at again.
    pub(super) fn narrow(
        &self,
        session: &mut Session,
        subject: &Subject,
        chunk: &Chunk,
        rows: u64,
        report: &mut TableComparison,
    ) -> Result<OrSetback<()>> {
        let narrowing =
            Narrowing { pass: self, subject, chunk, buckets: (rows / ROWS_PER_BUCKET).clamp(1, MAX_BUCKETS) as u32 };
        let (mut disputed, mut keys) =
            (or_setback!(narrowing.disputed_buckets(session)).into_iter().peekable(), Vec::new());
        while disputed.peek().is_some() && !report.has_more {
            let mut room = self.archive.budget().file_bytes as i64;
            let batch = disputed.by_ref().take_while_inclusive(|(_, rows)| {
                room -= (rows * subject.difference_bytes()) as i64;
                room > 0
            });
            let batch = batch.map(|(bucket, _)| bucket).collect_vec();
            let first = or_setback!(narrowing.differing(session, &batch));
            // Only what two reads show is believed: a table without transactions shows a write before it is logged.
            let again =
                if first.is_empty() { Groups::new() } else { or_setback!(narrowing.differing(session, &batch)) };
            for group in again.into_iter().filter(|(identity, _)| first.contains_key(identity)).map(|(_, it)| it) {
                keys.extend(subject.key_of(&group)?);
                report.differences.push(subject.difference(group)?);
            }
            report.has_more = self.is_full(subject, report) && disputed.peek().is_some();
        }
        let span = keys.iter().minmax().into_option().map(|(first, last)| KeyRange::spanning(first, last));
        let is_unbounded = report.has_more || subject.key.is_none() && !report.differences.is_empty();
        report.suspect.extend(if is_unbounded { Some(KeyRange::default()) } else { span });
        Ok(Ok(()))
    }
}

impl Narrowing<'_> {
    /// Each with the most rows that either side has in it.
    fn disputed_buckets(&self, session: &mut Session) -> Result<OrSetback<Vec<(u32, u64)>>> {
        let Self { pass, subject, chunk, buckets } = *self;
        let (sums, rows) = (expressions(&subject.columns(&subject.compared)), subject.rows_sql(chunk)?);
        let sql =
            format!("SELECT {}, {sums} {rows} AND {} GROUP BY 1", subject.bucket_sql(buckets), subject.condition_sql());
        let (answers, placed) = or_setback!(self.ask(session, |session| session.query::<(usize, u64, u64)>(&sql)));
        let (mut live, mut archived) =
            (vec![Checksum::default(); buckets as usize], vec![Sums::default(); buckets as usize]);
        answers.into_iter().for_each(|(bucket, rows, sum)| live[bucket] = Checksum { rows, sum });
        let (window, mut hashers) = (subject.clamp(&placed.stamps), Hashers::new(subject));
        or_setback!(subject.versions(pass.archive, &placed, &chunk.keys(), |version| {
            if version.is_picked {
                let [identity, crc] = hashers.of(|place| version.value(place))?;
                archived[(identity % buckets) as usize].add(&window, &version.life, crc);
            }
            Ok(())
        }));
        let disputed =
            (0..buckets).zip(live.into_iter().zip(archived)).filter(|(_, (live, sums))| !sums.includes(*live));
        Ok(Ok(disputed.map(|(bucket, (live, sums))| (bucket, live.rows.max(sums.last().rows))).collect()))
    }

    /// A row that changed inside the window differs only if the server's is none of its versions there.
    fn differing(&self, session: &mut Session, batch: &[u32]) -> Result<OrSetback<Groups>> {
        let Self { pass, subject, chunk, buckets } = *self;
        let (mut groups, placed) = or_setback!(self.ask(session, |session| self.fetch(session, batch)));
        let (window, mut hashers) = (subject.clamp(&placed.stamps), Hashers::new(subject));
        let batch: HashSet<_> = batch.iter().collect();
        or_setback!(subject.versions(pass.archive, &placed, &chunk.keys(), |version| {
            let [identity, crc] = hashers.of(|place| version.value(place))?;
            if batch.contains(&(identity % buckets)) {
                let group = groups.entry(subject.identity_of(|place| version.value(place))?).or_default();
                group.archived.add(&window, &version.life, crc);
                group.is_picked |= version.is_picked;
                if version.life.contains(window.end()) {
                    group.archived_row =
                        Some((0..subject.read.len()).map(|place| version.value(place).into_owned()).collect());
                }
            }
            Ok(())
        }));
        groups.retain(|_, group| group.is_picked && !group.archived.includes(group.live));
        // A row that came and went inside the window.
        groups.retain(|_, group| group.live_row.is_some() || group.archived_row.is_some());
        Ok(Ok(groups))
    }

    fn ask<T>(
        &self,
        session: &mut Session,
        question: impl Fn(&mut Session) -> Result<T>,
    ) -> Result<OrSetback<(T, Placed)>> {
        let witness = &self.pass.witness;
        self.pass.archive.stop().sleep(BACK_OFF)?;
        let answer = witness.persist(session, |session| witness.observe(session, &question));
        let (answer, window) = or_setback!(unless_overtaken(answer.map(Ok)));
        Ok(Ok((answer, witness.place(&window)?)))
    }

    fn fetch(&self, session: &mut Session, batch: &[u32]) -> Result<Groups> {
        let subject = self.subject;
        let (values, picked) =
            (subject.read.iter().map(wire::select_expression), format!("{} IS TRUE", subject.condition_sql()));
        let (rows, bucket) = (subject.rows_sql(self.chunk)?, subject.bucket_sql(self.buckets));
        let sql = format!(
            "SELECT {} {rows} AND {bucket} IN ({})",
            values.chain([picked]).join(", "),
            batch.iter().join(", ")
        );
        let (mut groups, mut hashers) = (Groups::new(), Hashers::new(subject));
        session.select(subject.table.name(), &sql, |sent| {
            let is_picked = sent.last() == Some(&mysql_async::Value::Int(1));
            let row: Row = sent.iter().zip(&subject.read).map(|(value, column)| stored(value, column)).try_collect()?;
            let group = groups.entry(subject.identity_of(|place| row[place].borrowed())?).or_default();
            group.live.add(hashers.of(|place| row[place].borrowed())?[1]);
            (group.live_row, group.is_picked) = (Some(row), group.is_picked || is_picked);
            Ok(())
        })?;
        Ok(groups)
    }
}

struct Hashers<'a> {
    subject: &'a Subject,
    identity: RowHasher<'a>,
    compared: RowHasher<'a>,
}

impl<'a> Hashers<'a> {
    fn new(subject: &'a Subject) -> Self {
        let [identity, compared] =
            [subject.identity(), &subject.compared].map(|it| RowHasher::new(subject.columns(it)));
        Self { subject, identity, compared }
    }

    /// The CRCs of a row's identity, and of all that is compared.
    fn of<'v>(&mut self, value: impl Fn(usize) -> Value<'v>) -> Result<[u32; 2]> {
        let identity = self.identity.crc(|place| value(self.subject.identity()[place]));
        let compared = self.compared.crc(|place| value(self.subject.compared[place]));
        identity.and_then(|identity| Ok([identity, compared?])).doing(|| "summing up a row")
    }
}

impl Subject {
    fn identity_of<'v>(&self, value: impl Fn(usize) -> Value<'v>) -> Result<Vec<u8>> {
        let mut identity = Vec::new();
        self.identity().iter().try_for_each(|place| encode_for_hash(&value(*place), None, &mut identity))?;
        Ok(identity)
    }

    /// As the archive has it. `None` in a table without one.
    fn key_of(&self, group: &Group) -> Result<Option<Vec<u8>>> {
        let (Some(row), Some(_)) = (group.live_row.as_ref().or(group.archived_row.as_ref()), &self.key) else {
            return Ok(None);
        };
        let mut key = Vec::new();
        self.table.last_era().identity.encoder(&self.read)?.encode(|place| row[place].borrowed(), &mut key)?;
        Ok(Some(key))
    }

    fn difference(&self, Group { live, archived, live_row, archived_row, .. }: Group) -> Result<RowDifference> {
        let literal =
            |row: Option<&Row>, place: usize| row.map(|row| literal(&row[place], &self.read[place])).transpose();
        let (server, archive) = (live_row.as_ref(), archived_row.as_ref());
        let mut key = Vec::new();
        for place in self.identity() {
            let (name, value) = (quote_identifier(&self.read[*place].name), literal(server.or(archive), *place)?);
            key.extend(value.map(|value| format!("{name} {} {value}", if value == "NULL" { "IS" } else { "=" })));
        }
        let mut columns = Vec::new();
        for place in self.compared.iter().copied().filter(|place| !self.identity().contains(place)) {
            let (column, archive, server) =
                (self.read[place].name.clone(), literal(archive, place)?, literal(server, place)?);
            columns.extend((archive != server).then_some(ColumnDifference { column, archive, server }));
        }
        let by_position = |row: Row| {
            let mut values: BTreeMap<_, _> = self.read.iter().map(|column| column.id).zip(row).collect();
            self.table.def().columns.iter().map(|column| values.remove(&column.id).unwrap_or(Value::Null)).collect()
        };
        let (key, values) = (key.join(" AND "), [live_row, archived_row].map(|row| row.map(by_position)));
        Ok(RowDifference { key, archive_rows: archived.last().rows, server_rows: live.rows, columns, values })
    }
}

fn literal(value: &Value<'_>, column: &Column) -> Result<String> {
    let mut text = Vec::new();
    write_literal(&mut text, value, &column.data_type, &TimeZone::UTC).doing(|| format!("printing {}", column.name))?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

fn stored(value: &mysql_async::Value, column: &Column) -> Result<Value<'static>> {
    let (mut builder, reading) =
        (ColumnBuilder::sized_for(&column.data_type, 1), || format!("reading the column {}", column.name));
    wire::push(&mut builder, value, &column.data_type).doing(reading)?;
    Ok(cells(&builder.finish().doing(reading)?)?.get(0).into_owned())
}

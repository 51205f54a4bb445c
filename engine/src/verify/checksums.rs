//! The first look at the rows: one checksum for each chunk, over several connections.

use std::collections::VecDeque;
use std::time::Duration;

use itertools::Itertools;
use parking_lot::Mutex;
use rowback_formats::checksum::{Checksum, RowHasher, expressions};
use tracing::info;

use super::pass::Pass;
use super::subject::Subject;
use super::sums::Sums;
use super::witness::{Edge, Placed, Window};
use crate::Result;
use crate::backoff::Backoff;
use crate::error::Doing;
use crate::key::KeyRange;
use crate::server::{Chunk, Pool, Session};
use crate::snapshot::survey::unless_overtaken;

/// What the checksums of one table's chunks showed.
#[derive(Default)]
pub(super) struct Tally {
    pub rows: u64,
    pub bytes: u64,
    /// The chunks whose checksums the archive did not have, each with the server's count of rows.
    pub disputed: Vec<(Chunk, u64)>,
    /// Why the table has to be looked at again.
    pub setback: Option<String>,
}

/// Chunks that one scan of the archive sums up. Under a loose order, that is all of a table's.
struct Part<'a> {
    subject: &'a Subject,
    chunks: &'a [Chunk],
    tally: &'a Mutex<Tally>,
}

/// A part that the server has summed up.
struct Reading<'a> {
    part: &'a Part<'a>,
    answers: Vec<(Checksum, Window)>,
}

impl Pass<'_> {
    /// `start` is an edge from before any of the reads.
    pub(super) fn sum_up(
        &self,
        pool: &mut Pool<'_>,
        tables: &[(&Subject, &[Chunk])],
        start: Edge,
    ) -> Result<Vec<Tally>> {
        let tallies = tables.iter().map(|_| Mutex::<Tally>::default()).collect_vec();
        let parts = tables.iter().zip(&tallies).flat_map(|(&(subject, chunks), tally)| {
            let size = if subject.order.is_loose { chunks.len().max(1) } else { 1 };
            chunks.chunks(size).map(move |chunks| Part { subject, chunks, tally })
        });
        // The log runs a little ahead of what readers see, so a window opens at an edge from a few chunks ago. A sum
        // that this misses is only disputed, and read again.
        let edges = Mutex::new(VecDeque::from(vec![start; 2 * self.archive.budget().jobs + 2]));
        let (parts, waiting) = (parts.collect_vec(), Mutex::new(VecDeque::new()));
        pool.map(&parts.iter().collect_vec(), |session, part| {
            let reading = self.read(session, part, &edges)?;
            waiting.lock().extend(reading);
            // The server need not wait for the follower.
            while let Some(reading) = { waiting.lock().pop_front() } {
                if self.witness.try_place(&reading.whole_window())?.is_none() {
                    waiting.lock().push_front(reading);
                    break;
                }
                self.judge(&reading)?;
            }
            Ok(())
        })?;
        pool.map(&Vec::from(waiting.into_inner()), |_, reading| self.judge(reading))?;
        drop(parts);
        Ok(tallies.into_iter().map(Mutex::into_inner).collect())
    }

    /// `None` after a setback.
    fn read<'p>(
        &self,
        session: &mut Session,
        part: &'p Part<'p>,
        edges: &Mutex<VecDeque<Edge>>,
    ) -> Result<Option<Reading<'p>>> {
        let (subject, mut answers) = (part.subject, Vec::new());
        let sums = expressions(&subject.columns(&subject.compared));
        for chunk in part.chunks {
            if part.tally.lock().setback.is_some() {
                return Ok(None);
            }
            let sql = format!("SELECT {sums} {} AND {}", subject.rows_sql(chunk)?, subject.condition_sql());
            let answer = self.witness.persist(session, |session| {
                self.give_way(session)?;
                let opening = edges.lock()[0].clone();
                let (rows, sum) = session.query_one(&sql)?;
                Ok(Ok((Checksum { rows, sum }, Window { opening, closing: self.witness.glance(session)? })))
            });
            let (checksum, window) = match unless_overtaken(answer)? {
                Ok(answer) => answer,
                Err(why) => {
                    part.tally.lock().setback = Some(why);
                    return Ok(None);
                }
            };
            let mut edges = edges.lock();
            edges.pop_front();
            edges.push_back(window.closing.clone());
            drop(edges);
            answers.push((checksum, window));
            self.progress.advance(checksum.rows);
            self.throttle.pay((checksum.rows * subject.row_bytes) as usize)?;
        }
        Ok(Some(Reading { part, answers }))
    }

    /// Waits while the server runs more statements than it may.
    fn give_way(&self, session: &mut Session) -> Result<()> {
        let Some(limit) = self.pace.map(|pace| pace.max_load) else { return Ok(()) };
        let mut waits = Backoff::new(Duration::from_millis(500), Duration::from_secs(30));
        while let (_, running) = session.query_one::<(String, u32)>("SHOW GLOBAL STATUS LIKE 'Threads_running'")?
            && running > limit
        {
            if waits.tries == 0 {
                info!(threads_running = running, "waiting, as the server is busy");
            }
            self.archive.stop().sleep(waits.advance())?;
        }
        Ok(())
    }

    fn judge(&self, reading: &Reading<'_>) -> Result<()> {
        let Part { subject, chunks, tally } = *reading.part;
        let windows = reading.answers.iter().map(|(_, window)| Ok(subject.clamp(&self.witness.place(window)?.stamps)));
        let windows: Vec<_> = windows.collect::<Result<_>>()?;
        let (first, last) = (windows.iter().map(|it| *it.start()).min(), windows.iter().map(|it| *it.end()).max());
        let whole =
            Placed { source: self.witness.source()?, stamps: first.unwrap_or_default()..=last.unwrap_or_default() };
        let keys = if subject.order.is_loose { KeyRange::default() } else { chunks[0].keys() };
        let (mut sums, mut hasher) =
            (vec![Sums::default(); chunks.len()], RowHasher::new(subject.columns(&subject.compared)));
        let scanned = subject.versions(self.archive, &whole, &keys, |version| {
            let place = match subject.order.is_loose {
                true => subject.order.locate(chunks, |place| version.value(subject.identity()[place])),
                false => Some(0),
            };
            if let Some(place) = place.filter(|_| version.is_picked) {
                let crc = hasher.crc(|place| version.value(subject.compared[place])).doing(|| "summing up a row")?;
                sums[place].add(&windows[place], &version.life, crc);
            }
            Ok(())
        })?;
        let mut tally = tally.lock();
        tally.setback = tally.setback.take().or(scanned.err());
        tally.bytes += hasher.bytes();
        for ((chunk, (checksum, _)), sums) in chunks.iter().zip(&reading.answers).zip(sums) {
            tally.rows += checksum.rows;
            if !sums.includes(*checksum) {
                tally.disputed.push((chunk.clone(), checksum.rows.max(sums.last().rows)));
            }
        }
        Ok(())
    }
}

impl Reading<'_> {
    fn whole_window(&self) -> Window {
        let ((_, first), (_, last)) = (&self.answers[0], &self.answers[self.answers.len() - 1]);
        Window { opening: first.opening.clone(), closing: last.closing.clone() }
    }
}

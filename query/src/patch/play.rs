//! A patch's statements in their order, for a script or for a server.

use std::collections::HashMap;
use std::io::Write;

use itertools::Itertools;
use rowback_formats::TableName;
use rowback_formats::binlog::{RowImages, RowsKind};
use rowback_formats::ddl::{quote_identifier, quote_table};

use super::sql::{FAULT, FORGONE, Slice, fail_if};
use super::{Action, Chunk, Patch, TablePatch, Triggers};
use crate::target::{Target, comment, script_settings};
use crate::{Error, Result};

/// Where the statements go.
pub(super) trait Player {
    fn run(&mut self, sql: &[u8]) -> Result<()>;
    fn remark(&mut self, text: &str) -> Result<()>;
    /// Fails if a guard has noted a fault.
    fn stop_on_fault(&mut self) -> Result<()>;
    /// `None` for a script, which cannot ask anything.
    fn server(&mut self) -> Option<&mut Target>;
    /// Whether values that miss their guards are overwritten.
    fn overwrites(&self) -> bool;
    fn advance(&mut self, rows: u64);

    fn run_all(&mut self, statements: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        statements.into_iter().try_for_each(|sql| self.run(sql.as_ref().as_bytes()))
    }
}

/// One transaction.
#[derive(Default)]
struct Batch<'a> {
    steps: Vec<Step<'a>>,
    rows: u64,
    bytes: u64,
}

enum Step<'a> {
    /// Counts the copies in a table with no key.
    Count(&'a TablePatch),
    Lift(&'a TablePatch),
    Change(Slice<'a>, &'a [Chunk]),
}

struct Script<W>(W);

impl Patch {
    /// `heading` is a few lines on what it is for, and `remedy` what to do if a guard stops it.
    pub(crate) fn write_script(&self, heading: &[String], remedy: &str, out: impl Write) -> Result<()> {
        let (script, [set, reset]) = (&mut Script(out), script_settings());
        let opening = String::from_iter(heading.iter().map(comment)) + "\n" + &set;
        script.0.write_all(opening.as_bytes()).map_err(Error::Output)?;
        self.prepare(script)?;
        if !self.tables.is_empty() {
            self.check(script)?;
            let message = &format!("rows have changed again or would break a constraint; {remedy}");
            script.run_all([format!("{} FROM {}", fail_if("COUNT(*) > 0", message), self.faults())])?;
            script.stop_on_fault()?;
        }
        self.change(script)?;
        script.0.write_all(format!("\n{reset}").as_bytes()).and_then(|()| script.0.flush()).map_err(Error::Output)
    }

    /// Of the changes that cannot be made, the table's number, the shape, the number and the cause, which is empty for
    /// a missed guard.
    pub(super) fn faults(&self) -> String {
        self.own_table("_rowback_faults")
    }

    pub(super) fn scratch(&self) -> String {
        self.own_table("_rowback_scratch")
    }

    /// Up to where the temporary tables have the rows.
    pub(super) fn prepare(&self, player: &mut impl Player) -> Result<()> {
        player.run_all([format!("SET {FAULT} = NULL, sql_safe_updates = 0, autocommit = 1")])?;
        let unsafe_tables =
            self.changing().filter(|it| !it.layout.sends_events && self.options.triggers != Triggers::Fire);
        player.run_all(unsafe_tables.map(TablePatch::guard_triggers))?;
        player.stop_on_fault()?;
        player.run_all(&self.ddl[0])?;
        let Some(first) = self.tables.first() else { return Ok(()) };
        let exact = self.tables.iter().filter(|table| self.needs_same_columns || table.layout.sends_events);
        player.run_all(exact.map(TablePatch::guard_columns))?;
        let tied = self.tables.iter().filter(|_| self.needs_same_columns && self.options.checks_foreign_keys);
        player.run_all(tied.map(|table| self.guard_foreign_keys(table)))?;
        player.stop_on_fault()?;
        player.run_all([
            format!("USE {}", quote_identifier(&first.layout.name.database)),
            self.drop_temporaries(),
            format!("CREATE TEMPORARY TABLE {} (number INT, shape INT, n BIGINT, cause BLOB, PRIMARY KEY (number, shape, n))", self.faults()),
            format!(
                "CREATE TEMPORARY TABLE {} (number INT, shape INT, n BIGINT, value BINARY(32), digest BINARY(32), \
                 has_parent BOOL NOT NULL DEFAULT FALSE, KEY (value), KEY (digest))",
                self.scratch()
            ),
        ])?;
        self.tables.iter().try_for_each(|table| self.stage(table, player))
    }

    /// Fills the table of faults.
    pub(super) fn check(&self, player: &mut impl Player) -> Result<()> {
        player.remark("Check every row, and the constraints that it bears on. This locks and changes nothing.")?;
        let faults = self.faults();
        player.run_all([
            "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED".into(),
            format!("DELETE FROM {faults}"),
        ])?;
        for table in &self.tables {
            player.run_all(table.count_copies(&self.scratch()))?;
            player.run_all(
                table.may_lift().then(|| format!("UPDATE {} SET rowback_is_lifted = FALSE", table.staging("was"))),
            )?;
            for slice in table.slices() {
                let (alias, tables, picked) = (slice.alias(), slice.tables("LEFT JOIN"), slice.picked());
                let (number, misses) = (table.number, self.misses(&slice, player));
                player.run_all([format!(
                    "INSERT INTO {faults} SELECT {number}, {alias}.rowback_shape, {alias}.rowback_n, '' FROM {tables} \
                     WHERE {picked} AND ({misses})"
                )])?;
            }
        }
        player.run_all(self.constraint_checks(player.overwrites()))?;
        player.run_all(["SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"])?;
        player.run_all(self.tables.iter().filter(|table| table.may_lift()).map(TablePatch::guard_lifts))?;
        player.stop_on_fault()
    }

    pub(super) fn change(&self, player: &mut impl Player) -> Result<()> {
        if self.tables.iter().any(|table| table.layout.sends_events) {
            let is_mysql = self.events.flavor == rowback_formats::Flavor::MySql;
            player.run_all(
                [self.events.format()].into_iter().chain(is_mysql.then(|| "SET gtid_next = 'AUTOMATIC'".into())),
            )?;
        }
        let batches = self.batches();
        for (batch, number) in batches.iter().zip(1..) {
            player.remark(&format!("Batch {number} of {}: {} rows.", batches.len(), batch.rows))?;
            self.play_batch(batch, player)?;
            player.advance(batch.rows);
            let rate = self.options.max_bytes_per_second.filter(|_| number < batches.len());
            player.run_all(rate.map(|rate| format!("DO SLEEP({:.3})", batch.bytes as f64 / rate.get() as f64)))?;
        }
        player.run_all(&self.ddl[1])
    }

    fn drop_temporaries(&self) -> String {
        let staging = self.tables.iter().flat_map(|table| ["was", "back"].map(|which| table.staging(which)));
        format!("DROP TEMPORARY TABLE IF EXISTS {}", staging.chain([self.faults(), self.scratch()]).join(", "))
    }

    fn own_table(&self, name: &str) -> String {
        quote_table(&TableName::new(self.tables.first().map_or("", |table| &table.layout.name.database), name))
    }

    fn stage(&self, table: &TablePatch, player: &mut impl Player) -> Result<()> {
        player.remark(&format!(
            "{}: its rows as they should be now (was), and as they are to be (back).",
            table.layout.name
        ))?;
        player.run_all(table.create_staging())?;
        let mut sql = Vec::new();
        let places = table.shapes.iter().zip(0..);
        let chunks = places.flat_map(|((shape, chunks), place)| chunks.iter().map(move |chunk| (place, shape, chunk)));
        for (place, shape, chunk) in chunks.chain(table.forgone.iter().map(|(shape, chunk)| (FORGONE, shape, chunk))) {
            player.run_all([format!("SET @s = {place}, @n = {}", chunk.numbers.start)])?;
            for (which, bytes) in ["was", "back"].into_iter().zip(&chunk.bytes).filter(|(_, bytes)| !bytes.is_empty()) {
                sql.clear();
                sql.extend(table.insert_staged(which, shape).bytes());
                self.read(bytes, &mut sql)?;
                player.run(&sql)?;
            }
        }
        Ok(())
    }

    fn misses(&self, slice: &Slice<'_>, player: &mut impl Player) -> String {
        let (layout, action) = (&slice.table.layout, slice.shape().action);
        // A script sends all of its row events, and one for a row that has come or gone already would fail.
        let is_blind =
            layout.sends_events && matches!(action, Action::Delete | Action::Insert) && player.server().is_none();
        match action {
            _ if is_blind => format!("({}) OR NOT ({})", slice.misses(), slice.is_pending()),
            Action::Update if player.overwrites() => format!("NOT {}", slice.is_there()),
            _ if player.overwrites() && layout.key.is_some() => "FALSE".into(),
            _ => slice.misses(),
        }
    }

    /// Rows go first, children before parents. Then come the updates and inserts, parents before children.
    fn batches(&self) -> Vec<Batch<'_>> {
        let mut batches = vec![Batch::default()];
        let is_early = |slice: &Slice<'_>| slice.shape().action == Action::Delete && slice.table.layout.key.is_some();
        for slice in self.tables.iter().rev().flat_map(TablePatch::slices).filter(is_early) {
            self.deal(&slice, &mut batches);
        }
        for table in &self.tables {
            let first = if table.layout.key.is_none() {
                Some(Step::Count(table))
            } else {
                table.may_lift().then_some(Step::Lift(table))
            };
            batches.last_mut().into_iter().zip(first).for_each(|(batch, step)| batch.steps.push(step));
            let rank =
                |slice: &Slice<'_>| (slice.shape().action != Action::Delete, slice.shape().action == Action::Insert);
            for slice in table.slices().filter(|slice| !is_early(slice)).sorted_by_key(rank) {
                self.deal(&slice, &mut batches);
            }
        }
        batches.retain(|batch| !batch.steps.is_empty());
        batches
    }

    /// A table with no key is counted once, so it is never cut.
    fn deal<'a>(&self, slice: &Slice<'a>, batches: &mut Vec<Batch<'a>>) {
        let (table, mut chunks) = (slice.table, &slice.table.shapes[slice.place].1[..]);
        let limit = if table.layout.key.is_some() { self.options.batch_rows.get() } else { u64::MAX };
        while let Some(batch) = batches.last_mut().filter(|_| !chunks.is_empty()) {
            let mut count = 0;
            while let Some(Chunk { numbers, bytes }) = chunks.get(count) {
                if batch.rows > 0 && batch.rows + (numbers.end - numbers.start) > limit {
                    break;
                }
                (batch.rows, batch.bytes) =
                    (batch.rows + numbers.end - numbers.start, batch.bytes + bytes[1].end - bytes[0].start);
                count += 1;
            }
            let (taken, rest) = chunks.split_at(count);
            let numbers = taken.first().zip(taken.last()).map(|(first, last)| first.numbers.start..last.numbers.end);
            batch
                .steps
                .extend(numbers.map(|numbers| Step::Change(Slice { table, place: slice.place, numbers }, taken)));
            chunks = rest;
            batches.extend((!chunks.is_empty()).then(Batch::default));
        }
    }

    fn play_batch(&self, batch: &Batch<'_>, player: &mut impl Player) -> Result<()> {
        // With GTIDs, a table without transactions must be written outside of one.
        player.run_all(batch.is_atomic().then_some("START TRANSACTION"))?;
        for step in &batch.steps {
            let guards = match step {
                Step::Count(table) => table.count_copies(&self.scratch()),
                Step::Change(slice, _) => vec![slice.guard(&self.misses(slice, player))],
                Step::Lift(table) => {
                    let updates = table.slices().filter(|slice| slice.shape().action == Action::Update);
                    updates
                        .map(|it| it.guard(&format!("w.rowback_is_lifted AND ({})", self.misses(&it, player))))
                        .collect()
                }
            };
            player.run_all(guards)?;
        }
        player.stop_on_fault()?;
        for step in &batch.steps {
            match step {
                Step::Count(_) => {}
                Step::Lift(table) => player.run_all(table.lift())?,
                Step::Change(slice, chunks) if slice.table.layout.sends_events => {
                    self.send_events(slice, chunks, player)?
                }
                Step::Change(slice, _) => player.run_all(slice.writes(player.overwrites()))?,
            }
        }
        self.prove(batch, player)?;
        // A client that goes on after errors must not commit.
        player.run_all([
            format!("SET @rowback_end = IF({FAULT} IS NULL, 'COMMIT', 'ROLLBACK'), timestamp = DEFAULT").as_str(),
            "PREPARE rowback_end FROM @rowback_end",
            "EXECUTE rowback_end",
        ])?;
        player.stop_on_fault()
    }

    /// Triggers that fire may change any value.
    fn prove(&self, batch: &Batch<'_>, player: &mut impl Player) -> Result<()> {
        if self.options.triggers == Triggers::Fire && self.tables.iter().any(|table| !table.layout.triggers.is_empty())
        {
            return Ok(());
        }
        for table in batch.slices().map(|slice| slice.table).unique_by(|table| table.number) {
            player.run_all(table.count_copies(&self.scratch()))?;
        }
        player.run_all(batch.slices().map(Slice::proof))
    }

    fn send_events(&self, slice: &Slice<'_>, chunks: &[Chunk], player: &mut impl Player) -> Result<()> {
        let (layout, shape, alias) = (&slice.table.layout, slice.shape(), slice.alias());
        let (tables, due) = (slice.tables("LEFT JOIN"), format!("{} AND {}", slice.picked(), slice.is_pending()));
        let question = format!("SELECT {alias}.rowback_n, {} FROM {tables} WHERE {due}", slice.is_there());
        let pending =
            player.server().map(|server| server.query(&question)).transpose()?.map(HashMap::<u64, bool>::from_iter);
        for chunk in chunks {
            let (mut bytes, mut events) = (Vec::new(), HashMap::<_, Vec<u8>>::new());
            self.read(&chunk.bytes[2], &mut bytes)?;
            let mut rest = &bytes[..];
            for number in chunk.numbers.clone() {
                let [key, row] = [(); 2].map(|()| take_image(&mut rest));
                let Some(is_there) = pending.as_ref().map_or(Some(false), |it| it.get(&number).copied()) else {
                    continue;
                };
                let (kind, images) = match shape.action {
                    Action::Delete => (RowsKind::Delete, [key, &[]]),
                    Action::Insert if !is_there => (RowsKind::Insert, [&[], row]),
                    _ => (RowsKind::Update, [key, row]),
                };
                events.entry(kind).or_default().extend(images.concat());
            }
            for (kind, images) in events.iter().sorted_by_key(|(kind, _)| **kind == RowsKind::Insert) {
                let both = [layout.identifying(), &shape.columns];
                let positions = match kind {
                    RowsKind::Delete => &both[..1],
                    RowsKind::Insert => &both[1..],
                    RowsKind::Update => &both[..],
                };
                player.run_all([self.events.rows(&RowImages {
                    name: &layout.name,
                    def: &layout.def,
                    kind: *kind,
                    positions,
                    images,
                })])?;
            }
        }
        Ok(())
    }
}

impl<'a> Batch<'a> {
    fn slices(&self) -> impl Iterator<Item = &Slice<'a>> {
        self.steps.iter().filter_map(|step| if let Step::Change(slice, _) = step { Some(slice) } else { None })
    }

    fn is_atomic(&self) -> bool {
        self.slices().all(|slice| slice.table.layout.def.takes_foreign_keys())
    }
}

fn take_image<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let length = bytes.split_off(..4).and_then(|length| length.try_into().ok()).map_or(0, u32::from_le_bytes);
    bytes.split_off(..length as usize).unwrap_or_default()
}

impl<W: Write> Player for Script<W> {
    fn run(&mut self, sql: &[u8]) -> Result<()> {
        self.0.write_all(sql).and_then(|()| self.0.write_all(b";\n")).map_err(Error::Output)
    }

    fn remark(&mut self, text: &str) -> Result<()> {
        write!(self.0, "\n{}", comment(text)).map_err(Error::Output)
    }

    /// Outside a stored program nothing raises an error of one's own, but a value that is no mode is quoted in one.
    fn stop_on_fault(&mut self) -> Result<()> {
        self.run_all([format!("SET sql_mode = IFNULL({FAULT}, @@sql_mode)")])
    }

    fn server(&mut self) -> Option<&mut Target> {
        None
    }

    fn overwrites(&self) -> bool {
        false
    }

    fn advance(&mut self, _: u64) {}
}

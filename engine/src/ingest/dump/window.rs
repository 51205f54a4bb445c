//! Finding the window of a dump that gives only a GTID set.
//!
//! Without `--single-transaction` its rows are ahead of that set, and the file looks the same. They cannot be ahead of
//! the dump's completion, so the log between the two serves as a live snapshot's window does.

use itertools::Itertools;
use rowback_formats::binlog::Ending;
use rowback_formats::temporal::MICROS_PER_SECOND;
use rowback_formats::{GtidSet, Position, TimeZone};

use super::completion::Completion;
use crate::catalog::split_log_name;
use crate::ingest::input::LogInput;
use crate::ingest::{Capture, Place};
use crate::{Error, PointSpec, Result, Source};

/// Where a window's ends are looked for.
pub(in crate::ingest) struct KnownLog<'a> {
    pub stored: Option<&'a Source>,
    pub inputs: &'a [LogInput],
}

#[derive(Default)]
struct Ends {
    from: Option<Position>,
    to: Option<Position>,
}

impl KnownLog<'_> {
    /// Gives a capture its window if it can, and says what became of it.
    pub(in crate::ingest) fn place(&self, capture: &mut Capture) -> Result<Option<String>> {
        let Place::Detached { follows_gtids, .. } = capture.place else { return Ok(None) };
        let (label, advice) = (&capture.label, "dump with --single-transaction --source-data");
        let Some(gtids) = capture.gtids.as_ref().filter(|gtids| !gtids.is_empty()) else {
            return Ok(Some(format!("{label} gives no log position, so no log can be joined to it; {advice}")));
        };
        let Some(Completion { micros, offset_seconds }) = capture.completion.filter(|_| follows_gtids) else {
            return Ok(Some(format!(
                "{label} gives only a GTID set, which its rows may be ahead of or behind, so no log can be joined to it; {advice}"
            )));
        };
        let zone = TimeZone::fixed(offset_seconds as i32);
        let completed = zone.to_local(micros - micros % MICROS_PER_SECOND);
        let why_not = match self.ends(gtids, micros)? {
            Ends { from: Some(from), to: Some(to) } if to.reaches(&from) => {
                let note = format!(
                    "{label} gives only a GTID set, so it counts from {to}, where the log stood when it was completed \
                     at {completed} {zone}"
                );
                // The set is that of the window's start, and a capture's is taken for that of its end.
                capture.gtids.take_if(|_| from != to);
                capture.place = Place::Window { from, to };
                return Ok(Some(note));
            }
            Ends { from: Some(_), to: Some(_) } => {
                format!(
                    "it has commits from after {completed} {zone}, when it was completed; name its zone with --time-zone"
                )
            }
            _ => format!("ingest it with or after the binlogs from that set until past {completed} {zone}"),
        };
        Ok(Some(format!("{label} gives only a GTID set, and no log is joined to it yet: {why_not}")))
    }

    /// Where the log first goes beyond `gtids`, and where it stood at `micros`.
    fn ends(&self, gtids: &GtidSet, micros: i64) -> Result<Ends> {
        let stored =
            |point| self.stored.and_then(|source| source.describe(source.resolve(&point).ok()?).ok()?.position);
        let mut ends = Ends { from: stored(PointSpec::Gtids(gtids.clone())), to: stored(PointSpec::Time(micros)) };
        // Relay logs do not tell the GTIDs that came before them.
        let whole = self.inputs.iter().filter(|input| input.relayed_from.is_none());
        let inputs = whole
            .sorted_by_key(|input| (split_log_name(&input.name).map(|(_, number)| number), input.size_bytes))
            .collect_vec();
        let first = inputs.iter().rposition(|input| input.header.previous_gtids.is_subset(gtids));
        // A wrong zone shows as a time that lies before the set, which may be in an earlier file.
        let by_time = inputs.iter().rposition(|input| input.header.created_seconds * MICROS_PER_SECOND <= micros);
        for input in &inputs[first.into_iter().chain(by_time).min().unwrap_or(0)..] {
            if ends.from.is_none() || ends.to.is_none() {
                ends.search(input, gtids, micros)?;
            }
        }
        Ok(ends)
    }
}

impl Ends {
    fn search(&mut self, input: &LogInput, gtids: &GtidSet, micros: i64) -> Result<()> {
        let at = |offset| Some(Position { file: input.name.clone(), offset });
        let mut reader = input.reader_from(0)?;
        let mut executed = input.header.previous_gtids.clone();
        let mut is_within = executed.is_subset(gtids) && self.from.is_none();
        let mut end = reader.offset();
        while let Some(commit) = reader.next_transaction().map_err(|error| Error::in_file(&input.path, error))? {
            if commit.time_micros > micros && self.to.is_none() {
                self.to = at(end);
            }
            match commit.gtid.filter(|gtid| is_within && gtids.contains(gtid)) {
                Some(gtid) => executed.insert(gtid),
                None if is_within => (self.from, is_within) = (at(end), false),
                None if self.to.is_some() => return Ok(()),
                None => {}
            }
            end = commit.end;
        }
        if is_within && gtids.is_subset(&executed) {
            self.from = at(end);
        }
        if let Ending::Rotated { time_seconds, .. } | Ending::Stopped { time_seconds } = reader.ending()
            && time_seconds * MICROS_PER_SECOND > micros
            && self.to.is_none()
        {
            self.to = at(end);
        }
        Ok(())
    }
}

//! From a GTID, or a set of them, to a stamp.

use std::ops::RangeInclusive;

use itertools::Itertools;
use rowback_formats::GtidSet;

use super::Source;
use crate::catalog::{CommitLogFile, Mark};
use crate::files::commit_log::{self, Commit, Rows, first_commit_where};
use crate::{Error, Result, Stamp};

impl Source {
    pub(super) fn resolve_gtids(&self, gtids: &GtidSet) -> Result<Stamp> {
        let unseen = gtids.difference(&self.executed());
        if unseen == *gtids {
            return Err(self.unseen_gtids(gtids, "it has seen no such transaction".into()));
        }
        if !unseen.is_empty() {
            let cause = format!(
                "it has seen no such transaction as {unseen}; if gtid_purged added those, which no log shows, leave \
                 them out"
            );
            return Err(self.unseen_gtids(gtids, cause));
        }
        self.check_unambiguous(gtids)?;
        let file = self.state.commit_logs.iter().rfind(|file| file.gtids.intersects(gtids));
        let committed = file.map(|file| self.last_commit_of(gtids, file)).transpose()?.flatten();
        // A snapshot or the start of a log can also show where a set ends. No commit lies between those places, and
        // a snapshot knows the most, if it is joined to the commit or is of whole databases.
        let ends_with = |set: &GtidSet| {
            set == gtids || (gtids.is_subset(set) && set.last().is_some() && set.last() == gtids.last())
        };
        let marks = self
            .record()
            .marks
            .iter()
            .filter(|mark| !mark.stamp.is_detached() && mark.gtids.as_ref().is_some_and(ends_with));
        let is_joined = |stamp: Stamp| committed.is_none_or(|commit| self.logs().reach(commit) >= stamp);
        let mark =
            marks.rev().find(|mark| is_joined(mark.stamp) || !mark.whole_databases.is_empty()).map(|mark| mark.stamp);
        let head = || {
            self.logs()
                .files()
                .find(|log| log.start <= log.head_end && ends_with(&log.previous_gtids))
                .map(|log| Stamp::new(log.slot, log.head_end))
        };
        let found = mark.or(committed).or_else(head);
        self.base_alongside(found.ok_or_else(|| self.unknown_gtids(gtids, self.describe_missing(gtids)))?)
    }

    /// The transactions that the source had executed at a stamp. Empty if it has no GTIDs.
    pub fn gtids_at(&self, stamp: Stamp) -> Result<GtidSet> {
        let leads_here = |mark: &&Mark| mark.stamp <= stamp && stamp <= self.logs().reach(mark.stamp);
        let mut executed = self.never_logged_after(stamp);
        self.record()
            .marks
            .iter()
            .filter(leads_here)
            .flat_map(|mark| &mark.gtids)
            .for_each(|it| executed.union_with(it));
        if let Some(log) = self.logs().get(stamp.slot()).filter(|_| self.logs().contains(stamp)) {
            executed.union_with(&log.previous_gtids);
            executed.union_with(&self.state.head.horizon_gtids);
            if let Some(epoch) = self.record().epoch_of(log.slot) {
                epoch.add_unshown_gtids(&mut executed);
            }
        }
        for file in
            self.state.commit_logs.iter().filter(|file| file.first.slot() == stamp.slot() && file.first <= stamp)
        {
            if file.last <= stamp {
                executed.union_with(&file.gtids);
                continue;
            }
            for rows in Rows::blocks(self.archive.files().open(&file.file)?) {
                let commits = rows.commits()?.into_iter().filter(|commit| commit.stamp <= stamp);
                commits.filter_map(|commit| commit.gtid).for_each(|gtid| executed.insert(gtid));
            }
        }
        executed.fill_domains();
        Ok(executed)
    }

    /// For a replica that has applied this set, perhaps out of order: from the last point that it has all of, to the last
    /// commit that it has.
    pub(crate) fn stamps_around(&self, applied: &GtidSet) -> Result<RangeInclusive<Stamp>> {
        let (files, has) =
            (&self.state.commit_logs, |commit: &Commit| commit.gtid.is_none_or(|it| applied.contains(&it)));
        let open = |file: &CommitLogFile| self.archive.files().open(&file.file);
        let lacking = files.iter().find(|file| !file.gtids.is_subset(applied));
        let first_lacked = lacking
            .map(|file| first_commit_where(&open(file)?, commit_log::STAMP, |_, _| true, |it| !has(it)))
            .transpose()?;
        let unreached = self.stated_sets().filter(|(_, gtids)| !gtids.is_subset(applied));
        let ends = unreached.map(|(stamp, _)| stamp.previous()).chain(first_lacked.flatten().map(|it| it.start()));
        let (first, mut last) = (ends.min().unwrap_or(self.latest()), Stamp::ZERO);
        if let Some(file) = files.iter().rfind(|file| file.gtids.intersects(applied)).filter(|file| file.last > first) {
            for rows in Rows::blocks(open(file)?) {
                last = rows.commits()?.iter().rfind(|it| it.gtid.is_some() && has(it)).map_or(last, |it| it.stamp);
            }
        }
        Ok(first..=last.max(first))
    }

    /// After a reset, or on MariaDB after a failover that lost commits, a server gives out the same GTIDs again.
    fn check_unambiguous(&self, gtids: &GtidSet) -> Result<()> {
        let holders = |gtid| self.state.commit_logs.iter().filter(move |file| file.gtids.contains(&gtid));
        let epoch = |file: &CommitLogFile| self.record().epoch_of(file.first.slot()).map(|epoch| epoch.first);
        match gtids.lasts().find(|gtid| !holders(*gtid).map(epoch).all_equal()) {
            Some(gtid) => Err(Error::Usage(format!(
                "GTID {gtid} is ambiguous, as the source has given it out twice: name a time, or a position from rowback.statements"
            ))),
            None => Ok(()),
        }
    }

    fn unseen_gtids(&self, gtids: &GtidSet, cause: String) -> Error {
        self.not_yet(self.unknown_point(format!("GTID {gtids}"), cause), true)
    }

    /// The last base that no commit parts from `stamp`, or else `stamp`. MariaDB logs events between its commits, and
    /// its bases need not tell their GTIDs.
    fn base_alongside(&self, stamp: Stamp) -> Result<Stamp> {
        let (mut commits, mut found) = (self.commits(), stamp);
        for mark in
            self.record().marks.iter().filter(|mark| stamp < mark.stamp && mark.stamp <= self.logs().reach(stamp))
        {
            if commits.last_at(mark.stamp)?.is_some_and(|commit| commit.stamp > stamp) {
                break;
            }
            found = mark.stamp;
        }
        Ok(found)
    }

    /// The last member's commit, unless members that come after `file` are missing from the archive.
    fn last_commit_of(&self, gtids: &GtidSet, file: &CommitLogFile) -> Result<Option<Stamp>> {
        let opened = self.archive.files().open(&file.file)?;
        if let Some(gtid) = gtids.only() {
            let may_hold = |min, max| (min..=max).contains(&gtid.number.into());
            let commit =
                first_commit_where(&opened, commit_log::GTID_NUMBER, may_hold, |commit| commit.gtid == Some(gtid))?;
            return Ok(commit.map(|commit| commit.stamp));
        }
        let mut executed = self.logs().get(file.first.slot()).map(|log| log.previous_gtids.clone()).unwrap_or_default();
        // The commit log no longer shows the start of a file that has partly expired.
        executed.union_with(&self.state.head.horizon_gtids);
        let earlier_files = self.state.commit_logs.iter().take_while(|other| other.file != file.file);
        earlier_files.for_each(|other| executed.union_with(&other.gtids));
        let (mut found, mut passed) = (None, Vec::new());
        for rows in Rows::blocks(opened) {
            for (stamp, gtid) in rows.commits()?.into_iter().filter_map(|commit| Some((commit.stamp, commit.gtid?))) {
                passed.push(gtid);
                if gtids.contains(&gtid) {
                    passed.drain(..).for_each(|gtid| executed.insert(gtid));
                    found = Some(stamp);
                }
            }
        }
        if gtids.skips_any_of(&executed) {
            return Err(self
                .unknown_gtids(gtids, "the source never held just these: other transactions lie between them".into()));
        }
        // What the log began without, such as a set that was purged into the server, is no sign of a missing end.
        let earlier_marks = self.record().marks.iter().filter(|mark| Some(mark.stamp) <= found);
        earlier_marks.filter_map(|mark| mark.gtids.as_ref()).for_each(|set| executed.union_with(set));
        self.record().epochs.iter().for_each(|epoch| executed.union_with(&epoch.unlogged));
        found.into_iter().for_each(|found| executed.union_with(&self.never_logged_after(found)));
        executed.fill_domains();
        Ok(found.filter(|_| gtids.is_subset(&executed)))
    }

    /// What later bases show as executed although the unbroken log up to them lacks it, as after `SET gtid_purged`.
    fn never_logged_after(&self, stamp: Stamp) -> GtidSet {
        let (mut unlogged, joined) = (GtidSet::default(), stamp..=self.logs().reach(stamp));
        for mark in self.record().marks.iter().filter(|mark| joined.contains(&mark.stamp)) {
            if let Some((gtids, log)) = mark.gtids.as_ref().zip(self.logs().get(mark.stamp.slot())) {
                unlogged.union_with(&gtids.difference(&log.executed()));
            }
        }
        unlogged
    }

    /// Says which log would hold the end of a set that only a later log or snapshot tells of.
    fn describe_missing(&self, gtids: &GtidSet) -> String {
        if self.horizon() > Stamp::ZERO {
            return format!(
                "it lies before {}, up to which the history has expired",
                self.record().place(self.horizon())
            );
        }
        let later = self.stated_sets().filter(|(_, set)| gtids.is_subset(set)).map(|(stamp, _)| stamp).min();
        let earlier = later.and_then(|later| self.logs().files().map(|log| log.end_stamp()).rfind(|end| *end < later));
        earlier.zip(later).map_or_else(
            || "it lies before the first log that the archive has".into(),
            |(after, before)| self.describe_break(after, before),
        )
    }

    /// The sets that the start of a log file, a dump or a snapshot states as executed, each with its stamp.
    fn stated_sets(&self) -> impl Iterator<Item = (Stamp, &GtidSet)> {
        let heads = self.logs().files().map(|log| (log.start_stamp(), &log.previous_gtids));
        heads.chain(self.record().marks.iter().filter_map(|mark| Some((mark.stamp, mark.gtids.as_ref()?))))
    }

    /// Every GTID that a log, a dump or a snapshot has shown.
    pub(super) fn executed(&self) -> GtidSet {
        let mut executed = GtidSet::default();
        self.logs().stretches().for_each(|(_, last)| executed.union_with(&last.executed()));
        self.record().marks.iter().filter_map(|mark| mark.gtids.as_ref()).for_each(|gtids| executed.union_with(gtids));
        for epoch in &self.record().epochs {
            epoch.add_unshown_gtids(&mut executed);
        }
        executed
    }

    fn unknown_gtids(&self, gtids: &GtidSet, cause: String) -> Error {
        self.unknown_point(format!("GTID {gtids}"), cause).into()
    }
}

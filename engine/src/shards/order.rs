//! Which commit comes next in the global log.
//!
//! Clocks only choose among the orders that are right. What is right follows from each shard's own order, and from
//! two-phase commit: every branch is prepared before any is committed, and keeps its locks until it is.

use std::time::SystemTime;

use itertools::Itertools;

use super::item::Item;
use super::lane::{Branch, Lane};
use crate::catalog::Prepare;
use crate::files::commit_log::Kind;

/// One shard's commit in a global transaction.
pub(super) struct Step {
    pub lane: usize,
    pub item: Item,
    /// Where a branch has its rows. `None` also if the archive lacks that log.
    pub prepare: Option<Prepare>,
}

pub(super) enum Wait {
    /// No shard has a commit.
    Idle,
    /// Until this lane is known further.
    Lane(usize),
    /// Until the shards that are about to join can be asked for branches.
    Newcomers,
    /// Until a lane has decided its branch of a transaction that another has committed.
    Branch { lane: usize, gtrid: String },
}

pub(super) fn next(lanes: &[Lane], has_newcomers: bool) -> Result<Vec<Step>, Wait> {
    let heads = lanes.iter().enumerate().filter_map(|(index, lane)| Some((index, lane.head()?)));
    let (mut first, earliest) =
        heads.min_by_key(|(lane, head)| (head.time_micros, lanes[*lane].rank(head))).ok_or(Wait::Idle)?;
    let is_past = |lane: &Lane| lane.head().is_some() || lane.merged_until_micros() > earliest.time_micros;
    if let Some(lane) = lanes.iter().position(|lane| !is_past(lane) && !lane.has_all_by(earliest.seen)) {
        return Err(Wait::Lane(lane));
    }
    let mut passed_over = Vec::new();
    loop {
        let head = lanes[first].head().ok_or(Wait::Lane(first))?;
        let Some(gtrid) = head.gtrid() else {
            return Ok(vec![Step { lane: first, item: head.clone(), prepare: None }]);
        };
        if has_newcomers {
            return Err(Wait::Newcomers);
        }
        let mut branches = branches(lanes, first, head, gtrid)?;
        // What a shard committed before it prepared a branch may have changed the same rows, and so must come first.
        let is_ready = |(lane, branch): &(usize, &Branch)| branch.prepare.end <= lanes[*lane].cut.through;
        // Branches that wait for each other in a circle were not prepared together, and only share an id.
        branches.retain(|branch| is_ready(branch) || !passed_over.contains(&branch.0));
        match branches.iter().find(|branch| !is_ready(branch)) {
            Some((lane, _)) => passed_over.push(std::mem::replace(&mut first, *lane)),
            None => return steps(lanes, first, head, &branches),
        }
    }
}

/// Those of the transaction that `head` commits in the lane `first`.
fn branches<'a>(lanes: &'a [Lane], first: usize, head: &Item, gtrid: &str) -> Result<Vec<(usize, &'a Branch)>, Wait> {
    let await_all = |seen: SystemTime| {
        let mut others = lanes.iter().enumerate().filter(|(index, _)| *index != first || seen > head.seen);
        others.find(|(_, lane)| !lane.has_all_by(seen)).map_or(Ok(()), |(index, _)| Err(Wait::Lane(index)))
    };
    await_all(head.seen)?;
    let uses = lanes.iter().map(|lane| uses(lane.branches(gtrid))).collect_vec();
    let prepared_micros = uses[first].first().map_or(i64::MIN, |own| own[0].prepare.time_micros);
    let overlaps = |branch: &Branch| {
        branch.prepare.time_micros <= head.time_micros
            && branch.commit.as_ref().is_none_or(|commit| prepared_micros <= commit.time_micros)
    };
    // Only the clocks can tell apart the transactions that have had one id.
    let is_reused = uses.iter().any(|uses| uses.len() > 1);
    let mut branches = Vec::new();
    for (lane, uses) in uses.iter().enumerate() {
        let own = uses.iter().find(|branches| lane == first || !is_reused || overlaps(&branches[0]));
        branches.extend(own.into_iter().flat_map(|branches| branches.iter()).map(|branch| (lane, branch)));
    }
    // Such a branch may be of a later transaction, whose other branches would show that.
    let late = branches.iter().filter(|(_, branch)| !overlaps(branch)).filter_map(|(_, branch)| branch.commit.as_ref());
    late.map(|commit| commit.seen).max().map_or(Ok(()), await_all)?;
    Ok(branches)
}

/// One lane's branches with one id, by transaction: a later one is prepared after an earlier one's first commit.
fn uses(mut branches: &[Branch]) -> Vec<&[Branch]> {
    let mut uses = Vec::new();
    while !branches.is_empty() {
        let decided = branches.iter().filter_map(|branch| Some(branch.commit.as_ref()?.stamp)).min();
        let (own, later) =
            branches.split_at(branches.partition_point(|it| decided.is_none_or(|at| it.prepare.end < at)));
        uses.push(own);
        branches = later;
    }
    uses
}

fn steps(lanes: &[Lane], first: usize, head: &Item, branches: &[(usize, &Branch)]) -> Result<Vec<Step>, Wait> {
    let mut steps = Vec::with_capacity(branches.len());
    for (lane, Branch { prepare, commit, .. }) in branches {
        match commit {
            Some(item) => steps.push(Step { lane: *lane, item: item.clone(), prepare: Some(prepare.clone()) }),
            None if lanes[*lane].monitor.is_none() => {}
            None => return Err(Wait::Branch { lane: *lane, gtrid: head.gtrid().unwrap_or_default().into() }),
        }
    }
    if !steps.iter().any(|step| (step.lane, step.item.stamp) == (first, head.stamp)) {
        steps.push(Step { lane: first, item: head.clone(), prepare: None });
    }
    // A row that moves to another shard must be deleted before it is inserted.
    steps.sort_by_key(|step| (step.item.has(Kind::Insert), !step.item.has(Kind::Delete)));
    Ok(steps)
}

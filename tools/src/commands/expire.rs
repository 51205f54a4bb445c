//! `rowback expire`.

use std::time::Duration;

use bytesize::ByteSize;
use clap::Args;
use rowback::{CompactOptions, ExpiryPlan, ExpiryReport, Result, Rowback};
use serde::Serialize;

use super::writing::ConsentFlags;
use crate::arguments::parse_retention;
use crate::examples;
use crate::progress::Watch;
use crate::terminal::{self, count};

const EXAMPLES: &str = "rowback expire --older-than 90d --dry-run";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Expire {
    /// How much history to keep, such as 30d; the state at that time and every later one stay
    #[arg(long, value_name = "AGE", value_parser = parse_retention)]
    older_than: Duration,
    /// How long removed files stay for the queries that may still be reading them [default: 1h]
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    grace: Option<Duration>,
    #[command(flatten)]
    consent: ConsentFlags,
}

#[derive(Serialize)]
struct Report {
    plans: Vec<ExpiryPlan>,
    /// One for each plan, unless it is a dry run.
    outcomes: Vec<ExpiryReport>,
}

impl Expire {
    pub(crate) async fn run(self, rowback: Rowback) -> Result<()> {
        let mut report = Report { plans: rowback.plan_expiry(self.older_than).await?, outcomes: Vec::new() };
        let intent = Vec::from_iter(report.plans.iter().map(|plan| describe_plan(plan, rowback.location()))).join("\n");
        if report.plans.is_empty() {
            return terminal::report(&report, self.consent.format, |_| "Nothing is known to be that old.".into());
        } else if !self.consent.ask(&report, intent, "This cannot be undone. Go on?")? {
            return Ok(());
        }
        let ((rowback, watch), grace) = (Watch::new(rowback), self.grace.unwrap_or(CompactOptions::default().grace));
        for plan in &report.plans {
            report.outcomes.push(rowback.expire(plan.clone(), grace).await?);
        }
        drop(watch);
        terminal::report(&report, self.consent.format, |report| describe_outcomes(&report.outcomes, grace))?;
        terminal::fail_on(&Vec::from_iter(report.outcomes.into_iter().flat_map(|outcome| outcome.findings)))
    }
}

fn describe_plan(plan: &ExpiryPlan, location: &str) -> String {
    let mut text = format!(
        "Source {} of {location} loses every point before {}.\n  {} ({}) with {} go whole. Other files are rewritten \
         without the versions that had ended.",
        plan.source,
        plan.horizon,
        count(plan.files, "file"),
        ByteSize(plan.bytes),
        count(plan.rows, "row"),
    );
    if plan.ended_tables > 0 {
        text += &format!("\n  No row stays of {} dropped or truncated by then.", count(plan.ended_tables, "table"));
    }
    for table in &plan.lapsed_tables {
        text += &format!("\n  No row stays of {table}, which has not been known since then.");
    }
    text
}

fn describe_outcomes(outcomes: &[ExpiryReport], grace: Duration) -> String {
    let sum = |field: fn(&ExpiryReport) -> u64, noun| count(outcomes.iter().map(field).sum(), noun);
    let (removed, rewritten) = (sum(|it| it.files_removed, "file"), sum(|it| it.tiles_rewritten, "tile"));
    let later = format!(" rowback compact or follow deletes the rest after {}.", humantime::format_duration(grace));
    let later = if grace.is_zero() { "" } else { &later };
    format!(
        "Removed {removed}, rewrote {rewritten}, and deleted {}.{later}",
        sum(|it| it.objects_deleted, "old object")
    )
}

//! `rowback expire`.

use std::time::Duration;

use bytesize::ByteSize;
use clap::Args;
use rowback::{CompactOptions, Error, ExpiryPlan, ExpiryReport, Result, Rowback};
use serde::Serialize;

use crate::arguments::ReportFormat;
use crate::progress::Watch;
use crate::terminal::{self, count};

#[derive(Args)]
pub(crate) struct Expire {
    /// How much history to keep, such as 30d; the state at that time and every later one stay
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    older_than: Duration,
    /// How long removed files stay for the queries that may still be reading them [default: 1h]
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    grace: Option<Duration>,
    /// Do not ask
    #[arg(long)]
    yes: bool,
    /// Only say what would go
    #[arg(long)]
    dry_run: bool,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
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
        if report.plans.is_empty() || self.dry_run {
            let text = if intent.is_empty() { "Nothing is known to be that old.".into() } else { intent };
            return terminal::report(&report, self.format, |_| text);
        }
        terminal::note(intent);
        if !self.yes {
            terminal::confirm("This cannot be undone. Go on?")?;
        }
        let ((rowback, watch), grace) = (Watch::new(rowback), self.grace.unwrap_or(CompactOptions::default().grace));
        for plan in &report.plans {
            report.outcomes.push(rowback.expire(plan.clone(), grace).await?);
        }
        drop(watch);
        terminal::report(&report, self.format, |report| describe_outcomes(&report.outcomes, grace))?;
        let findings = Vec::from_iter(report.outcomes.into_iter().flat_map(|outcome| outcome.findings));
        if findings.is_empty() { Ok(()) } else { Err(Error::Failed(findings.join("\n"))) }
    }
}

fn describe_plan(plan: &ExpiryPlan, location: &str) -> String {
    format!(
        "Source {} of {location} loses every point before {}.\n  {} ({}) with {} go whole, among them all of {} \
         dropped or truncated by then. Other files are rewritten without the versions that had ended.",
        plan.source,
        plan.horizon,
        count(plan.files, "file"),
        ByteSize(plan.bytes),
        count(plan.rows, "row"),
        count(plan.ended_tables, "table"),
    )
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

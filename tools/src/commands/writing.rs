//! The flags of the commands that write to a server.

use std::num::NonZeroU64;

use clap::{Args, ValueEnum};
use rowback::{Result, Triggers, WriteOptions};

use crate::arguments::{ReportFormat, parse_rate};
use crate::terminal;

#[derive(Args)]
pub(super) struct WriteFlags {
    /// Where triggers would fire: skip sends row events, which fire none [default: undo stops, a merge skips]
    #[arg(long, value_enum)]
    triggers: Option<TriggersFlag>,
    /// About how many rows of a table in use one transaction changes [default: 10000]
    #[arg(long, value_name = "N")]
    batch_rows: Option<NonZeroU64>,
    /// How much to write each second, such as 20M
    #[arg(long, value_name = "RATE", value_parser = parse_rate)]
    max_rate: Option<NonZeroU64>,
    /// Let rows of a table in use be left without their parents
    #[arg(long)]
    no_foreign_key_checks: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum TriggersFlag {
    Skip,
    Fire,
}

/// For a command that says what it would do, and asks.
#[derive(Args)]
pub(super) struct ConsentFlags {
    /// Do not ask
    #[arg(long)]
    yes: bool,
    /// Only say what would be done
    #[arg(long)]
    dry_run: bool,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    pub(super) format: ReportFormat,
}

impl WriteFlags {
    pub(super) fn apply(&self, options: &mut WriteOptions) {
        options.triggers = match self.triggers {
            Some(TriggersFlag::Skip) => Triggers::Skip,
            Some(TriggersFlag::Fire) => Triggers::Fire,
            None => options.triggers,
        };
        options.batch_rows = self.batch_rows.unwrap_or(options.batch_rows);
        (options.max_bytes_per_second, options.checks_foreign_keys) = (self.max_rate, !self.no_foreign_key_checks);
    }
}

impl ConsentFlags {
    /// Says whether to go on. A dry run has then printed the plan as its result.
    pub(super) fn ask(&self, plan: &impl serde::Serialize, intent: String, question: &str) -> Result<bool> {
        if self.dry_run {
            return terminal::report(plan, self.format, |_| intent).map(|()| false);
        }
        terminal::note(intent);
        if self.yes { Ok(true) } else { terminal::confirm(question).map(|()| true) }
    }

    /// The same for one plan, or for one for each shard.
    pub(super) fn ask_all<T: serde::Serialize>(
        &self,
        plans: &[&T],
        are_of_shards: bool,
        intent: fn(&T) -> String,
        question: &str,
    ) -> Result<bool> {
        let intent = Vec::from_iter(plans.iter().map(|plan| intent(plan))).join("\n");
        if are_of_shards { self.ask(&plans, intent, question) } else { self.ask(&plans.first(), intent, question) }
    }

    pub(super) fn is_dry_run(&self) -> bool {
        self.dry_run
    }
}

//! `rowback log`.

use clap::Args;
use indicatif::HumanCount;
use rowback::{Format, Result, Rowback, TableTimeline, Timeline};

use super::filter::FilterFlags;
use crate::arguments::{ReportFormat, RowFormat};
use crate::examples;
use crate::terminal;

const NO_MATCH: &str = "No statement matches.";
const STEPS: usize = 48;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

const EXAMPLES: &str = "\
rowback log --table shop.orders --kind update --min-rows 100
rowback log --since '1 hour ago' --timeline";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Log {
    #[command(flatten)]
    filter: FilterFlags,
    /// Draw the changed rows of each table over time
    #[arg(long)]
    timeline: bool,
    /// How to print the statements [default: table on a terminal, else tsv]
    #[arg(long, value_enum)]
    format: Option<RowFormat>,
    /// Print no header
    #[arg(short = 'N', long)]
    skip_column_names: bool,
}

impl Log {
    pub(crate) async fn run(self, rowback: Rowback) -> Result<()> {
        let (filter, format) = (self.filter.read(&rowback).await?, RowFormat::or_default(self.format));
        if self.timeline {
            let timeline = rowback.timeline(filter, STEPS).await?;
            terminal::notes(&timeline.notes);
            let format = if format == Format::Json { ReportFormat::Json } else { ReportFormat::Text };
            return terminal::report(&timeline, format, draw);
        }
        let report = rowback.write_log(filter, (format, !self.skip_column_names), std::io::stdout()).await?;
        terminal::notes(&report.notes);
        if report.entries == 0 {
            terminal::note(NO_MATCH);
        }
        Ok(())
    }
}

/// All tables share one scale, so that a spike stands out among them too.
fn draw(timeline: &Timeline) -> String {
    let [first, last] = &timeline.ends[..] else { return NO_MATCH.into() };
    let name = |table: &TableTimeline| table.name.to_string().replace(char::is_control, " ");
    let width = timeline.tables.iter().map(|table| name(table).chars().count()).max().unwrap_or(0);
    let most = timeline.tables.iter().flat_map(|table| &table.rows).copied().max().unwrap_or(0);
    let line = |table: &TableTimeline| {
        let bars = String::from_iter(table.rows.iter().enumerate().map(|(step, rows)| match rows {
            0 if table.marked_steps.contains(&step) => '!',
            0 => ' ',
            _ => BARS[((rows * BARS.len() as u64).div_ceil(most) - 1) as usize],
        }));
        let (total, id) =
            (HumanCount(table.rows.iter().sum()).to_string(), table.largest_id.as_deref().unwrap_or_default());
        format!("{:width$}  [{bars}]  {total:>11}  {} in {id}", name(table), HumanCount(table.largest_rows))
    };
    let heading = format!(
        "From {first} to {last}. █ is {} rows, and ! is DDL.\n\n{:width$}   {:STEPS$}   {:>11}  largest statement",
        HumanCount(most),
        "table",
        "",
        "rows"
    );
    Vec::from_iter([heading].into_iter().chain(timeline.tables.iter().map(line))).join("\n")
}

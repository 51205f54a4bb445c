//! `rowback log`, and the flags that pick statements.

use clap::{Args, ValueEnum};
use indicatif::HumanCount;
use rowback::{Error, Format, GtidSet, LogFilter, Result, Rowback, StatementKind, TableTimeline, Timeline};

use super::sql::FormatFlag;
use crate::arguments::{ReportFormat, TableFlags, read_point};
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
    format: Option<FormatFlag>,
    /// Print no header
    #[arg(short = 'N', long)]
    skip_column_names: bool,
}

#[derive(Args)]
pub(super) struct FilterFlags {
    #[command(flatten)]
    tables: TableFlags,
    /// From this time, GTID, position or statement on
    #[arg(long, value_name = "POINT")]
    since: Option<String>,
    /// Up to and including this one
    #[arg(long, value_name = "POINT")]
    until: Option<String>,
    /// Only these transactions; takes a set, and repeats
    #[arg(long, value_name = "GTID")]
    gtid: Vec<String>,
    /// Only statements of this kind; repeats
    #[arg(long, value_enum, value_delimiter = ',', ignore_case = true)]
    kind: Vec<KindFlag>,
    /// Only those whose SQL has this text or regular expression, in any case
    #[arg(long, value_name = "TEXT")]
    grep: Option<String>,
    /// Only updates that changed this column; repeats
    #[arg(long, value_name = "NAME")]
    column: Vec<String>,
    /// Only those that changed a row which met this SQL condition, before or after; repeats
    #[arg(long = "where", value_name = "[DB.NAME:] EXPRESSION")]
    conditions: Vec<String>,
    /// Only those that changed at least so many rows of a table
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    min_rows: u64,
    /// Include the copying of online schema changes
    #[arg(long)]
    all: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum KindFlag {
    Insert,
    Update,
    Delete,
    Ddl,
    /// DML that was logged as text
    Statement,
}

impl Log {
    pub(crate) async fn run(self, rowback: Rowback) -> Result<()> {
        let (filter, format) = (self.filter.read(&rowback).await?, FormatFlag::or_default(self.format));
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

impl FilterFlags {
    pub(super) async fn read(self, rowback: &Rowback) -> Result<LogFilter> {
        let mut filter = LogFilter::default();
        filter.since = read_point(rowback, self.since).await?;
        filter.until = read_point(rowback, self.until).await?;
        for text in self.gtid.iter().flat_map(|text| text.split(',')) {
            let gtids: GtidSet = text.parse().map_err(|error| Error::Usage(format!("--gtid: {error}")))?;
            filter.gtids.get_or_insert_default().union_with(&gtids.as_picked());
        }
        filter.kinds = self.kind.into_iter().map(StatementKind::from).collect();
        (filter.tables, filter.exclude_tables) = (self.tables.table, self.tables.exclude_table);
        (filter.grep, filter.columns, filter.conditions) = (self.grep, self.column, self.conditions);
        (filter.min_rows, filter.all) = (self.min_rows, self.all);
        Ok(filter)
    }
}

impl From<KindFlag> for StatementKind {
    fn from(flag: KindFlag) -> Self {
        match flag {
            KindFlag::Insert => Self::Insert,
            KindFlag::Update => Self::Update,
            KindFlag::Delete => Self::Delete,
            KindFlag::Ddl => Self::Ddl,
            KindFlag::Statement => Self::Statement,
        }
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

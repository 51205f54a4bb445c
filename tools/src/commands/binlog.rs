//! `rowback binlog`.

use std::path::PathBuf;

use clap::Args;
use rowback::{GtidSet, Result, Rowback};

use crate::arguments::{ReportFormat, read_point};
use crate::examples;
use crate::progress::Watch;
use crate::terminal;

const EXAMPLES: &str = "\
# The log without one transaction
rowback binlog --out logs --since '2 hours ago' --exclude-gtids 3e11fa47-71ca-11e1-9e33-c80aa9429562:23";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Binlog {
    /// The folder to write the files into
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Start with the file that holds this point [default: all that is kept]
    #[arg(long, value_name = "POINT")]
    since: Option<String>,
    /// End after this point's transaction
    #[arg(long, value_name = "POINT")]
    until: Option<String>,
    /// Leave these transactions out; all others keep their positions
    #[arg(long, value_name = "GTIDS")]
    exclude_gtids: Vec<GtidSet>,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

impl Binlog {
    pub(crate) async fn run(self, rowback: Rowback) -> Result<()> {
        let (since, until) = (read_point(&rowback, self.since).await?, read_point(&rowback, self.until).await?);
        let mut excluded = GtidSet::default();
        self.exclude_gtids.iter().for_each(|gtids| excluded.union_with(&gtids.as_picked()));
        let (rowback, watch) = Watch::new(rowback);
        let report = rowback.write_binlogs(self.out, since, until, excluded).await?;
        drop(watch);
        terminal::notes(&report.notes);
        terminal::report(&report, self.format, |report| {
            Vec::from_iter(report.files.iter().map(|file| file.path.display().to_string())).join("\n")
        })
    }
}

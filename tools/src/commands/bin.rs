//! `rowback bin`.

use bytesize::ByteSize;
use clap::{Args, Subcommand};
use rowback::{Existing, LostTable, PurgePlan, RestoreOptions, Result, Rowback};

use super::restore::TargetFlags;
use super::writing::ConsentFlags;
use crate::arguments::ReportFormat;
use crate::examples;
use crate::terminal::{self, count};

const EXAMPLES: &str = "\
rowback bin list
rowback bin restore shop.coupons --target mysql://root@db";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Bin {
    #[command(subcommand)]
    command: BinCommand,
}

#[derive(Subcommand)]
enum BinCommand {
    /// List the tables that were dropped or truncated
    #[command(after_help = examples::help("rowback bin list --format json"))]
    List {
        /// How to print the list
        #[arg(long, value_enum, default_value_t)]
        format: ReportFormat,
    },
    /// Bring one back, with its indexes, triggers and AUTO_INCREMENT; --rename also takes just the new name
    #[command(after_help = examples::help("rowback bin restore shop.coupons --rename shop.old --target mysql://root@db"))]
    #[command(mut_arg("merge", |flag| flag.help("Add the rows to a table that is there, unless others have their keys")))]
    Restore {
        /// DB.NAME, or its entry in the list if it was lost more than once
        name: String,
        #[command(flatten)]
        target: Box<TargetFlags>,
    },
    /// Delete one's rows from the archive for good
    #[command(after_help = examples::help("rowback bin purge shop.coupons --dry-run"))]
    Purge {
        /// DB.NAME, or its entry in the list if it was lost more than once
        name: String,
        #[command(flatten)]
        consent: ConsentFlags,
    },
}

impl Bin {
    pub(crate) async fn run(self, rowback: Rowback) -> Result<()> {
        match self.command {
            BinCommand::List { format } => {
                terminal::report(&rowback.recycle_bin().await?, format, |tables| list(tables))
            }
            BinCommand::Restore { name, mut target } => {
                let table = rowback.lost_table(&name).await?;
                for new in target.rename.iter_mut().filter(|new| !new.contains('=')) {
                    *new = format!("{}={new}", table.name);
                }
                let options = RestoreOptions::of_lost(&table, target.server()?)?;
                // The rows that have come since are no versions of the lost ones, whatever their keys.
                target.restore(rowback, options, Existing::Add).await
            }
            BinCommand::Purge { name, consent } => {
                let plan = rowback.plan_purge(rowback.lost_table(&name).await?).await?;
                if !consent.ask(&plan, intent(&plan, rowback.location()), "This cannot be undone. Go on?")? {
                    return Ok(());
                }
                let objects = rowback.purge(plan.clone()).await?;
                terminal::report(&plan, consent.format, |plan| {
                    format!("Purged {}, and deleted {}.", plan.table.entry, count(objects, "object"))
                })
            }
        }
    }
}

fn list(tables: &[LostTable]) -> String {
    let width = tables.iter().map(|table| table.entry.chars().count()).max().unwrap_or(0);
    let describe = |table: &LostTable| {
        let time = table.lost_at.time_micros.map(|micros| table.lost_at.tell(micros)).unwrap_or_default();
        format!("{:width$}  {:8}  {time}  {}", table.entry.replace(char::is_control, " "), table.operation, rows(table))
    };
    if tables.is_empty() {
        "The recycle bin is empty.".into()
    } else {
        Vec::from_iter(tables.iter().map(describe)).join("\n")
    }
}

fn rows(table: &LostTable) -> String {
    table.rows.map_or("rows not known".into(), |rows| count(rows, "row"))
}

fn intent(plan: &PurgePlan, location: &str) -> String {
    let raw = match plan.raw_logs.is_empty() {
        true => String::new(),
        false => format!("\n  The raw log of {} goes too, as it has those rows.", plan.raw_logs.join(", ")),
    };
    let (entry, versions, size) = (&plan.table.entry, count(plan.versions, "version"), ByteSize(plan.bytes));
    format!(
        "{location} loses {entry}: {}, their history of {versions} ({size}), and the SQL text that changed them.{raw}",
        rows(&plan.table)
    )
}

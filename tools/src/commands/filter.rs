//! The flags that pick statements, for `log` and `undo`.

use clap::{Args, ValueEnum};
use rowback::{Error, GtidSet, LogFilter, Result, Rowback, StatementKind};

use crate::arguments::{TableFlags, read_point};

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

//! The files in `tests/slt`, which hold the server's answers. Both the server and the archive are held to them.
//!
//! They have `query T`, `query T rowsort`, `query error` and `statement ok`. With `ROWBACK_RECORD=1` the server's answers
//! are written into them.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use anyhow::{Result, ensure};
use rowback_tests::repository;
use sqllogictest::{DefaultColumnType, QueryExpect, SortMode};

use super::oracle::{Oracle, Reply, difference};

type Record = sqllogictest::Record<DefaultColumnType>;

impl Oracle {
    /// Those whose names start so.
    pub(super) fn check_files(&self, start: &str) -> Result<()> {
        let mut files = fs::read_dir(repository().join("tests/slt"))?.collect::<Result<Vec<_>, _>>()?;
        files.retain(|file| file.file_name().to_string_lossy().starts_with(start));
        ensure!(!files.is_empty(), "no file starts with {start}");
        files.iter().try_for_each(|file| self.check_file(&file.path()))
    }

    fn check_file(&self, path: &Path) -> Result<()> {
        let mut records: Vec<Record> = sqllogictest::parse_file(path)?;
        let queries = Vec::from_iter(records.iter().filter_map(sql).cloned());
        let truths = self.past.is_none().then(|| self.server_replies(&queries)).transpose()?;
        if let Some(truths) = truths.as_ref().filter(|_| env::var_os("ROWBACK_RECORD").is_some()) {
            record(&mut records, truths, path)?;
        }
        let mut faults = Vec::new();
        for (who, replies) in [("the server", truths), ("the archive", Some(self.archive_replies(&queries)?))] {
            for (record, reply) in records.iter().filter(|it| sql(it).is_some()).zip(replies.into_iter().flatten()) {
                let (expected, reply) = (expectation(record), as_written(record, reply));
                if expected.as_ref().ok() != reply.as_ref().ok() {
                    faults.extend(sql(record).map(|sql| format!("{who}: {}", difference(sql, &expected, &reply))));
                }
            }
        }
        ensure!(faults.is_empty(), "{}:\n{}", path.display(), faults.join("\n"));
        Ok(())
    }
}

fn sql(record: &Record) -> Option<&String> {
    if let Record::Query { sql, .. } | Record::Statement { sql, .. } = record { Some(sql) } else { None }
}

fn expectation(record: &Record) -> Reply {
    match record {
        Record::Query { expected: QueryExpect::Results { results, .. }, .. } => Ok(results.clone()),
        Record::Query { .. } => Err("any".into()),
        _ => Ok(Vec::new()),
    }
}

/// A blank line would end the answer, and blanks at a line's end are easily lost.
fn as_written(record: &Record, reply: Reply) -> Reply {
    let visible = |row: String| if row.is_empty() || row.ends_with(char::is_whitespace) { row + "(end)" } else { row };
    let mut rows = Vec::from_iter(reply?.into_iter().map(visible));
    if let Record::Query { expected: QueryExpect::Results { sort_mode: Some(SortMode::RowSort), .. }, .. } = record {
        rows.sort();
    }
    Ok(rows)
}

fn record(records: &mut [Record], truths: &[Reply], path: &Path) -> Result<()> {
    for (record, truth) in records.iter_mut().filter(|it| sql(it).is_some()).zip(truths) {
        let truth = as_written(record, truth.clone());
        if let (Record::Query { expected: QueryExpect::Results { results, .. }, .. }, Ok(rows)) = (record, truth) {
            *results = rows;
        }
    }
    let mut text = String::new();
    records.iter().try_for_each(|record| writeln!(text, "{record}"))?;
    Ok(fs::write(path, text.trim_end().to_owned() + "\n")?)
}

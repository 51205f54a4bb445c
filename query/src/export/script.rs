//! An export as one SQL script.

use std::io::{Read, Write};

use datafusion::arrow::array::RecordBatch;
use itertools::Itertools;
use rowback_formats::TimeZone;
use rowback_formats::ddl::quote_identifier;
use serde::{Deserialize, Serialize};

use super::{ExportReport, Job, Part, Plan};
use crate::output::columns_of;
use crate::pipeline::{self, Outlet};
use crate::remote::Work;
use crate::statements::{STATEMENT_BYTES, comment, create_database, portable_mode, script_settings};
use crate::{Error, Result, ResultColumn};

/// The INSERTs of one part of a table.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PartScript {
    table: String,
    columns: Vec<ResultColumn>,
}

pub(super) fn write(job: &Job, out: &mut impl Write) -> Result<ExportReport> {
    let plan = &job.plan;
    // Small parts let the workers that are ahead finish theirs without waiting for their turn.
    let parts = plan.tables.iter().flat_map(|table| table.parts(1)).collect_vec();
    job.begin("export", &parts);
    out.write_all(opening(plan).as_bytes()).map_err(Error::Output)?;
    let work = |part: &Part, outlet: &Outlet<Vec<u8>>| {
        write_part(job, *part, outlet).map_err(|error| error.context(&part.table.name))
    };
    let (_, threads) = job.cores_and_threads();
    pipeline::run(&parts, threads, threads, work, |sql| out.write_all(&sql).map_err(Error::Output))?;
    out.write_all(closing(plan).as_bytes()).and_then(|()| out.flush()).map_err(Error::Output)?;
    Ok(plan.report(job.rows_done(), plan.objects.notes.clone()))
}

/// Drops nothing, so that loading the script where a table exists fails and loses no data.
fn opening(plan: &Plan) -> String {
    let ([set, _], heading) = (script_settings(), comment(format_args!("Rowback export as of {}", plan.point)));
    format!("{heading}\n{set}")
        + &plan.databases.iter().map(|database| format!("\n{};\n", create_database(database))).join("")
}

/// Triggers come after every row, so that none fires.
fn closing(plan: &Plan) -> String {
    let mut sql = String::new();
    for table in &plan.tables {
        for trigger in &table.def.triggers {
            sql += &format!(
                "\nUSE {};\nSET sql_mode = {};\n",
                quote_identifier(&table.name.database),
                portable_mode(&trigger.sql_mode)
            );
            sql += &delimited(&trigger.sql);
        }
    }
    sql += &plan.objects.sql();
    let [_, reset] = script_settings();
    format!("{sql}\n{reset}\n-- Export completed\n")
}

/// A statement that may hold others.
pub(super) fn delimited(statement: &str) -> String {
    let mut delimiter = String::from(";;");
    while statement.contains(&delimiter) {
        delimiter.push(';');
    }
    // On a line of its own, the delimiter is safe from a comment at the statement's end.
    format!("DELIMITER {delimiter}\n{statement}\n{delimiter}\nDELIMITER ;\n")
}

fn write_part(job: &Job, part: Part, outlet: &Outlet<Vec<u8>>) -> Result<()> {
    let table = part.table;
    if part.number == 0 {
        let create = table.def.create_statement(&table.name, job.plan.flavor);
        outlet.send(format!("\nUSE {};\n{create};\n", quote_identifier(&table.name.database)).into_bytes())?;
    }
    let script = PartScript { table: table.name.table.clone(), columns: table.columns.clone() };
    let Some(((), mut body)) = job.delegate(part, || Work::Script(script.clone()))? else {
        return script.write(job.read(part), |sql| outlet.send(sql));
    };
    loop {
        let mut sql = Vec::new();
        match body.by_ref().take(STATEMENT_BYTES as u64).read_to_end(&mut sql).map_err(Error::Output)? {
            0 => return Ok(()),
            _ => outlet.send(sql)?,
        }
    }
}

impl PartScript {
    /// Hands `emit` one statement at a time.
    pub(crate) fn write(
        &self,
        rows: impl Iterator<Item = Result<RecordBatch>>,
        mut emit: impl FnMut(Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let names = self.columns.iter().map(|column| quote_identifier(&column.name)).join(", ");
        let (insert, mut sql) =
            (format!("INSERT INTO {} ({names}) VALUES\n(", quote_identifier(&self.table)), Vec::new());
        let mut end_statement = |mut sql: Vec<u8>| {
            sql.extend_from_slice(b");\n");
            emit(sql)
        };
        for batch in rows {
            let batch = batch?;
            let columns = columns_of(&batch, &self.columns, TimeZone::UTC)?;
            for row in 0..batch.num_rows() {
                sql.extend_from_slice(if sql.is_empty() { insert.as_bytes() } else { b"),\n(" });
                for (index, column) in columns.iter().enumerate() {
                    if index > 0 {
                        sql.push(b',');
                    }
                    column.cell(row).write_literal(&mut sql)?;
                }
                if sql.len() >= STATEMENT_BYTES {
                    end_statement(std::mem::take(&mut sql))?;
                }
            }
        }
        if sql.is_empty() { Ok(()) } else { end_statement(sql) }
    }
}

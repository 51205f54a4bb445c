//! A comparison's report, for a person.

use std::collections::BTreeSet;

use bytesize::ByteSize;
use rowback::{Comparison, Outcome, RowDifference, TableComparison, VerifyReport};

use crate::terminal::count;

const SHOWN_ROWS: usize = 20;
const SHOWN_CHARACTERS: usize = 200;

pub(super) fn describe(report: &VerifyReport) -> String {
    Vec::from_iter(report.servers.iter().map(|server| describe_server(server).join("\n"))).join("\n\n")
}

fn describe_server(comparison: &Comparison) -> Vec<String> {
    let Comparison { server, point, errant_gtids, seconds, tables, .. } = comparison;
    let (role, label) = if comparison.is_replica { ("Replica", "replica") } else { ("Source", "source") };
    let mut lines =
        vec![format!("{role} {server}{}", point.as_ref().map(|it| format!(", at {it}")).unwrap_or_default())];
    lines.extend((!errant_gtids.is_empty()).then(|| format!("  errant GTIDs, which the source lacks: {errant_gtids}")));
    lines.extend(tables.iter().flat_map(|table| describe_table(table, label)));
    let scopes = tables.iter().flat_map(|table| &table.scope).filter(|scope| !scope.starts_with("without"));
    lines.extend(BTreeSet::from_iter(scopes).into_iter().map(|scope| format!("  only {}", shown(scope))));
    let outcomes = [
        (Outcome::Equal, "equal"),
        (Outcome::Different, "different"),
        (Outcome::NotCompared, "not compared"),
        (Outcome::NotReached, "not reached yet"),
    ];
    let outcomes = outcomes.map(|(outcome, words)| (comparison.count(outcome), words));
    let outcomes = outcomes.iter().filter(|(tables, _)| *tables > 0);
    let outcomes = Vec::from_iter(outcomes.map(|(tables, words)| format!("{} {words}", count(*tables, "table"))));
    let (rows, bytes) = tables.iter().fold((0, 0), |(rows, bytes), table| (rows + table.rows, bytes + table.bytes));
    lines.push(format!(
        "  {}: compared {} ({}) in {seconds:.1} s, {}/s.",
        if outcomes.is_empty() { "No tables".into() } else { outcomes.join(", ") },
        count(rows, "row"),
        ByteSize(bytes),
        ByteSize((bytes as f64 / seconds) as u64)
    ));
    lines
}

/// Nothing for one that is equal as a whole.
fn describe_table(table: &TableComparison, server: &str) -> Vec<String> {
    let mut lines = Vec::from_iter(table.cause.iter().map(|cause| format!("    rows not compared: {cause}")));
    lines.extend((!table.left_out.is_empty()).then(|| format!("    left out: {}", table.left_out.join(", "))));
    lines.extend(table.schema.iter().map(|it| format!("    {}: {}", it.part, sides(&it.archive, &it.server, server))));
    lines.extend(table.differences.iter().take(SHOWN_ROWS).flat_map(|row| describe_row(row, server)));
    let hidden = table.differences.len().saturating_sub(SHOWN_ROWS) as u64;
    lines.extend((hidden > 0).then(|| format!("    and {}, which --format json lists", count(hidden, "more row"))));
    lines.extend(table.has_more.then(|| "    more rows may differ than there was --memory to list".into()));
    let heading = format!("  {}{}", table.table, if table.outcome == Outcome::Different { " differs" } else { "" });
    lines.splice(..0, (!lines.is_empty()).then_some(heading));
    lines
}

fn describe_row(row: &RowDifference, server: &str) -> Vec<String> {
    let finding = match (row.archive_rows, row.server_rows) {
        (1, 1) => String::new(),
        (0, 1) => format!(": only on the {server}"),
        (1, 0) => format!(": missing on the {server}"),
        (ours, theirs) => format!(": {} in the archive, {theirs} on the {server}", count(ours, "such row")),
    };
    let columns =
        row.columns.iter().map(|it| format!("      {}: {}", it.column, sides(&it.archive, &it.server, server)));
    [format!("    {}{finding}", shown(&row.key))].into_iter().chain(columns).collect()
}

fn sides(archived: &Option<String>, live: &Option<String>, server: &str) -> String {
    let [archived, live] = [archived, live].map(|value| value.as_deref().map_or("none".into(), shown));
    format!("archive {archived}, {server} {live}")
}

/// Short, and safe for a terminal.
fn shown(text: &str) -> String {
    let escaped = |it: char| if it.is_control() { it.escape_default().to_string() } else { it.into() };
    rowback::abridged(text, SHOWN_CHARACTERS).chars().map(escaped).collect()
}

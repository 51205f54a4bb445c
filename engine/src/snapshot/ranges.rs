//! Cutting a large table into ranges of its first key column, to be read side by side.

use itertools::Itertools;
use rowback_formats::ddl::quote_identifier;
use rowback_formats::ddl::quote_table;
use rowback_formats::{ColumnType, IndexKind, IndexPart, TableDef};

use super::survey::SurveyedTable;
use crate::Result;
use crate::server::Session;

/// Finding bounds by counting costs the server a pass over the keys, which pays only for this many pieces a range.
const PIECES_PER_COUNTED_RANGE: u64 = 8;

/// Conditions that each row meets exactly one of, whatever it is changed to meanwhile.
pub(super) fn conditions(
    session: &mut Session,
    table: &SurveyedTable,
    def: &TableDef,
    piece_bytes: usize,
) -> Result<Vec<String>> {
    let pieces = table.estimated_bytes / piece_bytes as u64;
    let primary = def.indexes.iter().find(|index| index.kind == IndexKind::Primary);
    let column = match primary.and_then(|index| index.parts.first()) {
        Some(IndexPart::Column { column, prefix: None, .. }) if pieces > 1 => def.column(*column),
        _ => None,
    };
    let Some(column) = column else { return Ok(vec!["TRUE".into()]) };
    let name = quote_identifier(&column.name);
    let bounds = match &column.data_type {
        ColumnType::Integer { .. } => even_bounds(session, table, &name, pieces)?,
        ColumnType::Binary { .. } => counted_bounds(session, table, &name, pieces, |hex| format!("x'{hex}'"))?,
        ColumnType::Text { collation, .. } => {
            let literal = |hex| format!("_{} x'{hex}' COLLATE {}", collation.charset().name(), collation.name());
            counted_bounds(session, table, &name, pieces, literal)?
        }
        _ => Vec::new(),
    };
    let lower = ["TRUE".to_owned()].into_iter().chain(bounds.iter().map(|bound| format!("{name} >= {bound}")));
    let upper = bounds.iter().map(|bound| format!("{name} < {bound}")).chain(["TRUE".to_owned()]);
    Ok(lower.zip(upper).map(|(lower, upper)| format!("{lower} AND {upper}")).collect())
}

fn even_bounds(session: &mut Session, table: &SurveyedTable, column: &str, ranges: u64) -> Result<Vec<String>> {
    let ends: (Option<i128>, Option<i128>) =
        session.query_one(&format!("SELECT MIN({column}), MAX({column}) FROM {}", quote_table(&table.name)))?;
    let Some((min, max)) = ends.0.zip(ends.1) else { return Ok(Vec::new()) };
    Ok((1..ranges)
        .map(|range| min + (max - min) * i128::from(range) / i128::from(ranges))
        .dedup()
        .map(|bound| bound.to_string())
        .collect())
}

fn counted_bounds(
    session: &mut Session,
    table: &SurveyedTable,
    column: &str,
    pieces: u64,
    literal: impl Fn(String) -> String,
) -> Result<Vec<String>> {
    let ranges = pieces / PIECES_PER_COUNTED_RANGE;
    let mut bounds = Vec::<String>::new();
    for _ in 1..ranges {
        let after = bounds.last().map_or("TRUE".into(), |bound| format!("{column} > {bound}"));
        let (name, skipped) = (quote_table(&table.name), table.estimated_rows / ranges);
        let Some(hex) = session
            .query(&format!("SELECT HEX({column}) FROM {name} WHERE {after} ORDER BY {column} LIMIT {skipped}, 1"))?
            .pop()
        else {
            break;
        };
        bounds.push(literal(hex));
    }
    Ok(bounds)
}

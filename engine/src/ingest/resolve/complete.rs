//! Making whole rows of partial images.

use rowback_formats::binlog::Logged;
use rowback_formats::{Column, IndexKind, IndexPart, TableDef, Value};

use super::mirror::Row;
use crate::catalog::Cause;

/// The logged values, with NULL for those that are not, which the caller must not rely on.
pub(super) fn as_logged(image: &[Logged]) -> Vec<Value<'_>> {
    image.iter().map(|logged| if let Logged::Value(value) = logged { value.borrowed() } else { Value::Null }).collect()
}

pub(super) fn is_logged(logged: &Logged) -> bool {
    matches!(logged, Logged::Value(_))
}

/// A row with the values that an image logs, and for the rest those that it is known to have held.
pub(super) fn overlay<'a>(image: &'a [Logged], mut current: Vec<Value<'a>>) -> Vec<Value<'a>> {
    for (logged, value) in image.iter().zip(&mut current) {
        if let Logged::Value(logged) = logged {
            *value = logged.borrowed();
        }
    }
    current
}

/// A row after its change. What an update leaves out stays, and what an insert leaves out takes its default.
pub(super) fn new_row<'a>(
    image: &'a [Logged],
    old: Option<&'a Row<'a>>,
    columns: &'a [Column],
) -> Result<Vec<Value<'a>>, Cause> {
    let value =
        |(position, (logged, column)): (usize, (&'a Logged, &'a Column))| match (logged, old.map(|old| &old[position]))
        {
            (Logged::Value(value), _) | (Logged::Absent, Some(value)) => Ok(value.borrowed()),
            _ if column.excluded => Ok(Value::Null),
            (Logged::Absent, None) => column.constant_default().ok_or_else(|| {
                Cause::PartialImage(format!(
                    "an insert left out `{}`, whose default is not a known constant",
                    column.name
                ))
            }),
            (Logged::Edits(edits), Some(Value::Bytes(document))) => {
                let edited = edits.apply(document).map_err(|error| Cause::PartialImage(error.to_string()))?;
                Ok(Value::Bytes(edited.into()))
            }
            (Logged::Edits(_), _) => {
                Err(Cause::PartialImage(format!("`{}` has no JSON document to edit", column.name)))
            }
        };
    let mut row = Vec::with_capacity(columns.len());
    for column in image.iter().zip(columns).enumerate() {
        row.push(value(column)?);
    }
    Ok(row)
}

/// Whether an update could be a REPLACE, and it would matter: the columns that it leaves out would then take their
/// defaults. A REPLACE meets its row in a unique key, each column of which it either names or finds at its default.
pub(super) fn hides_reset(image: &[Logged], old: &Row<'_>, def: &TableDef) -> bool {
    let absent = || image.iter().zip(old).zip(&def.columns).filter(|((logged, _), _)| matches!(logged, Logged::Absent));
    let rules_out = |part: &IndexPart| {
        absent().any(|((_, old), column)| {
            part.column() == Some(column.id)
                && matches!(part, IndexPart::Column { prefix: None, .. })
                && column.data_type.collation().is_none()
                && (column.auto_increment || column.constant_default().is_some_and(|default| default != *old))
        })
    };
    let mut unique = def.indexes.iter().filter(|index| matches!(index.kind, IndexKind::Primary | IndexKind::Unique));
    unique.any(|index| !index.parts.iter().any(rules_out))
        && absent().any(|((_, old), column)| !column.excluded && column.constant_default().as_ref() != Some(old))
}

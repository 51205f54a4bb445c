//! Making whole rows of partial images.

use rowback_formats::binlog::Logged;
use rowback_formats::{Column, IndexKind, TableDef, Value};

use super::mirror::Row;
use crate::catalog::Cause;

/// The logged values, with NULL for those that are not, which the caller must not rely on.
pub(super) fn as_logged(image: &[Logged]) -> Vec<Value<'_>> {
    image.iter().map(|logged| if let Logged::Value(value) = logged { value.borrowed() } else { Value::Null }).collect()
}

pub(super) fn is_logged(logged: &Logged) -> bool {
    matches!(logged, Logged::Value(_))
}

/// A row before its change: what was logged of it, and for the rest what it is known to have held.
pub(super) fn old_row<'a>(image: &'a [Logged], mut current: Vec<Value<'a>>) -> Vec<Value<'a>> {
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

/// Whether an update could be a REPLACE, which names a unique key, and it would matter: the columns that it leaves
/// out would then take their defaults.
pub(super) fn hides_reset(image: &[Logged], old: &Row<'_>, def: &TableDef) -> bool {
    let unique = def.indexes.iter().filter(|index| matches!(index.kind, IndexKind::Primary | IndexKind::Unique));
    let is_unique =
        |column: &Column| unique.clone().flat_map(|index| &index.parts).any(|part| part.column() == Some(column.id));
    let columns = || image.iter().zip(old.iter()).zip(&def.columns);
    columns().any(|((logged, _), column)| is_logged(logged) && is_unique(column))
        && columns().any(|((logged, old), column)| {
            matches!(logged, Logged::Absent) && !column.excluded && column.constant_default().as_ref() != Some(old)
        })
}

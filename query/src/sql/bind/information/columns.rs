//! The columns of tables and views.

use rowback_engine::Stamp;
use rowback_formats::{Column, ColumnType, IntWidth, ObjectKind, Sizing};

use super::{Binder, Row, Subject, row};
use crate::Result;

impl Binder {
    pub(super) fn column_rows(&self, subject: Subject, at: Stamp) -> Result<Vec<Row>> {
        let (flavor, version, mut tables) =
            (self.source.flavor(), self.source.server_version(), self.definitions(subject, at)?);
        for (kind, name, _) in self.source.objects(at)? {
            if kind == ObjectKind::View && subject.covers(&name) {
                // The limit is on one query, and each view is one.
                let relations = self.relations.take();
                tables.extend(self.unless_unknown(&name, self.view_definition(&name, at)).map(|def| (name, def)));
                self.relations.set(relations);
            }
        }
        tables.sort_by(|(left, _), (right, _)| left.cmp(right));
        let columns =
            tables.iter().flat_map(|(name, def)| def.columns.iter().enumerate().map(move |each| (name, def, each)));
        let rows = columns.map(|(name, def, (index, column))| {
            let own = row! {
                TABLE_SCHEMA: &name.database,
                TABLE_NAME: &name.table,
                COLUMN_NAME: &column.name,
                ORDINAL_POSITION: index + 1,
                COLUMN_DEFAULT: column.default_text(flavor, version),
                IS_NULLABLE: column.nullable,
                COLUMN_KEY: def.key_text(column, flavor, version),
                EXTRA: column.extra_text(flavor, version),
                PRIVILEGES: "select",
                COLUMN_COMMENT: &column.comment,
                GENERATION_EXPRESSION: column.generated.as_ref().map_or("", |generated| &generated.expression),
                SRS_ID: column.srid.map(u64::from),
            };
            [own, type_cells(column)].concat()
        });
        Ok(rows.collect())
    }
}

/// What COLUMNS, PARAMETERS and ROUTINES all say of a type.
pub(super) fn type_cells(column: &Column) -> Row {
    let (declared, known) = (column.type_text(), column.known_type());
    let (digits, lengths) = (digits(&known), lengths(&known));
    let fraction = match known {
        ColumnType::Time { precision } | ColumnType::DateTime { precision } | ColumnType::Timestamp { precision } => {
            Some(precision)
        }
        _ => None,
    };
    row! {
        DATA_TYPE: declared.split(['(', ' ']).next(),
        CHARACTER_MAXIMUM_LENGTH: lengths.map(|(characters, _)| characters),
        CHARACTER_OCTET_LENGTH: lengths.map(|(_, bytes)| bytes),
        NUMERIC_PRECISION: digits.map(|(precision, _)| u64::from(precision)),
        NUMERIC_SCALE: digits.and_then(|(_, scale)| scale).map(u64::from),
        DATETIME_PRECISION: fraction.map(u64::from),
        CHARACTER_SET_NAME: known.collation().map(|collation| collation.charset().name()),
        COLLATION_NAME: known.collation().filter(|collation| !collation.is_unnamed()).map(|collation| collation.name()),
        COLUMN_TYPE: &declared,
        DTD_IDENTIFIER: &declared,
    }
}

/// The precision and the scale of a number.
fn digits(data_type: &ColumnType) -> Option<(u8, Option<u8>)> {
    let real = |digits: Option<(u8, u8)>, usual| digits.map_or((usual, None), |(all, scale)| (all, Some(scale)));
    Some(match *data_type {
        ColumnType::Integer { width, unsigned, .. } => match width {
            IntWidth::Tiny => (3, Some(0)),
            IntWidth::Small => (5, Some(0)),
            IntWidth::Medium => (7, Some(0)),
            IntWidth::Int => (10, Some(0)),
            IntWidth::Big => (19 + u8::from(unsigned), Some(0)),
        },
        ColumnType::Float { digits, .. } => real(digits, 12),
        ColumnType::Double { digits, .. } => real(digits, 22),
        ColumnType::Decimal { precision, scale, .. } => (precision, Some(scale)),
        ColumnType::Bit { bits } => (bits, None),
        _ => return None,
    })
}

/// In characters, and in bytes.
fn lengths(data_type: &ColumnType) -> Option<(u64, u64)> {
    let characters = data_type.max_characters()?;
    let is_in_bytes = matches!(data_type, ColumnType::Text { sizing: Sizing::Large(_), .. });
    let width =
        data_type.collation().filter(|_| !is_in_bytes).map_or(1, |collation| collation.charset().max_bytes_per_char());
    Some((characters, characters * u64::from(width)))
}

//! JSON_TABLE: a LATERAL table of what a document holds.

use datafusion::logical_expr::Expr;
use rowback_formats::json::{self, Path};
use rowback_formats::{Collation, ColumnType, Flavor, IntWidth, Sizing};

use crate::sql::bind::expression::{Block, Clause};
use crate::sql::bind::scope::{Outside, Relation, Scope};
use crate::sql::bind::{Binder, plan};
use crate::sql::expr::json::table::{Cell, Fallback, Level, field_of};
use crate::sql::expr::{DOUBLE, collation, text_type};
use crate::sql::refusal::{invalid, refuse_any, unsupported};
use crate::sql::syntax::ast::{self, CharacterLength, DataType, ExactNumberInfo, JsonTableColumn};
use crate::sql::syntax::{Annotations, excerpt};
use crate::{Code, Result};

impl Binder {
    pub(super) fn json_table(
        &self,
        document: &ast::Expr,
        path: &ast::Value,
        columns: &[JsonTableColumn],
        preceding: Outside,
    ) -> Result<Relation> {
        let (scope, mut declared) = (Scope { columns: &[], outside: preceding }, Vec::new());
        let mut block = Block::new(self, &scope, Clause::Where);
        let annotations = self.annotations_at(preceding);
        let (document, level) = (block.value(document)?, self.level(path, columns, annotations, &mut declared)?);
        let types = declared.iter().map(|(_, data_type)| data_type.clone()).collect();
        let (row, lists) = (self.fresh_column("row"), block.json()?.table(&document, level, types)?);
        let lists =
            plan::projection(self.attach(plan::one_row(), block.parts.row_attachments)?, vec![lists.alias(&row.name)])?;
        let read = |(position, (name, data_type))| (name, field_of(Expr::Column(row.clone()), position, data_type));
        self.project(plan::unnest(lists, vec![row.clone()])?, declared.into_iter().enumerate().map(read).collect())
    }

    /// Adds its columns' names and types to `declared`.
    fn level(
        &self,
        path: &ast::Value,
        columns: &[JsonTableColumn],
        annotations: &Annotations,
        declared: &mut Vec<(String, ColumnType)>,
    ) -> Result<Level> {
        let mut level = Level { path: path_of(path)?, cells: Vec::new(), nested: Vec::new() };
        for column in columns {
            let (name, data_type, cell) = match column {
                JsonTableColumn::Nested(nested) => {
                    level
                        .nested
                        .push(self.descend(|| self.level(&nested.path, &nested.columns, annotations, declared))?);
                    continue;
                }
                JsonTableColumn::ForOrdinality(name) => (name, integer(IntWidth::Int, true), Cell::Ordinality),
                JsonTableColumn::Named(column) => {
                    let (path, on_empty, on_error) =
                        (path_of(&column.path)?, fallback(&column.on_empty)?, fallback(&column.on_error)?);
                    let cell =
                        if column.exists { Cell::Exists(path) } else { Cell::Value { path, on_empty, on_error } };
                    let collation = declared_collation(annotations.charsets.of(column))?;
                    let collation = collation.as_ref().unwrap_or(&self.settings.locale.collation);
                    (&column.name, Self::declared_type(&column.r#type, collation)?, cell)
                }
            };
            level.cells.push((declared.len(), cell));
            declared.push((name.value.clone(), data_type));
        }
        Ok(level)
    }

    fn declared_type(written: &DataType, collation: &Collation) -> Result<ColumnType> {
        use CharacterLength::IntegerLength;
        let text = |sizing| ColumnType::Text { sizing, collation: collation.clone() };
        let decimal = |precision, scale| ColumnType::Decimal { precision, scale, unsigned: false, zerofill: false };
        Ok(match *written {
            DataType::TinyInt(_) | DataType::Bool | DataType::Boolean => integer(IntWidth::Tiny, false),
            DataType::SmallInt(_) => integer(IntWidth::Small, false),
            DataType::Int(_) | DataType::Integer(_) => integer(IntWidth::Int, false),
            DataType::IntUnsigned(_) | DataType::IntegerUnsigned(_) => integer(IntWidth::Int, true),
            DataType::BigInt(_) => integer(IntWidth::Big, false),
            DataType::BigIntUnsigned(_) => integer(IntWidth::Big, true),
            DataType::Decimal(ExactNumberInfo::None) => decimal(10, 0),
            DataType::Decimal(ExactNumberInfo::Precision(precision @ 1..=65)) => decimal(precision as u8, 0),
            DataType::Decimal(ExactNumberInfo::PrecisionAndScale(precision @ 1..=65, scale @ 0..=30))
                if scale as u64 <= precision =>
            {
                decimal(precision as u8, scale as u8)
            }
            DataType::Double(ExactNumberInfo::None) => DOUBLE,
            DataType::Char(Some(IntegerLength { length: length @ ..=255, .. })) => text(Sizing::Fixed(length as u32)),
            DataType::Varchar(Some(IntegerLength { length: length @ ..=16383, .. })) => {
                text(Sizing::Varying(length as u32))
            }
            DataType::Text | DataType::MediumText | DataType::LongText => text_type(collation),
            DataType::Date => ColumnType::Date,
            DataType::Datetime(precision @ (None | Some(..=6))) => {
                ColumnType::DateTime { precision: precision.unwrap_or(0) as u8 }
            }
            DataType::Time(precision @ (None | Some(..=6)), _) => {
                ColumnType::Time { precision: precision.unwrap_or(0) as u8 }
            }
            DataType::JSON => ColumnType::Json,
            _ => return Err(unsupported(format!("the type {} in JSON_TABLE", excerpt(written)))),
        })
    }
}

fn declared_collation([charset, collation]: [Option<String>; 2]) -> Result<Option<Collation>> {
    let charset = charset.as_deref().map(collation::charset_named).transpose()?;
    let named = collation.as_deref().map(collation::named).transpose()?;
    let Some(collation) = named.or(charset.map(|own| own.default_collation(Flavor::MySql, None))) else {
        return Ok(None);
    };
    if let Some(charset) = charset.filter(|own| *own != collation.charset()) {
        return Err(Code::CollationMismatch.error(format!("the collation {collation} is not of {charset}")));
    }
    refuse_any(&[(
        !collation.charset().is_stored_as_utf8(),
        &format!("a column of JSON_TABLE in {}", collation.charset()),
    )])?;
    Ok(Some(collation))
}

fn integer(width: IntWidth, unsigned: bool) -> ColumnType {
    ColumnType::Integer { width, unsigned, zerofill: None }
}

fn path_of(written: &ast::Value) -> Result<Path> {
    let path = written.clone().into_string().and_then(|text| Path::parse(&text));
    path.ok_or_else(|| unsupported(format!("the JSON path {}", excerpt(written))))
}

fn fallback(written: &Option<ast::JsonTableColumnErrorHandling>) -> Result<Fallback> {
    use ast::JsonTableColumnErrorHandling::{Default, Error, Null};
    match written {
        None | Some(Null) => Ok(Fallback::Null),
        Some(Error) => Ok(Fallback::Error),
        Some(Default(text)) => {
            let document = text.value.clone().into_string().and_then(|text| json::normalize(&text).ok());
            document.map(Fallback::Default).ok_or_else(|| invalid(format!("the default {} is not JSON", excerpt(text))))
        }
    }
}

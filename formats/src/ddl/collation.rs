//! Working out collations, and the types that depend on them.

use super::error::Result;
use super::syntax::{CollationSpec, TypeSpec};
use super::{Context, DdlError};
use crate::{Charset, Collation, ColumnType, Literal, Sizing};

impl CollationSpec {
    pub(super) fn is_given(&self) -> bool {
        *self != Self::default()
    }

    pub(super) fn names_charset(&self) -> bool {
        self.charset.is_some() || self.collation.is_some()
    }

    /// Takes in what another option of the same statement says.
    pub(super) fn merge(&mut self, other: &Self) {
        self.charset = other.charset.or(self.charset);
        self.collation = other.collation.clone().or(self.collation.take());
        self.database_charset |= other.database_charset;
    }

    /// `inherited` applies where nothing was said.
    pub(super) fn resolve(&self, inherited: &Collation, database: &Collation, context: &Context) -> Result<Collation> {
        let inherited = if self.database_charset { database } else { inherited };
        let charset = self.charset.unwrap_or(inherited.charset());
        match &self.collation {
            // MariaDB's newer collations can be named without their character set.
            Some(name) => Collation::named(name)
                .or_else(|| Collation::named(&format!("{charset}_{name}")).filter(|_| name.starts_with("uca")))
                .ok_or_else(|| DdlError::Unsupported(format!("the collation {name}"))),
            None if self.binary => Ok(charset.binary_collation()),
            None if self.charset.is_some() => Ok(context.default_collation(charset)),
            None => Ok(inherited.clone()),
        }
    }
}

impl TypeSpec {
    pub(super) fn resolve(&self, collation: Collation) -> Result<ColumnType> {
        let charset = collation.charset();
        let decode = |labels: &[Literal<'_>]| labels.iter().map(|one| label(one, charset)).collect::<Result<_>>();
        Ok(match self {
            Self::Complete(data_type) => data_type.clone(),
            Self::Text(sizing) => text_type(*sizing, collation),
            Self::TextHolding(characters) => text_holding((*characters).into(), collation),
            Self::Enum(labels) => ColumnType::Enum { labels: decode(labels)?, collation },
            Self::Set(labels) => ColumnType::Set { labels: decode(labels)?, collation },
        })
    }
}

/// A type after `CONVERT TO CHARACTER SET`, which makes TEXT as large as its characters now need.
pub(super) fn converted_type(data_type: &ColumnType, to: &Collation) -> Result<ColumnType> {
    let Some(from) = data_type.collation().map(Collation::charset).filter(|from| *from != Charset::Binary) else {
        return Ok(data_type.clone());
    };
    let collation = to.clone();
    // The servers keep the labels' bytes, and so turn most other characters into different ones.
    let kept = |labels: &[String]| {
        let is_kept = |label: &String| {
            from.encode(label).is_ok_and(|bytes| to.charset().decode(&bytes).is_ok_and(|it| it == *label))
        };
        match from == to.charset() || labels.iter().all(is_kept) {
            true => Ok(labels.to_vec()),
            false => Err(DdlError::Unsupported(format!("converting these labels from {from} to {}", to.charset()))),
        }
    };
    Ok(match data_type {
        ColumnType::Text { sizing: sizing @ Sizing::Large(_), .. } => {
            text_holding(sizing.max_length() / u64::from(from.max_bytes_per_char()), collation)
        }
        ColumnType::Text { sizing, .. } => text_type(*sizing, collation),
        ColumnType::Enum { labels, .. } => ColumnType::Enum { labels: kept(labels)?, collation },
        ColumnType::Set { labels, .. } => ColumnType::Set { labels: kept(labels)?, collation },
        _ => data_type.clone(),
    })
}

fn text_holding(characters: u64, collation: Collation) -> ColumnType {
    text_type(Sizing::large_for(characters * u64::from(collation.charset().max_bytes_per_char())), collation)
}

fn text_type(sizing: Sizing, collation: Collation) -> ColumnType {
    let sizing = sizing.within_row_limit(collation.charset().max_bytes_per_char());
    match collation.charset() {
        Charset::Binary => ColumnType::Binary { sizing },
        _ => ColumnType::Text { sizing, collation },
    }
}

fn label(literal: &Literal<'_>, column_charset: Charset) -> Result<String> {
    let text = match literal {
        Literal::String { bytes, charset } if *charset != Charset::Binary => {
            charset.decode(bytes).ok().filter(|_| charset.is_well_formed(bytes))
        }
        Literal::String { bytes, .. } | Literal::Hex(bytes) | Literal::Bit(bytes) => column_charset.decode(bytes).ok(),
        _ => None,
    };
    let text = text.ok_or_else(|| DdlError::Unsupported(format!("the label {literal} in {column_charset}")))?;
    let text = column_charset.trim_label(&text);
    Ok(if column_charset.is_stored_as_utf8() { column_charset.replace_lacking(text) } else { text.into() })
}

//! Which collation strings of different ones are compared or joined under.

use std::cmp::Ordering;

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::Expr;
use itertools::Itertools;
use rowback_formats::{Charset, Collation, Collator, ColumnType};

use super::{Coercibility, Form, Locale, Typed, string};
use crate::sql::refusal::{refuse_any, unsupported};
use crate::{Code, Error, Result};

/// A string's collation, `None` for a binary string, and how firmly it holds.
#[derive(Clone, Debug)]
pub(crate) struct Claim {
    pub collation: Option<Collation>,
    pub coercibility: Coercibility,
}

impl Claim {
    pub(super) fn of(value: &Typed, locale: &Locale) -> Self {
        use ColumnType::{Binary, Bit, Enum, Geometry, Json, Set, Text, Vector};
        if let Some(claim) = &value.claim {
            return Self::clone(claim);
        }
        let collation = match &value.data_type {
            Text { collation, .. } | Enum { collation, .. } | Set { collation, .. } => Some(collation.clone()),
            Json => Some(Charset::Utf8mb4.binary_collation()),
            Binary { .. } | Bit { .. } | Geometry { .. } | Vector { .. } => None,
            _ => Some(locale.collation.clone()),
        };
        let is_bits = matches!(value.data_type, Bit { .. });
        Self { collation, coercibility: if is_bits { Coercibility::Column } else { value.coercibility } }
    }

    /// The claim that prevails among values that are used together as strings.
    pub(super) fn among<'a>(values: impl IntoIterator<Item = &'a Typed>, locale: &Locale) -> Result<Self> {
        let nothing = Self { collation: None, coercibility: Coercibility::Null };
        let values = Vec::from_iter(values);
        let claim = values.iter().try_fold(nothing, |claim, value| claim.against(Self::of(value, locale)))?;
        refuse_any(&[(
            values.iter().tuple_windows().any(|(left, right)| is_settled_by_order(left, right)),
            "mixing latin1 text that is no column's with a Unicode constant, without COLLATE,",
        )])?;
        match claim.collation.as_ref().filter(|it| matches!(it.charset(), Charset::Latin1 | Charset::Ascii)) {
            Some(narrow) if values.into_iter().any(stays_unicode) => Err(Code::MixedCollations.error(format!(
                "illegal mix of collations: {} and text computed in Unicode; settle it with CONVERT",
                narrow.name()
            ))),
            _ => Ok(claim),
        }
    }

    /// The same, for values that are compared.
    pub(super) fn settled<'a>(values: impl IntoIterator<Item = &'a Typed> + Clone, locale: &Locale) -> Result<Self> {
        let claim = Self::among(values.clone(), locale)?;
        let mut names = values.into_iter().filter_map(|value| Some(value.data_type.collation()?.name())).unique();
        match claim.coercibility {
            Coercibility::Mixed => Err(Code::MixedCollations
                .error(format!("illegal mix of collations: {}; settle it with COLLATE", names.join(" and ")))),
            _ => Ok(claim),
        }
    }

    fn against(self, other: Self) -> Result<Self> {
        let (left, right) = match (self.coercibility.cmp(&other.coercibility), &self.collation, &other.collation) {
            (Ordering::Less, ..) | (Ordering::Equal, None, _) => return Ok(self),
            (Ordering::Greater, ..) | (Ordering::Equal, _, None) => return Ok(other),
            (Ordering::Equal, Some(left), Some(right)) => (left, right),
        };
        let prevails = |own: &Collation, other: &Collation| match (own.charset(), other.charset()) {
            (charset, other) if charset == other => {
                self.coercibility != Coercibility::Collate && own.name().ends_with("_bin")
            }
            (Charset::Utf8mb4, other) | (Charset::Utf8mb3, other @ (Charset::Latin1 | Charset::Ascii)) => {
                other.is_stored_as_utf8()
            }
            _ => false,
        };
        if left == right || prevails(left, right) && !prevails(right, left) {
            Ok(self)
        } else if prevails(right, left) && !prevails(left, right) {
            Ok(other)
        } else if left.charset() == right.charset() && self.coercibility != Coercibility::Collate {
            Ok(Self { collation: Some(left.charset().binary_collation()), coercibility: Coercibility::Mixed })
        } else {
            Err(unsupported(format!("mixing the collations {} and {} without COLLATE", left.name(), right.name())))
        }
    }
}

/// The first prevails here unless the server knows it to be ASCII, though the second would if it came first.
fn is_settled_by_order(first: &Typed, second: &Typed) -> bool {
    [first, second].iter().all(|value| value.coercibility == Coercibility::Literal)
        && string::charset(first) == Some(Charset::Latin1)
        && matches!(string::charset(second), Some(Charset::Utf8mb4 | Charset::Utf8mb3))
        && string::constant_text(second).is_some_and(|text| text.is_ascii())
}

/// The server narrows Unicode text only if it is constant, or known to be ASCII.
fn stays_unicode(value: &Typed) -> bool {
    matches!(string::charset(value), Some(Charset::Utf8mb4 | Charset::Utf8mb3))
        && value.coercibility == Coercibility::Literal
        && (value.form == Form::CharsetName || value.expr.as_literal().is_none() && may_exceed_ascii(&value.expr))
}

/// By the server's reckoning, in which some functions that give only ASCII do not say so.
fn may_exceed_ascii(text: &Expr) -> bool {
    match text {
        Expr::Literal(constant, _) => constant.try_as_str().flatten().is_some_and(|text| !text.is_ascii()),
        Expr::Case(case) => {
            case.when_then_expr.iter().map(|(_, then)| then).chain(&case.else_expr).any(|it| may_exceed_ascii(it))
        }
        Expr::ScalarFunction(call) if call.func.return_type(&[]).is_ok_and(|it| it == DataType::Utf8View) => {
            match call.name().split('[').next().unwrap_or_default() {
                "dayname" | "monthname" | "inet_ntoa" | "inet6_ntoa" | "conv" | "add_interval" | "add_time" => true,
                "hex" | "md5" | "sha" | "sha1" | "sha2" | "to_base64" => false,
                name => name.starts_with("json_") || call.args.iter().any(may_exceed_ascii),
            }
        }
        _ => false,
    }
}

pub(super) fn collator(collation: &Collation) -> Result<Collator> {
    if collation.is_unnamed() {
        return Err(Error::Unknown(
            "the collation under which this text compares is not known\n  \
             cause: its table took it from a database whose own no dump, snapshot or log had named\n  \
             try:   COLLATE after the column, or rowback snapshot to know it from now on"
                .into(),
        ));
    }
    Collator::new(collation)
        .filter(|_| collation.charset().is_stored_as_utf8())
        .ok_or_else(|| unsupported(format!("comparing text under the collation {}", collation.name())))
}

pub(crate) fn named(name: &str) -> Result<Collation> {
    Collation::named(name).ok_or_else(|| Code::UnknownCollation.error(format!("unknown collation '{name}'")))
}

pub(crate) fn charset_named(name: &str) -> Result<Charset> {
    Charset::named(name).ok_or_else(|| Code::UnknownCharacterSet.error(format!("unknown character set '{name}'")))
}

/// `value COLLATE name`
pub(crate) fn collate(value: Typed, name: &str, locale: &Locale) -> Result<Typed> {
    let collation = named(name)?;
    if Claim::of(&value, locale).collation.is_none_or(|own| own.charset() != collation.charset()) {
        return Err(Code::CollationMismatch.error(format!("the collation {name} is not of the value's character set")));
    }
    string::convert(value, &Claim { collation: Some(collation), coercibility: Coercibility::Collate }, locale)
}

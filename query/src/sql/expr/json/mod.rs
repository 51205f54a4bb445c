//! Taking values out of JSON documents. MySQL holds a document parsed, and MariaDB as the text that it was given.

mod build;
mod convert;
mod inspect;
pub(crate) mod table;

use std::borrow::Cow;

use datafusion::logical_expr::{Expr, Operator};
use rowback_formats::json::{self, Found, Path};
use rowback_formats::literal::{Literal, coerce};
use rowback_formats::{Charset, Collation, ColumnType, Flavor, TimeZone, Value};

pub(super) use self::convert::{as_double, as_spelling, as_whole, cast, compared, key};
pub(crate) use self::convert::{from_average, from_chosen, from_product, from_sql, has_fraction};
use super::decimal::Digits;
use super::kernel::{Operand, map};
use super::{BIGINT, Coercibility, Locale, Typed, UNSIGNED, literal, logic, string, text_type};
use crate::Result;
use crate::sql::refusal::{invalid, refuse_any, unsupported};
use crate::sql::syntax::ast::{CharacterLength, DataType, ExactNumberInfo};

/// The most characters that MySQL's `JSON_VALUE` gives unless it is told otherwise.
const DEFAULT_LENGTH: u64 = 512;
/// The digits of a decimal that a double is sure to keep.
const DOUBLE_DIGITS: usize = 15;

/// The functions of one server.
#[derive(Clone, Copy)]
pub(crate) struct Json {
    flavor: Flavor,
    server_version: u32,
}

impl Json {
    pub(crate) fn of(flavor: Flavor, server_version: u32) -> Result<Self> {
        match (flavor, server_version) {
            (Flavor::MariaDb, ..101100) => Err(unsupported("a JSON function of MariaDB before 10.11")),
            (flavor, server_version) => Ok(Self { flavor, server_version }),
        }
    }

    /// `None` if there is no such function. MariaDB has only the first three.
    pub(crate) fn call(self, name: &str, arguments: &[Typed], locale: &Locale) -> Result<Option<Typed>> {
        let is_single = |path| constant_path(path).is_some_and(|it| it.is_single());
        match (name, arguments) {
            ("json_extract", [document, path]) if is_single(path) => self.extract(document.clone(), path).map(Some),
            ("json_unquote", [value]) => self.unquote(value.clone()).map(Some),
            ("json_value", [document, path]) => self.value(document.clone(), path, None).map(Some),
            _ if self.flavor == Flavor::MariaDb => {
                Err(unsupported(format!("this {} of MariaDB's", name.to_uppercase())))
            }
            _ => inspect::call(self, name, arguments, locale)?
                .map_or_else(|| build::call(self, name, arguments, locale), |it| Ok(Some(it))),
        }
    }

    /// For `IS TRUE` and `IS FALSE`, to which only the number 0 is false.
    pub(crate) fn truth(self, value: Typed, locale: &Locale) -> Result<Expr> {
        refuse_any(&[(self.flavor == Flavor::MariaDb, "MariaDB's JSON as a condition")])?;
        Ok(logic::binary(key(value, false), Operator::NotEq, key(from_sql(literal::integer(0), locale)?, false)))
    }

    /// JSON as it is, and text parsed.
    fn document(self, value: &Typed) -> Result<Typed> {
        if value.data_type == ColumnType::Json {
            return Ok(value.clone());
        }
        Ok(map("parse_json", [readable(value.clone())?], ColumnType::Json, move |[text]| {
            Ok(Value::Bytes(self.parsed(text.bytes())?.into_owned().into()))
        }))
    }

    fn extract(self, document: Typed, path: &Typed) -> Result<Typed> {
        self.at_path("json_extract", document, path, ColumnType::Json, move |value| match (self.flavor, value) {
            (Flavor::MariaDb, [b'[' | b'{', ..]) => Err(unsupported("MariaDB's JSON_EXTRACT of an array or an object")),
            _ => Ok(Value::Bytes(value.to_vec().into())),
        })
    }

    fn unquote(self, value: Typed) -> Result<Typed> {
        let result = text_type(&Charset::Utf8mb4.binary_collation());
        let text = map("json_unquote", [readable(value)?], result, |[value]| unquoted(value.bytes()));
        Ok(text.with_coercibility(Coercibility::Literal))
    }

    pub(crate) fn value(self, document: Typed, path: &Typed, returning: Option<&DataType>) -> Result<Typed> {
        let length = match (self.flavor, returning) {
            (Flavor::MariaDb, None) => return self.value_in_mariadb(document, path),
            (Flavor::MySql, None) => DEFAULT_LENGTH,
            (Flavor::MySql, Some(&DataType::Char(Some(CharacterLength::IntegerLength { length, .. })))) => length,
            (Flavor::MySql, Some(other)) => return self.number(document, path, other),
            _ => return Err(invalid("MariaDB's JSON_VALUE has no RETURNING")),
        };
        let collation = Collation::named("utf8mb4_0900_bin").ok_or_else(|| unsupported("JSON_VALUE"))?;
        let name = format!("json_value[{length}]");
        let text = self.at_path(&name, document, path, text_type(&collation), move |value| {
            let text = unquoted(value)?;
            let fits = String::from_utf8_lossy(text.bytes()).chars().count() as u64 <= length;
            Ok(if fits && value != b"null" { text } else { Value::Null })
        });
        Ok(text?.with_coercibility(Coercibility::Literal))
    }

    fn value_in_mariadb(self, document: Typed, path: &Typed) -> Result<Typed> {
        let collation = document.data_type.collation().filter(|collation| collation.charset() == Charset::Utf8mb4);
        let result = text_type(collation.ok_or_else(|| unsupported("JSON_VALUE of other than utf8mb4 text"))?);
        let coercibility = document.coercibility;
        let text = self.at_path("json_value", document, path, result, |value| match value {
            b"null" | [b'[' | b'{', ..] => Ok(Value::Null),
            b"true" => unquoted(b"1"),
            b"false" => unquoted(b"0"),
            _ => unquoted(value),
        });
        Ok(text?.with_coercibility(coercibility))
    }

    fn number(self, document: Typed, path: &Typed, returning: &DataType) -> Result<Typed> {
        let result = match *returning {
            DataType::Signed | DataType::SignedInteger => BIGINT,
            DataType::Unsigned | DataType::UnsignedInteger => UNSIGNED,
            DataType::Decimal(ExactNumberInfo::PrecisionAndScale(precision @ 1..=65, scale @ 0..=30))
                if scale as u64 <= precision =>
            {
                Digits::new((precision - scale as u64) as u8, scale as u8).column_type()
            }
            _ => return Err(unsupported(format!("JSON_VALUE that returns {returning}"))),
        };
        self.at_path(&format!("json_value[{returning}]"), document, path, result.clone(), move |value| match value {
            b"null" => Ok(Value::Null),
            _ => plain_number(unquoted(value)?.bytes(), &result)
                .ok_or_else(|| unsupported("JSON_VALUE of a number that it must round or cannot read")),
        })
    }

    /// `read` is given the text of the value at `path`, if there is one.
    fn at_path(
        self,
        name: &str,
        document: Typed,
        path: &Typed,
        result: ColumnType,
        read: impl Fn(&[u8]) -> Result<Value<'static>> + Send + Sync + 'static,
    ) -> Result<Typed> {
        let path = constant_path(path).filter(Path::is_single);
        let path = path.ok_or_else(|| unsupported("a JSON path other than a constant one of keys and indexes"))?;
        let is_printed = self.flavor == Flavor::MySql && document.data_type == ColumnType::Json;
        Ok(map(&format!("{name}[{path:?}]"), [readable(document)?], result, move |[document]| {
            let document = if is_printed { document.bytes().into() } else { self.parsed(document.bytes())? };
            match (path.find(&document), self.flavor) {
                (Some(Found::Value(value)), _) | (Some(Found::Wrapped(Some(value))), Flavor::MySql) => read(value),
                (Some(Found::Nothing), _) | (Some(Found::Wrapped(None)), Flavor::MySql) => Ok(Value::Null),
                _ => Err(unsupported("a JSON path through a repeated key, or with an index into what is no array,")),
            }
        }))
    }

    fn parsed(self, text: &[u8]) -> Result<Cow<'_, [u8]>> {
        let normal = str::from_utf8(text).ok().and_then(|text| json::normalize(text).ok());
        let normal = normal.ok_or_else(|| unsupported("a JSON function of text that is not valid JSON"))?;
        match (self.flavor, self.server_version) {
            (Flavor::MariaDb, _) => Ok(text.into()),
            // A script names no version.
            (Flavor::MySql, 0 | 80000..) => Ok(normal.into_bytes().into()),
            _ => Err(unsupported("a JSON function of text in MySQL 5.7")),
        }
    }
}

fn constant_path(written: &Typed) -> Option<Path> {
    Path::parse(&string::constant_text(written)?)
}

fn readable(value: Typed) -> Result<Typed> {
    match &value.data_type {
        _ if value.is_null() => literal::null_of(&ColumnType::Json),
        ColumnType::Json => Ok(value),
        _ if value.form.is_converted() => Err(unsupported("a JSON function of text made from another type")),
        ColumnType::Text { collation, .. } if collation.charset().is_stored_as_utf8() => Ok(value),
        _ => Err(unsupported(format!("a JSON function of {} of this kind", value.type_name()))),
    }
}

fn unquoted(value: &[u8]) -> Result<Value<'static>> {
    let text = json::unquote(value).ok_or_else(|| unsupported("unquoting a malformed JSON string"))?;
    Ok(Value::Bytes(text.into_owned().into()))
}

/// Digits that `target` holds as they are, whether the server takes them for text, a decimal or a double.
pub(crate) fn plain_number(text: &[u8], target: &ColumnType) -> Option<Value<'static>> {
    let text = str::from_utf8(text).ok()?;
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    let are_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let room = match *target {
        ColumnType::Integer { .. } => 0,
        ColumnType::Decimal { scale, .. } => scale.into(),
        ColumnType::Double { digits: None, .. } => usize::MAX,
        _ => return None,
    };
    let is_plain = are_digits(whole)
        && are_digits(fraction)
        && fraction.trim_end_matches('0').len() <= room
        && (whole == unsigned || room == usize::MAX || whole.len() + fraction.len() <= DOUBLE_DIGITS);
    let literal = is_plain.then(|| Literal::Number(text.into()))?;
    coerce(&literal, target, &TimeZone::UTC).ok().map(Value::into_owned)
}

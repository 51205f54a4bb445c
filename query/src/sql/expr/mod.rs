//! Expressions with MySQL's meaning, built from DataFusion's.
//!
//! A value is a [`Typed`]; a condition is a plain boolean [`Expr`]. DataFusion's operators only ever see two operands
//! of one Arrow type on which they agree with MySQL. Everything else is a function made in `kernel`.

mod address;
pub(super) mod aggregate;
pub(super) mod arithmetic;
mod bits;
pub(super) mod cast;
pub(super) mod choice;
pub(super) mod collation;
pub(super) mod compare;
pub(super) mod constant;
pub(super) mod decimal;
mod encode;
pub(super) mod json;
pub(super) mod kernel;
pub(super) mod keys;
pub(super) mod like;
pub(super) mod literal;
pub(super) mod logic;
mod math;
pub(super) mod number;
mod quotient;
mod regexp;
mod reshape;
mod rounding;
mod search;
pub(super) mod string;
pub(super) mod temporal;
mod unscaled;
pub(super) mod window;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use rowback_formats::{Cells, Collation, ColumnType, IntWidth, Sizing, TimeZone, Value};

pub(super) const BIGINT: ColumnType = ColumnType::Integer { width: IntWidth::Big, unsigned: false, zerofill: None };
pub(super) const UNSIGNED: ColumnType = ColumnType::Integer { width: IntWidth::Big, unsigned: true, zerofill: None };
pub(super) const DOUBLE: ColumnType = ColumnType::Double { digits: None, unsigned: false, zerofill: false };
pub(super) const BINARY: ColumnType = ColumnType::Binary { sizing: Sizing::Large(4) };

pub(super) fn text_type(collation: &Collation) -> ColumnType {
    ColumnType::Text { sizing: Sizing::Large(4), collation: collation.clone() }
}

/// The settings of a session that give values their meaning.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct Locale {
    pub zone: TimeZone,
    /// Of string literals, and of numbers and dates that are used as text.
    pub collation: Collation,
    /// Whether a conversion can give `0000-00-00`, and whether `2027-00-00`. Stored ones are read in any case.
    pub allows_zero_dates: bool,
    pub allows_partial_dates: bool,
}

impl Locale {
    /// Under the server's default `sql_mode`.
    pub(super) fn new(zone: TimeZone, collation: Collation) -> Self {
        Self { zone, collation, allows_zero_dates: false, allows_partial_dates: false }
    }
}

/// A value, with what MySQL knows of it before it runs.
#[derive(Clone, Debug)]
pub(super) struct Typed {
    /// Yields arrays of `data_type.arrow_type()`.
    pub expr: Expr,
    pub data_type: ColumnType,
    pub coercibility: Coercibility,
    pub form: Form,
    /// A decimal quotient carries more digits than it shows: `1/3` prints as 0.3333, and `1/3*3` as 1.0000.
    /// What is computed from a user variable shows more than it carries.
    pub shown_scale: Option<u8>,
    /// Its text, where that does not follow from its type: a choice among numbers is printed as the chosen one is.
    pub printed: Option<Expr>,
    /// A number that a search in strings gave has their collation, where it is used as text.
    pub claim: Option<Box<collation::Claim>>,
}

/// How readily a string gives up its collation to another's. The lower one wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Coercibility {
    Collate,
    /// Made of strings of which none prevails. It can be shown and sorted, but not compared.
    Mixed,
    Column,
    Literal,
    Number,
    Null,
}

/// Where MySQL treats values of one type differently by how they came about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Computed,
    /// A constant that is compared with a column is first converted to the column's type.
    Column,
    /// A string, unless a number is wanted.
    HexLiteral,
    /// A condition as a number, which in JSON is `true` or `false`.
    Truth,
    /// A decimal from `UNIX_TIMESTAMP`. As an integer it is cut, not rounded, and its scale in the server goes by row.
    Seconds,
    /// An integer from `YEAR()` or a choice among years, which has the type YEAR in the server.
    Year,
    /// A `CAST` to DOUBLE, which as an integer is cut in some places and rounded in others.
    CastDouble,
    /// A date from `MIN` or `MAX`. Unless a temporary table holds it, a cast takes one that `sql_mode` forbids for NULL.
    Aggregated,
    /// A date from a subquery or a window, of which the same holds for every function and comparison.
    Selected,
    /// Text from a regular expression. Where a decimal is wanted, MySQL reads only the integer that it starts with.
    Matched,
    /// The name of a column's character set or collation, or text made of it, which MySQL does not take for a constant.
    CharsetName,
    /// A string that was a number, a date or a label, or a DATETIME that was a DATE. Where a number is wanted, MySQL
    /// may go back to what it was.
    Converted,
    /// Such a string from `IF` or `CASE`, whose zero date MySQL may compare as NULL.
    ConvertedInCase,
    /// Such a string that may have been a number or a date, each of which MySQL reads as a date in its own way.
    ConvertedEither,
    /// Such a string that may have been a double, whose digits MySQL then takes for binary in JSON.
    ConvertedDouble,
    /// Such a string that may have been a TIME, which as a date MySQL puts on the present day.
    ConvertedTime,
    /// Text or a fraction from `NULLIF`. Where a date or a time is wanted, MySQL reads only the integer that it starts with.
    /// Also a choice between text and an exact number, of which it there reads the chosen one in its own type.
    NullIfText,
}

impl Form {
    fn is_converted(self) -> bool {
        matches!(self, Self::Converted | Self::ConvertedInCase | Self::ConvertedEither | Self::ConvertedDouble)
    }
}

impl Typed {
    pub(super) fn new(expr: Expr, data_type: ColumnType) -> Self {
        let is_string = is_string(&data_type);
        let coercibility = if is_string { Coercibility::Column } else { Coercibility::Number };
        Self { expr, data_type, coercibility, form: Form::Computed, shown_scale: None, printed: None, claim: None }
    }

    pub(super) fn column(expr: Expr, data_type: ColumnType) -> Self {
        Self { form: Form::Column, ..Self::new(expr, data_type) }
    }

    /// The same value, read from elsewhere.
    pub(super) fn with_expr(&self, expr: Expr) -> Self {
        let Self { coercibility, form, shown_scale, .. } = *self;
        Self {
            expr,
            data_type: self.data_type.clone(),
            coercibility,
            form,
            shown_scale,
            printed: None,
            claim: self.claim.clone(),
        }
    }

    /// The value as a subquery or an aggregate hands it on: no longer a column or a literal.
    pub(super) fn passed_on(self) -> Self {
        let form = match self.form {
            Form::Column | Form::Truth | Form::Seconds | Form::CastDouble | Form::Matched => Form::Computed,
            Form::HexLiteral => Form::Converted,
            other => other,
        };
        Self { form, data_type: number::without_zerofill(self.data_type), printed: None, ..self }
    }

    /// Notes where it came from, if it is a date.
    pub(super) fn dated_as(self, form: Form) -> Self {
        let is_date = self.is_temporal() && !self.is_time() && !self.form.is_converted();
        if is_date { Self { form, ..self } } else { self }
    }

    pub(super) fn with_coercibility(self, coercibility: Coercibility) -> Self {
        Self { coercibility, ..self }
    }

    /// A number that was found by searching this string.
    fn found_in(self, string: &Self, locale: &Locale) -> Self {
        Self { claim: Some(Box::new(collation::Claim::of(string, locale))), ..self }
    }

    /// Whether this is a bare `NULL`, which has no type of its own.
    pub(super) fn is_null(&self) -> bool {
        self.coercibility == Coercibility::Null
    }

    /// Whether `CASE`, `IF`, `COALESCE` or the like gave it. The server then reads the chosen operand in its own type.
    fn is_choice(&self) -> bool {
        matches!(self.expr, Expr::Case(_))
    }

    pub(super) fn is_string(&self) -> bool {
        is_string(&self.data_type)
    }

    pub(super) fn is_temporal(&self) -> bool {
        use ColumnType::{Date, DateTime, Time, Timestamp};
        matches!(self.data_type, Date | Time { .. } | DateTime { .. } | Timestamp { .. })
    }

    /// Neither a string nor a date or a time.
    pub(super) fn is_number(&self) -> bool {
        !self.is_string() && !self.is_temporal()
    }

    pub(super) fn is_integer(&self) -> bool {
        matches!(self.data_type, ColumnType::Integer { .. })
    }

    fn is_time(&self) -> bool {
        matches!(self.data_type, ColumnType::Time { .. })
    }

    pub(super) fn constant(&self) -> Option<Value<'static>> {
        stored_value(self.expr.as_literal()?)
    }

    /// For messages.
    pub(super) fn type_name(&self) -> &'static str {
        match self.data_type {
            ColumnType::Integer { .. } => "an integer",
            ColumnType::Float { .. } => "a FLOAT",
            ColumnType::Double { .. } => "a DOUBLE",
            ColumnType::Decimal { .. } => "a DECIMAL",
            ColumnType::Bit { .. } => "a BIT value",
            ColumnType::Year => "a YEAR",
            ColumnType::Date => "a DATE",
            ColumnType::Time { .. } => "a TIME",
            ColumnType::DateTime { .. } => "a DATETIME",
            ColumnType::Timestamp { .. } => "a TIMESTAMP",
            ColumnType::Text { .. } => "text",
            ColumnType::Binary { .. } => "a binary string",
            ColumnType::Enum { .. } => "an ENUM",
            ColumnType::Set { .. } => "a SET",
            ColumnType::Json => "JSON",
            ColumnType::Geometry { .. } => "a geometry",
            ColumnType::Vector { .. } => "a VECTOR",
            ColumnType::Identifier(_) => "a UUID or an address",
        }
    }
}

/// A function of values by its name in lower case. One that is not listed does not exist, whatever DataFusion has.
pub(super) fn call(name: &str, arguments: &[Typed], locale: &Locale) -> crate::Result<Option<Typed>> {
    if let Some(choice) = choice::call(name, arguments, locale)? {
        return Ok(Some(choice));
    }
    let local = |value: &Typed| {
        if ["unix_timestamp", "date", "timestamp"].contains(&name) {
            value.clone()
        } else {
            temporal::localized(value.clone(), locale)
        }
    };
    let arguments = Vec::from_iter(arguments.iter().map(local));
    let families = [
        math::call,
        rounding::call,
        bits::call,
        reshape::call,
        search::call,
        regexp::call,
        encode::call,
        temporal::call,
    ];
    let result = families.into_iter().find_map(|call| call(name, &arguments, locale).transpose()).transpose()?;
    let is_of_name = arguments.first().is_some_and(|first| first.form == Form::CharsetName);
    Ok(result.map(|result| match result.form {
        Form::Computed if is_of_name && result.is_string() => Typed { form: Form::CharsetName, ..result },
        _ => result,
    }))
}

fn is_string(data_type: &ColumnType) -> bool {
    use ColumnType::{Binary, Enum, Geometry, Json, Set, Text, Vector};
    matches!(data_type, Text { .. } | Binary { .. } | Enum { .. } | Set { .. } | Json | Geometry { .. } | Vector { .. })
}

pub(super) fn stored_value(scalar: &ScalarValue) -> Option<Value<'static>> {
    let array = scalar.to_array().ok()?;
    Some(Cells::new(&array)?.get(0).into_owned())
}

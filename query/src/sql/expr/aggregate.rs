//! Aggregate functions, as DataFusion's own over arguments on which those cannot overflow or compare wrongly.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, ArrowPrimitiveType, AsArray};
use datafusion::arrow::datatypes::{self as arrow_types, DataType, Decimal128Type};
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{AggregateUDF, Expr, lit};
use rowback_formats::ColumnType;

use super::arithmetic::Arithmetic;
use super::collation::collator;
use super::decimal::{self, Digits, MAX_PRECISION};
use super::kernel::{Operand, map, map_arrays};
use super::pick_text::{Pick, PickText};
use super::{BIGINT, Locale, Typed, keys, number, string, temporal};
use crate::Result;
use crate::sql::refusal::unsupported;

/// The most digits that values may have for any feasible number of them to be summed in 128 bits.
const NARROW_SUM_DIGITS: u8 = 24;
const NARROW_PRECISION: u8 = arrow_types::DECIMAL128_MAX_PRECISION;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Aggregate {
    Count,
    Sum,
    Average,
    Min,
    Max,
}

/// Takes a DataFusion aggregate into the plan, and returns the column that will hold its result.
pub(crate) type Register<'a> = &'a mut dyn FnMut(Expr) -> Expr;

impl Aggregate {
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "count" => Self::Count,
            "sum" => Self::Sum,
            "avg" => Self::Average,
            "min" => Self::Min,
            "max" => Self::Max,
            _ => return None,
        })
    }

    pub(crate) fn apply(self, value: Typed, distinct: bool, register: Register, locale: &Locale) -> Result<Typed> {
        let value = if distinct { decimal::shown(value)? } else { value };
        match self {
            Self::Count => {
                let counted = if distinct { keys::grouping_key(value)? } else { value.expr };
                Ok(Typed::new(register(call(count_udaf(), counted, distinct)), BIGINT))
            }
            Self::Sum | Self::Average if distinct && value.is_string() => Err(unsupported("summing DISTINCT strings")),
            Self::Sum => sum(number::numeric(value)?, distinct, register),
            Self::Average => {
                let value = number::numeric(value)?;
                let count = Self::Count.apply(value.clone(), distinct, register, locale)?;
                Arithmetic::Divide.apply(sum(value, distinct, register)?, count)
            }
            Self::Min => extreme(value, Pick::Least, register, locale),
            Self::Max => extreme(value, Pick::Greatest, register, locale),
        }
    }
}

/// `COUNT(*)`
pub(crate) fn count_rows() -> Expr {
    call(count_udaf(), lit(1i64), false)
}

/// One of a group's values, which are equal but need not be alike. For text it is the first, as in MySQL.
pub(crate) fn representative(value: &Typed) -> Expr {
    let is_text = value.data_type.arrow_type() == DataType::Utf8View;
    call(if is_text { PickText::first() } else { min_udaf() }, value.expr.clone(), false)
}

/// A value as a temporary table keeps it while groups are summed up there: of the same type, but rounded.
pub(crate) fn as_in_temporary_table(value: Typed) -> Result<Typed> {
    match Digits::of(&value).filter(|digits| digits.hidden().is_some()) {
        Some(digits) => decimal::rescale(decimal::shown(value)?, digits),
        None => Ok(value),
    }
}

fn call(function: Arc<AggregateUDF>, argument: Expr, distinct: bool) -> Expr {
    Expr::AggregateFunction(AggregateFunction::new_udf(function, vec![argument], distinct, None, Vec::new(), None))
}

fn sum(value: Typed, distinct: bool, register: Register) -> Result<Typed> {
    let Some(digits) = Digits::of(&value) else {
        let result = number::double_type(number::fixed_decimals(&value));
        let addend = if distinct { keys::equality_key(value)? } else { value.expr };
        let total = Typed::new(register(call(sum_udaf(), addend, distinct)), result.clone());
        return Ok(map("finite", [total], result, |[total]| number::checked_double(total.double())));
    };
    if digits.precision() <= NARROW_SUM_DIGITS {
        let result = Digits { whole: NARROW_PRECISION - digits.scale, ..digits }.column_type();
        let total = register(call(sum_udaf(), narrow_addend(value, result.clone()).expr, distinct));
        return Ok(Typed { shown_scale: digits.hidden(), ..Typed::new(total, result) });
    }
    // DataFusion adds ten digits to the sum's type.
    let widest = Digits { whole: MAX_PRECISION - digits.scale, ..digits };
    let total = register(call(sum_udaf(), decimal::rescale(value, widest)?.expr, distinct));
    let (precision, scale) = (MAX_PRECISION + 10, digits.scale);
    decimal::rescale(
        Typed::new(total, ColumnType::Decimal { precision, scale, unsigned: false, zerofill: false }),
        widest,
    )
}

fn narrow_addend(value: Typed, result: ColumnType) -> Typed {
    fn widen<T: ArrowPrimitiveType<Native: Into<i128>>>(values: &ArrayRef, data_type: &DataType) -> ArrayRef {
        Arc::new(values.as_primitive::<T>().unary::<_, Decimal128Type>(Into::into).with_data_type(data_type.clone()))
    }
    let data_type = result.arrow_type();
    let widen = match value.data_type.arrow_type() {
        DataType::Int8 => widen::<arrow_types::Int8Type>,
        DataType::Int16 => widen::<arrow_types::Int16Type>,
        DataType::Int32 => widen::<arrow_types::Int32Type>,
        DataType::Int64 => widen::<arrow_types::Int64Type>,
        DataType::UInt8 => widen::<arrow_types::UInt8Type>,
        DataType::UInt16 => widen::<arrow_types::UInt16Type>,
        DataType::UInt32 => widen::<arrow_types::UInt32Type>,
        DataType::UInt64 => widen::<arrow_types::UInt64Type>,
        _ => widen::<Decimal128Type>,
    };
    map_arrays("addend", [value], result, move |[values], _| Ok(widen(values, &data_type)))
}

fn extreme(value: Typed, pick: Pick, register: Register, locale: &Locale) -> Result<Typed> {
    let natural = if pick == Pick::Least { min_udaf() } else { max_udaf() };
    let (function, value) = match &value.data_type {
        ColumnType::Text { collation, .. } => (PickText::extreme(pick, collator(collation)?), value),
        ColumnType::Enum { .. } | ColumnType::Set { .. } => {
            return extreme(string::stringify(value, locale)?, pick, register, locale);
        }
        ColumnType::Date | ColumnType::DateTime { .. } => {
            let packed = extreme(temporal::pack(value.clone()), pick, register, locale)?;
            return Ok(temporal::unpack(packed, value.data_type));
        }
        ColumnType::Bit { .. }
        | ColumnType::Json
        | ColumnType::Identifier(_)
        | ColumnType::Geometry { .. }
        | ColumnType::Vector { .. } => {
            return Err(unsupported(format!("MIN or MAX of {}", value.type_name())));
        }
        ColumnType::Year => (natural, number::numeric(value)?),
        _ => (natural, value),
    };
    Ok(value.with_expr(register(call(function, value.expr.clone(), false))).passed_on())
}

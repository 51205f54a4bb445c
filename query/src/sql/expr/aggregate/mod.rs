//! Aggregate functions, as DataFusion's own over arguments on which those cannot overflow or compare wrongly.

mod gather;
pub(crate) mod list;
mod pick_text;

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, ArrowPrimitiveType, AsArray};
use datafusion::arrow::datatypes::{self as arrow_types, DataType, Decimal128Type};
use datafusion::functions_aggregate::bit_and_or_xor::{bit_and_udaf, bit_or_udaf, bit_xor_udaf};
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::functions_aggregate::stddev::{stddev_pop_udaf, stddev_udaf};
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::functions_aggregate::variance::{var_pop_udaf, var_samp_udaf};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{AggregateUDF, Expr, lit};
use rowback_formats::{ColumnType, Value};

use self::pick_text::{Pick, PickText};
use super::arithmetic::Arithmetic;
use super::collation::collator;
use super::decimal::{self, Digits, MAX_PRECISION};
use super::kernel::{Operand, map, map_arrays};
use super::{BIGINT, DOUBLE, Form, Locale, Typed, UNSIGNED, cast, keys, logic, number, string, temporal};
use crate::sql::refusal::{refuse_any, unsupported};
use crate::{Code, Result};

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
    Variance { of_sample: bool },
    Deviation { of_sample: bool },
    BitAnd,
    BitOr,
    BitXor,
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
            "variance" | "var_pop" => Self::Variance { of_sample: false },
            "var_samp" => Self::Variance { of_sample: true },
            "std" | "stddev" | "stddev_pop" => Self::Deviation { of_sample: false },
            "stddev_samp" => Self::Deviation { of_sample: true },
            "bit_and" => Self::BitAnd,
            "bit_or" => Self::BitOr,
            "bit_xor" => Self::BitXor,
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
            Self::Min => extreme(temporal::allowed_selected(value, locale), Pick::Least, register, locale),
            Self::Max => extreme(temporal::allowed_selected(value, locale), Pick::Greatest, register, locale),
            _ if distinct => Err(Code::Syntax.error("this aggregate cannot be DISTINCT")),
            Self::Variance { of_sample: false } => spread(var_pop_udaf(), value, register),
            Self::Variance { of_sample: true } => spread(var_samp_udaf(), value, register),
            Self::Deviation { of_sample: false } => spread(stddev_pop_udaf(), value, register),
            Self::Deviation { of_sample: true } => spread(stddev_udaf(), value, register),
            Self::BitAnd => bitwise(bit_and_udaf(), u64::MAX, value, register),
            Self::BitOr => bitwise(bit_or_udaf(), 0, value, register),
            Self::BitXor => bitwise(bit_xor_udaf(), 0, value, register),
        }
    }
}

/// `COUNT(*)`
pub(crate) fn count_rows() -> Expr {
    call(count_udaf(), lit(1i64), false)
}

/// Of a key.
pub(crate) fn count_distinct(key: Expr) -> Expr {
    call(count_udaf(), key, true)
}

pub(crate) fn is_count(call: &Expr) -> bool {
    matches!(call, Expr::AggregateFunction(call) if call.func == count_udaf())
}

/// The least or the greatest in Arrow's order.
pub(crate) fn extreme_key(key: Expr, is_least: bool) -> Expr {
    call(if is_least { min_udaf() } else { max_udaf() }, key, false)
}

/// The value in a group's first row, even if that is NULL.
pub(crate) fn first(value: Expr) -> Expr {
    call(first_value_udaf(), value, false)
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

fn spread(function: Arc<AggregateUDF>, value: Typed, register: Register) -> Result<Typed> {
    Ok(Typed::new(register(call(function, number::double(value)?.expr, false)), DOUBLE))
}

fn bitwise(function: Arc<AggregateUDF>, of_nothing: u64, value: Typed, register: Register) -> Result<Typed> {
    let is_binary = matches!(value.data_type, ColumnType::Binary { .. }) && !value.is_null();
    refuse_any(&[(is_binary, "BIT_AND, BIT_OR or BIT_XOR of binary strings")])?;
    let is_exact = matches!(value.data_type, ColumnType::Integer { .. } | ColumnType::Bit { .. });
    let whole = if is_exact { value } else { cast::to_integer(value, false)? };
    let bits = register(call(function, cast::to_integer(whole, true)?.expr, false));
    Ok(Typed::new(logic::case([(bits.clone().is_null(), lit(of_nothing))], bits), UNSIGNED))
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

/// The ENUM or the SET that was printed as this text.
fn as_labels(text: Typed, data_type: ColumnType) -> Typed {
    map("as_labels", [text], data_type.clone(), move |[text]| {
        let place = |labels: &[String], word: &[u8]| labels.iter().position(|label| label.as_bytes() == word);
        Ok(Value::UInt(match &data_type {
            ColumnType::Set { labels, .. } => {
                let words = text.bytes().split(|byte| *byte == b',');
                words.filter_map(|word| place(labels, word)).fold(0, |bits, place| bits | 1 << place)
            }
            ColumnType::Enum { labels, .. } => place(labels, text.bytes()).map_or(0, |place| place as u64 + 1),
            _ => 0,
        }))
    })
}

fn extreme(value: Typed, pick: Pick, register: Register, locale: &Locale) -> Result<Typed> {
    let natural = if pick == Pick::Least { min_udaf() } else { max_udaf() };
    let (function, value) = match &value.data_type {
        ColumnType::Text { collation, .. } => (PickText::extreme(pick, collator(collation)?), value),
        ColumnType::Enum { .. } | ColumnType::Set { .. } => {
            // It is picked by its text, and then sorts by its number.
            let text = extreme(string::stringify(value.clone(), locale)?, pick, register, locale)?;
            return Ok(Typed { form: Form::Converted, ..as_labels(text, value.data_type) });
        }
        ColumnType::Date | ColumnType::DateTime { .. } => {
            let packed = extreme(temporal::pack(value.clone()), pick, register, locale)?;
            return Ok(temporal::unpack(packed, value.data_type));
        }
        ColumnType::Json | ColumnType::Identifier(_) => return list::extreme_by_key(value, natural, register),
        ColumnType::Geometry { .. } | ColumnType::Vector { .. } => {
            return Err(unsupported(format!("MIN or MAX of {}", value.type_name())));
        }
        ColumnType::Year => (natural, Typed { form: Form::Year, ..number::numeric(value)? }),
        _ => (natural, value),
    };
    Ok(value.with_expr(register(call(function, value.expr.clone(), false))).passed_on())
}

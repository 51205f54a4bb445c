//! Turning a closure into a DataFusion function, so that a function's typing and its work are written in one place.
//!
//! Two calls count as the same if their names, types and arguments are. So a name must spell out whatever else its
//! closure captures, unless that is fixed for the whole statement.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StringViewArray};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{DataType, i256};
use datafusion::common::ScalarValue;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use itertools::Itertools;
use rowback_formats::{Cells, ColumnBuilder, ColumnType, Value};

use super::Typed;
use super::constant::fold;
use crate::Result;
use crate::sql::refusal::unsupported;

/// The server's default `max_allowed_packet`.
const MAX_STRING_BYTES: usize = 64 << 20;

/// A function of stored values, row by row. It is NULL, without being called, where an argument is.
pub(crate) fn map<const N: usize>(
    name: &str,
    arguments: [Typed; N],
    result: ColumnType,
    body: impl Fn(&[Value; N]) -> Result<Value<'static>> + Send + Sync + 'static,
) -> Typed {
    let result_type = result.clone();
    map_arrays(name, arguments, result, move |arrays, rows| map_rows(arrays, rows, &result_type, &body))
}

/// The same value, unless `is_refused` holds for it.
pub(super) fn refusing(
    value: Typed,
    what: &'static str,
    is_refused: impl Fn(&Value) -> bool + Send + Sync + 'static,
) -> Typed {
    let checked = map(&format!("refusing[{what}]"), [value.clone()], value.data_type.clone(), move |[value]| {
        if is_refused(value) { Err(unsupported(what)) } else { Ok(value.clone().into_owned()) }
    });
    value.with_expr(checked.expr)
}

/// The work of [`map`], for a function that has a faster way with most batches.
pub(super) fn map_rows<const N: usize>(
    arrays: &[ArrayRef; N],
    rows: usize,
    result: &ColumnType,
    body: impl Fn(&[Value; N]) -> Result<Value<'static>>,
) -> Result<ArrayRef> {
    let mut column = ColumnBuilder::new(result);
    for_each_row(arrays, rows, |values| {
        column.push(&values.map_or(Ok(Value::Null), &body)?);
        Ok(())
    })?;
    Ok(column.finish()?)
}

/// Like [`map`], for a string that `body` appends to an empty buffer.
pub(super) fn map_to_string<const N: usize>(
    name: &str,
    arguments: [Typed; N],
    result: ColumnType,
    body: impl Fn(&[Value; N], &mut Vec<u8>) -> Result<()> + Send + Sync + 'static,
) -> Typed {
    map_to_optional_string(name, arguments, result, move |values, out| body(values, out).map(Some))
}

/// The same, but NULL where `body` gives `None`.
pub(super) fn map_to_optional_string<const N: usize>(
    name: &str,
    arguments: [Typed; N],
    result: ColumnType,
    body: impl Fn(&[Value; N], &mut Vec<u8>) -> Result<Option<()>> + Send + Sync + 'static,
) -> Typed {
    let result_type = result.clone();
    map_arrays(name, arguments, result, move |arrays, rows| {
        let (mut column, mut buffer, mut room) = (ColumnBuilder::new(&result_type), Vec::new(), Room::after(arrays));
        for_each_row(arrays, rows, |values| {
            buffer.clear();
            match values.map_or(Ok(None), |values| body(values, &mut buffer))? {
                Some(()) => column.push_bytes(room.take(&buffer)?),
                None => column.push_nulls(1),
            }
            Ok(())
        })?;
        Ok(column.finish()?)
    })
}

/// A function of any number of values, which it is also given where they are NULL.
pub(super) fn map_all(
    name: &str,
    arguments: Vec<Typed>,
    result: ColumnType,
    body: impl Fn(&[Value]) -> Result<Value<'static>> + Send + Sync + 'static,
) -> Typed {
    let result_type = result.clone();
    let compute = move |arrays: &[ArrayRef], rows| {
        let (mut column, mut values, mut room) = (ColumnBuilder::new(&result_type), Vec::new(), Room::after(arrays));
        let columns: Vec<_> = arrays.iter().map(cells_of).try_collect()?;
        for row in 0..rows {
            values.clear();
            values.extend(columns.iter().map(|(cells, length)| cells.get(row_of(*length, row))));
            let value = body(&values)?;
            room.take(value.bytes())?;
            column.push(&value);
        }
        Ok(column.finish()?)
    };
    Typed::new(call(name, arguments, result.arrow_type(), Box::new(compute)), result)
}

/// For a string that is about to grow so long. The server gives it or NULL, as its `max_allowed_packet` decides.
#[inline]
pub(super) fn check_length(bytes: impl TryInto<usize>) -> Result<()> {
    let fits = bytes.try_into().is_ok_and(|bytes| bytes <= MAX_STRING_BYTES);
    if fits { Ok(()) } else { Err(unsupported("making a string of more than 64 MiB")) }
}

/// How many bytes of strings one batch may still get. No memory pool knows of them, and `REPEAT` makes any number.
struct Room(usize);

impl Room {
    fn after(arguments: &[ArrayRef]) -> Self {
        Self(MAX_STRING_BYTES + 8 * arguments.iter().map(|array| array.get_buffer_memory_size()).sum::<usize>())
    }

    #[inline]
    fn take<'a>(&mut self, string: &'a [u8]) -> Result<&'a [u8]> {
        self.0 = self.0.checked_sub(string.len()).ok_or_else(|| unsupported("making so much text out of so little"))?;
        Ok(string)
    }
}

/// A condition on two texts that are stored as UTF-8.
pub(super) fn test_texts(
    name: &str,
    arguments: [Typed; 2],
    body: impl Fn(&str, &str) -> bool + Send + Sync + 'static,
) -> Expr {
    test_arrays(name, arguments, move |[left, right], rows| {
        let [left, right] = [left, right].map(|array| array.as_string_view());
        if right.len() == 1 && right.is_valid(0) {
            return Ok(test_each(left, |text| body(text, right.value(0))));
        }
        let test = |row| {
            let [left, right] = [left, right].map(|texts| {
                let row = row_of(texts.len(), row);
                texts.is_valid(row).then(|| texts.value(row))
            });
            Some(body(left?, right?))
        };
        Ok((0..rows).map(test).collect())
    })
}

/// Equal views are equal texts, and a column of few values has few views. So the latest answers are kept by view.
pub(super) fn test_each(texts: &StringViewArray, test: impl Fn(&str) -> bool) -> BooleanArray {
    let (views, mut answers) = (texts.views(), [None; 64]);
    let truths = BooleanBuffer::collect_bool(texts.len(), |row| {
        let view = views[row];
        let slot =
            &mut answers[((view as u64 ^ (view >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58) as usize];
        match *slot {
            Some((known, answer)) if known == view => answer,
            _ => texts.is_valid(row) && slot.insert((view, test(texts.value(row)))).1,
        }
    });
    BooleanArray::new(truths, texts.nulls().cloned())
}

/// Like [`map_arrays`], for a condition.
pub(super) fn test_arrays<const N: usize>(
    name: &str,
    arguments: [Typed; N],
    body: impl Fn(&[ArrayRef; N], usize) -> Result<BooleanArray> + Send + Sync + 'static,
) -> Expr {
    call(name, arguments.into(), DataType::Boolean, of_exactly(move |arrays, rows| Ok(Arc::new(body(arrays, rows)?))))
}

/// A function of whole arrays and their number of rows. Beside longer ones, a constant comes as an array of one.
pub(crate) fn map_arrays<const N: usize>(
    name: &str,
    arguments: [Typed; N],
    result: ColumnType,
    body: impl Fn(&[ArrayRef; N], usize) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Typed {
    Typed::new(call(name, arguments.into(), result.arrow_type(), of_exactly(body)), result)
}

fn of_exactly<const N: usize>(
    body: impl Fn(&[ArrayRef; N], usize) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Box<Body> {
    Box::new(move |arrays, rows| body(arrays.try_into().map_err(|_| unsupported("this call"))?, rows))
}

pub(super) fn call(name: &str, arguments: Vec<Typed>, result: DataType, body: Box<Body>) -> Expr {
    let signature = match arguments.len() {
        0 => Signature::nullary(Volatility::Immutable),
        count => Signature::any(count, Volatility::Immutable),
    };
    let (arguments, argument_types) = arguments.into_iter().map(|value| (value.expr, value.data_type)).unzip();
    let kernel = Kernel { identity: (name.to_owned(), argument_types, result), signature, body };
    fold(ScalarUDF::new_from_impl(kernel).call(arguments))
}

fn cells_of(array: &ArrayRef) -> Result<(Cells<'_>, usize)> {
    Ok((Cells::new(array).ok_or_else(|| unsupported("an argument of this type"))?, array.len()))
}

#[inline]
pub(super) fn row_of(length: usize, row: usize) -> usize {
    if length == 1 { 0 } else { row }
}

fn for_each_row<const N: usize>(
    arrays: &[ArrayRef; N],
    rows: usize,
    mut visit: impl FnMut(Option<&[Value; N]>) -> Result<()>,
) -> Result<()> {
    let columns: [_; N] = arrays
        .iter()
        .map(cells_of)
        .process_results(|all| all.collect_array())?
        .ok_or_else(|| unsupported("this call"))?;
    (0..rows).try_for_each(|row| {
        let values = columns.each_ref().map(|(cells, length)| cells.get(row_of(*length, row)));
        visit(values.iter().all(|value| !matches!(value, Value::Null)).then_some(&values))
    })
}

/// Reading a value whose kind the typing has settled.
pub(crate) trait Operand {
    fn integer(&self) -> i128;
    /// Unscaled. An integer is a decimal of scale 0.
    fn decimal(&self) -> i256;
    fn double(&self) -> f64;
    fn bytes(&self) -> &[u8];
}

impl Operand for Value<'_> {
    #[inline]
    fn integer(&self) -> i128 {
        match self {
            Self::Int(value) => (*value).into(),
            Self::UInt(value) => (*value).into(),
            _ => 0,
        }
    }

    #[inline]
    fn decimal(&self) -> i256 {
        if let Self::Decimal(value) = self { *value } else { i256::from_i128(self.integer()) }
    }

    #[inline]
    fn double(&self) -> f64 {
        if let Self::Double(value) = self { *value } else { 0.0 }
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        if let Self::Bytes(bytes) = self { bytes } else { &[] }
    }
}

type Body = dyn Fn(&[ArrayRef], usize) -> Result<ArrayRef> + Send + Sync;

struct Kernel {
    /// The name, the arguments' types and the result's.
    identity: (String, Vec<ColumnType>, DataType),
    signature: Signature,
    body: Box<Body>,
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        &self.identity.0
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(self.identity.2.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        // The optimizer tries conditions on a column of no type, and takes an error for no answer.
        if call.args.iter().any(|argument| argument.data_type().is_null()) {
            return Err(unsupported("an argument of no type").into());
        }
        let is_constant = call.args.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_)));
        let arrays: Vec<_> = call.args.into_iter().map(|argument| argument.into_array(1)).try_collect()?;
        Ok(match is_constant {
            true => ColumnarValue::Scalar(ScalarValue::try_from_array(&(self.body)(&arrays, 1)?, 0)?),
            false => ColumnarValue::Array((self.body)(&arrays, call.number_rows)?),
        })
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity.hash(state);
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.identity.fmt(f)
    }
}

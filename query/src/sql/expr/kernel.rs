//! Turning a closure into a DataFusion function, so that a function's typing and its work are written in one place.
//!
//! Two calls count as the same if their names, types and arguments are. So a name must spell out whatever else its
//! closure captures, unless that is fixed for the whole statement.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Schema, i256};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};
use datafusion::physical_expr::create_physical_expr;
use itertools::Itertools;
use rowback_formats::{Cells, ColumnBuilder, ColumnType, Value};

use super::Typed;
use crate::Result;
use crate::sql::refusal::unsupported;

/// A function of stored values, row by row. It is NULL, without being called, where an argument is.
pub(crate) fn map<const N: usize>(
    name: &str,
    arguments: [Typed; N],
    result: ColumnType,
    body: impl Fn(&[Value; N]) -> Result<Value<'static>> + Send + Sync + 'static,
) -> Typed {
    let result_type = result.clone();
    map_arrays(name, arguments, result, move |arrays, rows| {
        let mut column = ColumnBuilder::new(&result_type);
        for_each_row(arrays, rows, |values| {
            column.push(&values.map_or(Ok(Value::Null), &body)?);
            Ok(())
        })?;
        Ok(column.finish()?)
    })
}

/// Like [`map`], for a string that `body` appends to an empty buffer.
pub(crate) fn map_to_string<const N: usize>(
    name: &str,
    arguments: [Typed; N],
    result: ColumnType,
    body: impl Fn(&[Value; N], &mut Vec<u8>) -> Result<()> + Send + Sync + 'static,
) -> Typed {
    let result_type = result.clone();
    map_arrays(name, arguments, result, move |arrays, rows| {
        let (mut column, mut buffer) = (ColumnBuilder::new(&result_type), Vec::new());
        for_each_row(arrays, rows, |values| {
            let Some(values) = values else {
                column.push_nulls(1);
                return Ok(());
            };
            buffer.clear();
            body(values, &mut buffer)?;
            column.push_bytes(&buffer);
            Ok(())
        })?;
        Ok(column.finish()?)
    })
}

/// A condition on two texts that are stored as UTF-8.
pub(super) fn test_texts(
    name: &str,
    arguments: [Typed; 2],
    body: impl Fn(&str, &str) -> bool + Send + Sync + 'static,
) -> Expr {
    call(name, arguments, DataType::Boolean, move |[left, right], rows| {
        let texts = [left, right].map(|array| array.as_string_view());
        let test = |row| {
            let [left, right] = texts.map(|texts| {
                let row = row_of(texts.len(), row);
                texts.is_valid(row).then(|| texts.value(row))
            });
            Some(body(left?, right?))
        };
        Ok(Arc::new((0..rows).map(test).collect::<BooleanArray>()))
    })
}

/// A function of whole arrays and their number of rows. Beside longer ones, a constant comes as an array of one.
pub(crate) fn map_arrays<const N: usize>(
    name: &str,
    arguments: [Typed; N],
    result: ColumnType,
    body: impl Fn(&[ArrayRef; N], usize) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Typed {
    Typed::new(call(name, arguments, result.arrow_type(), body), result)
}

fn call<const N: usize>(
    name: &str,
    arguments: [Typed; N],
    result: DataType,
    body: impl Fn(&[ArrayRef; N], usize) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Expr {
    let (arguments, argument_types) = arguments.into_iter().map(|value| (value.expr, value.data_type)).unzip();
    let kernel = Kernel {
        identity: (name.to_owned(), argument_types, result),
        signature: Signature::any(N, Volatility::Immutable),
        body: Box::new(move |arrays, rows| body(arrays.try_into().map_err(|_| unsupported("this call"))?, rows)),
    };
    fold(ScalarUDF::new_from_impl(kernel).call(arguments))
}

#[inline]
fn row_of(length: usize, row: usize) -> usize {
    if length == 1 { 0 } else { row }
}

fn for_each_row<const N: usize>(
    arrays: &[ArrayRef; N],
    rows: usize,
    mut visit: impl FnMut(Option<&[Value; N]>) -> Result<()>,
) -> Result<()> {
    let columns = arrays.iter().filter_map(|array| Some((Cells::new(array)?, array.len())));
    let columns: [_; N] = columns.collect_array().ok_or_else(|| unsupported("an argument of this type"))?;
    (0..rows).try_for_each(|row| {
        let values = columns.each_ref().map(|(cells, length)| cells.get(row_of(*length, row)));
        visit(values.iter().all(|value| !matches!(value, Value::Null)).then_some(&values))
    })
}

/// Computes an operation on constants now. One that fails is left to fail if a row ever reaches it.
pub(crate) fn fold(expr: Expr) -> Expr {
    let mut is_constant = true;
    let _ = expr.apply_children(|child| {
        is_constant &= child.as_literal().is_some();
        Ok(TreeNodeRecursion::Continue)
    });
    is_constant.then(|| evaluate(&expr).ok()).flatten().map_or(expr, lit)
}

/// The value of an expression that reads no column.
pub(crate) fn evaluate(expr: &Expr) -> Result<ScalarValue> {
    let one_row = RecordBatchOptions::new().with_row_count(Some(1));
    let batch = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &one_row)?;
    let context = PhysicalPlanningContext::default();
    let physical = create_physical_expr(expr, &DFSchema::empty(), &ExecutionProps::new(), &context)?;
    Ok(ScalarValue::try_from_array(&physical.evaluate(&batch)?.into_array(1)?, 0)?)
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

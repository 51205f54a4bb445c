//! Exact numbers a batch at a time, where all of them fit machine words. Each gives `None` where that does not hold, and
//! leaves the batch to the general way.

use std::borrow::Cow;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, Decimal256Type, Int64Type, UInt64Type, i256,
};
use rowback_formats::ColumnType;

use super::arithmetic::Arithmetic;

/// The sums, differences or products of two arrays, each multiplied by its factor first.
pub(super) fn combined(
    operation: Arithmetic,
    arrays: &[ArrayRef; 2],
    factors: [i256; 2],
    result: &ColumnType,
) -> Option<ArrayRef> {
    let [left_factor, right_factor] = [narrow(factors[0])?, narrow(factors[1])?];
    match operation {
        Arithmetic::Add => zipped(arrays, result, |left, right| left * left_factor + right * right_factor),
        Arithmetic::Subtract => zipped(arrays, result, |left, right| left * left_factor - right * right_factor),
        Arithmetic::Multiply => zipped(arrays, result, |left, right| left * right),
        _ => None,
    }
}

pub(super) fn scaled(array: &ArrayRef, factor: i256, result: &ColumnType) -> Option<ArrayRef> {
    let factor = narrow(factor)?;
    collected(words(array)?.iter().map(|value| i128::from(*value) * factor), array.nulls().cloned(), result)
}

/// So small that the sum of two products with words cannot overflow.
fn narrow(factor: i256) -> Option<i128> {
    factor.to_i128().filter(|factor| *factor < 1 << 62)
}

fn zipped(
    [left, right]: &[ArrayRef; 2],
    result: &ColumnType,
    combine: impl Fn(i128, i128) -> i128,
) -> Option<ArrayRef> {
    let combine = |left: &i64, right: &i64| combine((*left).into(), (*right).into());
    match (&*words(left)?, &*words(right)?) {
        (lefts, rights) if lefts.len() == rights.len() => {
            let values = lefts.iter().zip(rights).map(|(left, right)| combine(left, right));
            collected(values, NullBuffer::union(left.nulls(), right.nulls()), result)
        }
        ([one], all) if left.is_valid(0) => {
            collected(all.iter().map(|it| combine(one, it)), right.nulls().cloned(), result)
        }
        (all, [one]) if right.is_valid(0) => {
            collected(all.iter().map(|it| combine(it, one)), left.nulls().cloned(), result)
        }
        _ => None,
    }
}

fn words(array: &ArrayRef) -> Option<Cow<'_, [i64]>> {
    fn each<T: ArrowPrimitiveType>(
        array: &ArrayRef,
        word: impl Fn(T::Native) -> Option<i64>,
    ) -> Option<Cow<'_, [i64]>> {
        let mut all_fit = true;
        let fitted = array.as_primitive::<T>().values().iter().map(|value| {
            all_fit &= word(*value).is_some();
            word(*value).unwrap_or_default()
        });
        Some(Cow::Owned(fitted.collect())).filter(|_| all_fit)
    }
    match array.data_type() {
        DataType::Int64 => Some(Cow::Borrowed(array.as_primitive::<Int64Type>().values())),
        DataType::UInt64 => each::<UInt64Type>(array, |value| value.try_into().ok()),
        DataType::Decimal128(..) => each::<Decimal128Type>(array, |value| value.try_into().ok()),
        DataType::Decimal256(..) => each::<Decimal256Type>(array, |value| value.to_i128()?.try_into().ok()),
        _ => Some(Cow::Owned(cast(array, &DataType::Int64).ok()?.as_primitive::<Int64Type>().values().to_vec())),
    }
}

fn collected(values: impl Iterator<Item = i128>, nulls: Option<NullBuffer>, result: &ColumnType) -> Option<ArrayRef> {
    fn of<T: ArrowPrimitiveType>(
        (values, nulls, data_type): (impl Iterator<Item = i128>, Option<NullBuffer>, DataType),
        (least, most): (i128, i128),
        convert: impl Fn(i128) -> T::Native,
    ) -> Option<ArrayRef> {
        let mut all_fit = true;
        let values =
            Vec::from_iter(values.inspect(|value| all_fit &= (least <= *value) & (*value <= most)).map(convert));
        all_fit.then(|| Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(data_type)) as ArrayRef)
    }
    let parts = (values, nulls, result.arrow_type());
    match parts.2 {
        DataType::Int64 => of::<Int64Type>(parts, (i64::MIN.into(), i64::MAX.into()), |value| value as i64),
        DataType::UInt64 => of::<UInt64Type>(parts, (0, u64::MAX.into()), |value| value as u64),
        DataType::Decimal128(precision, _) => {
            let most = 10i128.pow(precision.into()) - 1;
            of::<Decimal128Type>(parts, (-most, most), |value| value)
        }
        DataType::Decimal256(..) => of::<Decimal256Type>(parts, (i128::MIN, i128::MAX), i256::from_i128),
        _ => None,
    }
}

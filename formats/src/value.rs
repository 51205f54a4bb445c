//! Single stored values, and reading them out of Arrow arrays.

use std::borrow::Cow;

use arrow::array::{Array, AsArray, BinaryViewArray, StringViewArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{self as types, DataType, i256};
use serde::{Deserialize, Serialize};

/// One value in its stored form. Its [`ColumnType`](crate::ColumnType) gives it meaning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value<'a> {
    Null,
    Int(i64),
    UInt(u64),
    Float(#[serde(with = "as_text")] f32),
    Double(#[serde(with = "as_text")] f64),
    Decimal(#[serde(with = "as_text")] i256),
    Bytes(#[serde(with = "as_hex")] Cow<'a, [u8]>),
}

impl Value<'_> {
    /// The same value, without a copy of its bytes.
    #[inline]
    pub fn borrowed(&self) -> Value<'_> {
        match self {
            Self::Bytes(bytes) => Value::Bytes(Cow::Borrowed(bytes)),
            other => other.clone(),
        }
    }

    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Int(value) => Value::Int(value),
            Self::UInt(value) => Value::UInt(value),
            Self::Float(value) => Value::Float(value),
            Self::Double(value) => Value::Double(value),
            Self::Decimal(value) => Value::Decimal(value),
            Self::Bytes(value) => Value::Bytes(Cow::Owned(value.into_owned())),
        }
    }
}

/// An array of a stored type, downcast once so that its values are cheap to read.
pub struct Cells<'a> {
    nulls: Option<&'a NullBuffer>,
    values: Values<'a>,
}

enum Values<'a> {
    I8(&'a [i8]),
    I16(&'a [i16]),
    I32(&'a [i32]),
    I64(&'a [i64]),
    U8(&'a [u8]),
    U16(&'a [u16]),
    U32(&'a [u32]),
    U64(&'a [u64]),
    F32(&'a [f32]),
    F64(&'a [f64]),
    I128(&'a [i128]),
    I256(&'a [i256]),
    Text(&'a StringViewArray),
    Binary(&'a BinaryViewArray),
}

impl<'a> Cells<'a> {
    /// `None` if no column type is stored as the array's type.
    pub fn new(array: &'a dyn Array) -> Option<Self> {
        fn slice<T: types::ArrowPrimitiveType>(array: &dyn Array) -> Option<&[T::Native]> {
            Some(array.as_primitive_opt::<T>()?.values())
        }
        let values = match array.data_type() {
            DataType::Int8 => Values::I8(slice::<types::Int8Type>(array)?),
            DataType::Int16 => Values::I16(slice::<types::Int16Type>(array)?),
            DataType::Int32 => Values::I32(slice::<types::Int32Type>(array)?),
            DataType::Int64 => Values::I64(slice::<types::Int64Type>(array)?),
            DataType::UInt8 => Values::U8(slice::<types::UInt8Type>(array)?),
            DataType::UInt16 => Values::U16(slice::<types::UInt16Type>(array)?),
            DataType::UInt32 => Values::U32(slice::<types::UInt32Type>(array)?),
            DataType::UInt64 => Values::U64(slice::<types::UInt64Type>(array)?),
            DataType::Float32 => Values::F32(slice::<types::Float32Type>(array)?),
            DataType::Float64 => Values::F64(slice::<types::Float64Type>(array)?),
            DataType::Decimal128(..) => Values::I128(slice::<types::Decimal128Type>(array)?),
            DataType::Decimal256(..) => Values::I256(slice::<types::Decimal256Type>(array)?),
            DataType::Date32 => Values::I32(slice::<types::Date32Type>(array)?),
            DataType::Duration(_) => Values::I64(slice::<types::DurationMicrosecondType>(array)?),
            DataType::Timestamp(..) => Values::I64(slice::<types::TimestampMicrosecondType>(array)?),
            DataType::Utf8View => Values::Text(array.as_string_view_opt()?),
            DataType::BinaryView => Values::Binary(array.as_binary_view_opt()?),
            _ => return None,
        };
        Some(Self { nulls: array.nulls(), values })
    }

    #[inline]
    pub fn get(&self, row: usize) -> Value<'a> {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return Value::Null;
        }
        match self.values {
            Values::I8(values) => Value::Int(values[row].into()),
            Values::I16(values) => Value::Int(values[row].into()),
            Values::I32(values) => Value::Int(values[row].into()),
            Values::I64(values) => Value::Int(values[row]),
            Values::U8(values) => Value::UInt(values[row].into()),
            Values::U16(values) => Value::UInt(values[row].into()),
            Values::U32(values) => Value::UInt(values[row].into()),
            Values::U64(values) => Value::UInt(values[row]),
            Values::F32(values) => Value::Float(values[row]),
            Values::F64(values) => Value::Double(values[row]),
            Values::I128(values) => Value::Decimal(i256::from_i128(values[row])),
            Values::I256(values) => Value::Decimal(values[row]),
            Values::Text(values) => Value::Bytes(values.value(row).as_bytes().into()),
            Values::Binary(values) => Value::Bytes(values.value(row).into()),
        }
    }
}

/// Numbers that JSON's own would round.
mod as_text {
    use std::fmt::Display;
    use std::str::FromStr;

    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub(super) fn serialize<T: Display, S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(value)
    }

    pub(super) fn deserialize<'de, T: FromStr<Err: Display>, D: Deserializer<'de>>(input: D) -> Result<T, D::Error> {
        String::deserialize(input)?.parse().map_err(D::Error::custom)
    }
}

mod as_hex {
    use std::borrow::Cow;

    pub(super) use hex::serialize;

    pub(super) fn deserialize<'de, 'a, D: serde::Deserializer<'de>>(input: D) -> Result<Cow<'a, [u8]>, D::Error> {
        hex::deserialize::<_, Vec<u8>>(input).map(Cow::Owned)
    }
}

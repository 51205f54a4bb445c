//! One level of a document that the server has printed.

use std::borrow::Cow;

use super::scan::{split_list, split_string};
use super::write_string;

/// A value whose own values are `T`s, such as their texts.
#[derive(Debug)]
pub enum Shape<'a, T = &'a [u8]> {
    Scalar(&'a [u8]),
    Array(Vec<T>),
    /// In the server's order: by the key's length, and then by its bytes.
    Object(Vec<(Cow<'a, str>, T)>),
}

impl<'a> Shape<'a> {
    /// What is no well-formed array or object is a scalar.
    pub fn of(text: &'a [u8]) -> Self {
        let member = |text| split_string(text).and_then(|(key, rest)| Some((key, rest.strip_prefix(b": ")?)));
        let container = match text {
            [b'[', list @ .., b']'] => split_list(list, Some).map(Self::Array),
            [b'{', list @ .., b'}'] => split_list(list, member).map(Self::Object),
            _ => None,
        };
        container.unwrap_or(Self::Scalar(text))
    }

    /// None for a scalar.
    pub fn values(self) -> Vec<&'a [u8]> {
        match self {
            Self::Scalar(_) => Vec::new(),
            Self::Array(items) => items,
            Self::Object(members) => members.into_iter().map(|(_, value)| value).collect(),
        }
    }
}

impl<'a, T> Shape<'a, T> {
    /// Puts the members in order. Of a repeated key, the last value stays.
    pub fn object(mut members: Vec<(Cow<'a, str>, T)>) -> Self {
        members.reverse();
        members.sort_by(|(left, _), (right, _)| (left.len(), left).cmp(&(right.len(), right)));
        members.dedup_by(|(left, _), (right, _)| left == right);
        Self::Object(members)
    }

    pub(super) fn write(&self, out: &mut Vec<u8>, write_value: impl Fn(&T, &mut Vec<u8>)) {
        let separator = |index| if index == 0 { "" } else { ", " }.as_bytes();
        match self {
            Self::Scalar(text) => out.extend_from_slice(text),
            Self::Array(items) => {
                out.push(b'[');
                for (index, item) in items.iter().enumerate() {
                    out.extend_from_slice(separator(index));
                    write_value(item, out);
                }
                out.push(b']');
            }
            Self::Object(members) => {
                out.push(b'{');
                for (index, (key, value)) in members.iter().enumerate() {
                    out.extend_from_slice(separator(index));
                    write_string(out, key.as_bytes());
                    out.extend_from_slice(b": ");
                    write_value(value, out);
                }
                out.push(b'}');
            }
        }
    }

    pub fn to_text(&self) -> Vec<u8>
    where
        T: AsRef<[u8]>,
    {
        let mut text = Vec::new();
        self.write(&mut text, |value, out| out.extend_from_slice(value.as_ref()));
        text
    }
}

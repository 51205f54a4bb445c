//! Finding one value in a document's text.

use std::borrow::Cow;

use super::edits::{Step, parse_path, split_list, split_string};

/// A path that names one value at most, such as `$.a."b c"[2]`.
#[derive(Debug)]
pub struct Path(Vec<Step<'static>>);

/// What a path leads to.
#[derive(Debug, PartialEq, Eq)]
pub enum Found<'a> {
    Value(&'a [u8]),
    Nothing,
    /// An index was applied to this value, which is no array. MySQL takes it for an array of one.
    Wrapped(Option<&'a [u8]>),
}

impl Path {
    /// `None` also for wildcards and ranges.
    pub fn parse(text: &str) -> Option<Self> {
        let is_name = |key: &str| {
            key.starts_with(|first: char| !first.is_ascii_digit())
                && key.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        };
        let owned = |step| match step {
            Step::Member(key) if is_name(&key) || (text.contains(&format!(".\"{key}\"")) && key != "*") => {
                Some(Step::Member(Cow::into_owned(key).into()))
            }
            Step::Member(_) => None,
            Step::FromFirst(index) => Some(Step::FromFirst(index)),
            Step::FromLast(index) => Some(Step::FromLast(index)),
        };
        parse_path(text)?.into_iter().map(owned).collect::<Option<_>>().map(Self)
    }

    /// `None` if `document`, which must be valid, repeats a key on the way.
    pub fn find<'a>(&self, document: &'a [u8]) -> Option<Found<'a>> {
        let (mut value, mut is_wrapped) = (Some(document.trim_ascii()), false);
        for step in &self.0 {
            value = match (value, step) {
                (Some([b'{', list @ .., b'}']), Step::Member(key)) => member(list.trim_ascii(), key)?,
                (None, _) | (_, Step::Member(_)) => None,
                (Some([b'[', list @ .., b']']), Step::FromFirst(index)) => {
                    split_list(list.trim_ascii(), Some)?.get(*index).copied()
                }
                (Some([b'[', list @ .., b']']), Step::FromLast(index)) => {
                    split_list(list.trim_ascii(), Some)?.into_iter().nth_back(*index)
                }
                (_, Step::FromFirst(index) | Step::FromLast(index)) => {
                    is_wrapped = true;
                    value.filter(|_| *index == 0)
                }
            }
            .map(<[u8]>::trim_ascii);
        }
        Some(if is_wrapped { Found::Wrapped(value) } else { value.map_or(Found::Nothing, Found::Value) })
    }
}

fn member<'a>(list: &'a [u8], key: &str) -> Option<Option<&'a [u8]>> {
    let mut namesakes = split_list(list, split_string)?.into_iter().filter(|(name, _)| name == key);
    match (namesakes.next(), namesakes.next()) {
        (Some((_, rest)), None) => rest.trim_ascii_start().strip_prefix(b":").map(Some),
        (None, _) => Some(None),
        _ => None,
    }
}

/// What a JSON string stands for. Other text is left as it is. `None` for a malformed string.
pub fn unquote(value: &[u8]) -> Option<Cow<'_, [u8]>> {
    if !value.trim_ascii_start().starts_with(b"\"") {
        return Some(value.into());
    }
    let text: String = serde_json::from_slice(value).ok().filter(|_| value.trim_ascii() == value)?;
    Some(text.into_bytes().into())
}

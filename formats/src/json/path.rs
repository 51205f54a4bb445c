//! Finding values in a document's text.

use std::borrow::Cow;
use std::collections::HashSet;

use super::scan::{split_list, split_string};
use super::steps::{Index, Step, parse_path};
use super::{Shape, write_string};

/// A path such as `$.a."b c"[2]` or `$**.a[*]`.
#[derive(Clone, Debug)]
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
    /// `None` also for the rarer spellings, such as blanks between steps.
    pub fn parse(text: &str) -> Option<Self> {
        let owned = |step| match step {
            Step::Member(key) => (is_name(&key) || text.contains(&format!(".\"{key}\"")))
                .then(|| Step::Member(Cow::into_owned(key).into())),
            Step::Cells(Index::FromFirst(first), Index::FromFirst(last))
            | Step::Cells(Index::FromLast(last), Index::FromLast(first))
                if last < first =>
            {
                None
            }
            Step::Cells(first, last) => Some(Step::Cells(first, last)),
            Step::Cell(index) => Some(Step::Cell(index)),
            Step::AnyMember => Some(Step::AnyMember),
            Step::AnyCell => Some(Step::AnyCell),
            Step::AnyDepth => Some(Step::AnyDepth),
        };
        parse_path(text)?.into_iter().map(owned).collect::<Option<_>>().map(Self)
    }

    /// Whether it names one value at most.
    pub fn is_single(&self) -> bool {
        self.0.iter().all(|step| matches!(step, Step::Member(_) | Step::Cell(_)))
    }

    /// Without its last step, and whether that names a member. `None` for `$`.
    pub fn parent(&self) -> Option<(Self, bool)> {
        self.0.split_last().map(|(last, steps)| (Self(steps.to_vec()), matches!(last, Step::Member(_))))
    }

    /// The values in a document that the server has printed, each once and with the path that names just it.
    pub fn find_all<'a>(&self, document: &'a [u8]) -> Vec<(String, &'a [u8])> {
        self.0.iter().fold(vec![("$".into(), document)], |found, step| {
            let mut next = Vec::new();
            found.into_iter().for_each(|(path, value)| descend(path, value, step, &mut next));
            let mut seen = HashSet::new();
            next.retain(|(_, value)| seen.insert(value.as_ptr()));
            next
        })
    }

    /// `None` if it can name several, or if `document`, which must be valid, repeats a key on the way.
    pub fn find<'a>(&self, document: &'a [u8]) -> Option<Found<'a>> {
        let (mut value, mut is_wrapped) = (Some(document.trim_ascii()), false);
        for step in &self.0 {
            value = match (value, step) {
                (Some([b'{', list @ .., b'}']), Step::Member(key)) => member(list.trim_ascii(), key)?,
                (None, _) | (_, Step::Member(_)) => None,
                (Some([b'[', list @ .., b']']), Step::Cell(index)) => {
                    let items = split_list(list.trim_ascii(), Some)?;
                    usize::try_from(index.place(items.len())).ok().and_then(|place| items.get(place).copied())
                }
                (_, Step::Cell(index)) => {
                    is_wrapped = true;
                    value.filter(|_| index.place(1) == 0)
                }
                _ => return None,
            }
            .map(<[u8]>::trim_ascii);
        }
        Some(if is_wrapped { Found::Wrapped(value) } else { value.map_or(Found::Nothing, Found::Value) })
    }
}

fn is_name(key: &str) -> bool {
    key.starts_with(|first: char| !first.is_ascii_digit())
        && key.chars().all(|it| it.is_alphabetic() || it.is_ascii_digit() || "_$".contains(it))
}

/// An index or a range takes what is no array for an array of one.
fn descend<'a>(path: String, value: &'a [u8], step: &Step<'_>, found: &mut Vec<(String, &'a [u8])>) {
    let is_meant = |place: usize, length: usize| match step {
        Step::Cell(index) => index.place(length) == place as i128,
        Step::Cells(first, last) => (first.place(length)..=last.place(length)).contains(&(place as i128)),
        _ => matches!(step, Step::AnyCell | Step::AnyDepth),
    };
    let is_deep = matches!(step, Step::AnyDepth);
    let is_wrapped = matches!(step, Step::Cell(_) | Step::Cells(..)) && !value.starts_with(b"[") && is_meant(0, 1);
    found.extend((is_deep || is_wrapped).then(|| (path.clone(), value)));
    let mut take = |path, value| if is_deep { descend(path, value, step, found) } else { found.push((path, value)) };
    match Shape::of(value) {
        Shape::Scalar(_) => {}
        Shape::Array(items) => {
            let meant = items.iter().enumerate().filter(|(place, _)| is_meant(*place, items.len()));
            meant.for_each(|(place, item)| take(format!("{path}[{place}]"), item));
        }
        Shape::Object(members) => {
            for (key, value) in members {
                if is_deep || matches!(step, Step::AnyMember) || matches!(step, Step::Member(wanted) if *wanted == key)
                {
                    let mut quoted = Vec::new();
                    write_string(&mut quoted, key.as_bytes());
                    take(
                        format!("{path}.{}", if is_name(&key) { key } else { String::from_utf8_lossy(&quoted) }),
                        value,
                    );
                }
            }
        }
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

//! The edits that a binlog holds in place of a whole document, applied to the document's text.
//!
//! Text that no edit touches is copied as it is: parsing it would turn the DECIMAL `2.50` into `2.5`.

use std::borrow::Cow;

use super::{MAX_DEPTH, Shape};

/// One change to a document. A value is the text that the server prints for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub path: String,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Replace(Vec<u8>),
    Insert(Vec<u8>),
    Remove,
}

/// Fails with the first edit that does not fit the document.
pub fn apply<'a>(edits: &'a [Edit], document: &'a [u8]) -> Result<Vec<u8>, &'a Edit> {
    let mut root = Node::of(document);
    for edit in edits {
        root.apply(edit).ok_or(edit)?;
    }
    let mut text = Vec::with_capacity(document.len());
    root.write(&mut text);
    Ok(text)
}

/// A value. Only the containers on some edit's path are taken apart, and the others pass for scalars.
struct Node<'a>(Shape<'a, Self>);

#[derive(Clone, Debug)]
pub(super) enum Step<'a> {
    Member(Cow<'a, str>),
    Cell(Index),
    AnyMember,
    /// With both ends.
    Cells(Index, Index),
    AnyCell,
    /// The value itself, and all that are inside it.
    AnyDepth,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Index {
    FromFirst(usize),
    FromLast(usize),
}

impl Index {
    /// It may lie outside an array of this length, on either side.
    pub(super) fn place(self, length: usize) -> i128 {
        match self {
            Self::FromFirst(index) => index as i128,
            Self::FromLast(index) => length as i128 - 1 - index as i128,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let number =
            |digits: &str| digits.trim().parse::<u32>().ok().filter(|_| !digits.contains('+')).map(|it| it as usize);
        match text.trim().strip_prefix("last") {
            Some("") => Some(Self::FromLast(0)),
            Some(rest) => number(rest.trim_start().strip_prefix('-')?).map(Self::FromLast),
            None => number(text).map(Self::FromFirst),
        }
    }
}

impl<'a> Node<'a> {
    fn of(text: &'a [u8]) -> Self {
        Self(Shape::Scalar(text))
    }

    fn apply(&mut self, edit: &'a Edit) -> Option<()> {
        let mut steps = parse_path(&edit.path)?;
        if let Action::Replace(value) = &edit.action {
            *steps.iter().try_fold(self, Self::child)? = Self::of(value);
            return Some(());
        }
        let last = steps.pop()?;
        let parent = steps.iter().try_fold(self, Self::child)?;
        match (parent.find(&last)?, &edit.action, &mut parent.0, last) {
            (Ok(index), Action::Remove, Shape::Array(items), _) => drop(items.remove(index)),
            (Ok(index), Action::Remove, Shape::Object(members), _) => drop(members.remove(index)),
            (Ok(index) | Err(index), Action::Insert(value), Shape::Array(items), _) => {
                items.insert(index, Self::of(value))
            }
            (Err(index), Action::Insert(value), Shape::Object(members), Step::Member(key)) => {
                members.insert(index, (key, Self::of(value)));
            }
            _ => return None,
        }
        Some(())
    }

    fn child(&mut self, step: &Step<'_>) -> Option<&mut Self> {
        let index = self.find(step)?.ok()?;
        match &mut self.0 {
            Shape::Scalar(_) => None,
            Shape::Array(items) => items.get_mut(index),
            Shape::Object(members) => members.get_mut(index).map(|(_, value)| value),
        }
    }

    /// Where the child is, or else where it would go. `None` if this value can have no such child.
    fn find(&mut self, step: &Step<'_>) -> Option<Result<usize, usize>> {
        if let Shape::Scalar(text) = self.0 {
            self.0 = match Shape::of(text) {
                Shape::Scalar(_) => return None,
                Shape::Array(items) => Shape::Array(items.into_iter().map(Self::of).collect()),
                Shape::Object(members) => {
                    Shape::Object(members.into_iter().map(|(key, value)| (key, Self::of(value))).collect())
                }
            };
        }
        Some(match (&self.0, step) {
            (Shape::Object(members), Step::Member(key)) => {
                members.binary_search_by(|(other, _)| (other.len(), other).cmp(&(key.len(), key)))
            }
            (Shape::Array(items), Step::Cell(index)) => match usize::try_from(index.place(items.len())) {
                Ok(place) if place < items.len() => Ok(place),
                outside => Err(outside.map_or(0, |_| items.len())),
            },
            _ => return None,
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out, Self::write);
    }
}

/// Cuts at the commas that no bracket or string encloses.
pub(super) fn split_list<'a, T>(list: &'a [u8], read_item: impl Fn(&'a [u8]) -> Option<T>) -> Option<Vec<T>> {
    let (mut items, mut start, mut offset, mut depth) = (Vec::new(), 0, 0, 0usize);
    while let Some(byte) = list.get(offset) {
        match byte {
            b'"' => offset += string_length(&list[offset..])? - 1,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.checked_sub(1)?,
            b',' if depth == 0 => {
                items.push(read_item(list[start..offset].trim_ascii_start())?);
                start = offset + 1;
            }
            _ => {}
        }
        offset += 1;
    }
    if !list.is_empty() {
        items.push(read_item(list[start..].trim_ascii_start())?);
    }
    Some(items)
}

/// Of the string that `text` starts with, its quotes included.
pub(crate) fn string_length(text: &[u8]) -> Option<usize> {
    let mut offset = 1;
    loop {
        offset += memchr::memchr2(b'"', b'\\', text.get(offset..)?)?;
        if text[offset] == b'"' {
            return Some(offset + 1);
        }
        offset += 2;
    }
}

/// What the string at the start of `text` stands for, and what follows it.
pub(super) fn split_string(text: &[u8]) -> Option<(Cow<'_, str>, &[u8])> {
    let (quoted, rest) = text.split_at(string_length(text)?);
    let inner = str::from_utf8(quoted.strip_prefix(b"\"")?.strip_suffix(b"\"")?).ok()?;
    Some((if inner.contains('\\') { Cow::Owned(serde_json::from_slice(quoted).ok()?) } else { inner.into() }, rest))
}

/// A path as the server prints it, such as `$.a."b c"[2][last-1]` or `$**.a[*][1 to 2]`.
pub(super) fn parse_path(path: &str) -> Option<Vec<Step<'_>>> {
    let (mut rest, mut steps) = (path.strip_prefix('$')?, Vec::new());
    while !rest.is_empty() && steps.len() < MAX_DEPTH {
        let (step, after) = match rest.split_at_checked(1)? {
            (".", name) if name.starts_with('"') => {
                let (key, after) = split_string(name.as_bytes())?;
                (Step::Member(key), name.get(name.len() - after.len()..)?)
            }
            (".", name) => {
                let (key, after) = name.split_at(if name.starts_with('*') {
                    1
                } else {
                    name.find(['.', '[', '*']).unwrap_or(name.len())
                });
                (if key == "*" { Step::AnyMember } else { Step::Member(key.into()) }, after)
            }
            ("*", after) => (Step::AnyDepth, after.strip_prefix('*').filter(|after| after.starts_with(['.', '[']))?),
            ("[", cell) => match cell.split_once(']')? {
                ("*", after) => (Step::AnyCell, after),
                (cells, after) => match cells.split_once(" to ") {
                    Some((first, last)) => (Step::Cells(Index::parse(first)?, Index::parse(last)?), after),
                    None => (Step::Cell(Index::parse(cells)?), after),
                },
            },
            _ => return None,
        };
        steps.push(step);
        rest = after;
    }
    rest.is_empty().then_some(steps)
}

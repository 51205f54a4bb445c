//! The edits that a binlog holds in place of a whole document, applied to the document's text.
//!
//! Text that no edit touches is copied as it is: parsing it would turn the DECIMAL `2.50` into `2.5`.

use std::borrow::Cow;

use super::{MAX_DEPTH, write_string};

/// One change to a document. A value is the text that the server prints for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Edit {
    pub path: String,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Replace(Vec<u8>),
    Insert(Vec<u8>),
    Remove,
}

/// Fails with the first edit that does not fit the document.
pub(crate) fn apply<'a>(edits: &'a [Edit], document: &'a [u8]) -> Result<Vec<u8>, &'a Edit> {
    let mut root = Node::Text(document);
    for edit in edits {
        root.apply(edit).ok_or(edit)?;
    }
    let mut text = Vec::with_capacity(document.len());
    root.write(&mut text);
    Ok(text)
}

/// A value. Only the containers on some edit's path are taken apart.
enum Node<'a> {
    Text(&'a [u8]),
    Array(Vec<Self>),
    /// In the server's order: by the key's length, and then by its bytes.
    Object(Vec<(Cow<'a, str>, Self)>),
}

#[derive(Debug)]
pub(super) enum Step<'a> {
    Member(Cow<'a, str>),
    FromFirst(usize),
    FromLast(usize),
}

impl<'a> Node<'a> {
    fn apply(&mut self, edit: &'a Edit) -> Option<()> {
        let mut steps = parse_path(&edit.path)?;
        if let Action::Replace(value) = &edit.action {
            *steps.iter().try_fold(self, Self::child)? = Self::Text(value);
            return Some(());
        }
        let last = steps.pop()?;
        let parent = steps.iter().try_fold(self, Self::child)?;
        match (parent.find(&last)?, &edit.action, parent, last) {
            (Ok(index), Action::Remove, Self::Array(items), _) => drop(items.remove(index)),
            (Ok(index), Action::Remove, Self::Object(members), _) => drop(members.remove(index)),
            (Ok(index) | Err(index), Action::Insert(value), Self::Array(items), _) => {
                items.insert(index, Self::Text(value));
            }
            (Err(index), Action::Insert(value), Self::Object(members), Step::Member(key)) => {
                members.insert(index, (key, Self::Text(value)));
            }
            _ => return None,
        }
        Some(())
    }

    fn child(&mut self, step: &Step<'_>) -> Option<&mut Self> {
        let index = self.find(step)?.ok()?;
        match self {
            Self::Text(_) => None,
            Self::Array(items) => items.get_mut(index),
            Self::Object(members) => members.get_mut(index).map(|(_, value)| value),
        }
    }

    /// Where the child is, or else where it would go. `None` if this value can have no such child.
    fn find(&mut self, step: &Step<'_>) -> Option<Result<usize, usize>> {
        if let Self::Text(text) = *self {
            *self = Self::take_apart(text)?;
        }
        Some(match (self, step) {
            (Self::Object(members), Step::Member(key)) => {
                members.binary_search_by(|(other, _)| (other.len(), other).cmp(&(key.len(), key)))
            }
            (Self::Array(items), &Step::FromFirst(index)) if index < items.len() => Ok(index),
            (Self::Array(items), Step::FromFirst(_)) => Err(items.len()),
            (Self::Array(items), &Step::FromLast(index)) if index < items.len() => Ok(items.len() - 1 - index),
            (Self::Array(_), Step::FromLast(_)) => Err(0),
            _ => return None,
        })
    }

    fn take_apart(text: &'a [u8]) -> Option<Self> {
        let member = |text| {
            let (key, rest) = split_string(text)?;
            Some((key, Self::Text(rest.strip_prefix(b": ")?)))
        };
        match text {
            [b'[', list @ .., b']'] => split_list(list, |item| Some(Self::Text(item))).map(Self::Array),
            [b'{', list @ .., b'}'] => split_list(list, member).map(Self::Object),
            _ => None,
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        let separator = |index| if index == 0 { "" } else { ", " }.as_bytes();
        match self {
            Self::Text(text) => out.extend_from_slice(text),
            Self::Array(items) => {
                out.push(b'[');
                for (index, item) in items.iter().enumerate() {
                    out.extend_from_slice(separator(index));
                    item.write(out);
                }
                out.push(b']');
            }
            Self::Object(members) => {
                out.push(b'{');
                for (index, (key, value)) in members.iter().enumerate() {
                    out.extend_from_slice(separator(index));
                    write_string(out, key.as_bytes());
                    out.extend_from_slice(b": ");
                    value.write(out);
                }
                out.push(b'}');
            }
        }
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

/// A path as the server prints it, such as `$.a."b c"[2][last-1]`.
pub(super) fn parse_path(path: &str) -> Option<Vec<Step<'_>>> {
    let (mut rest, mut steps) = (path.strip_prefix('$')?, Vec::new());
    while !rest.is_empty() && steps.len() < MAX_DEPTH {
        let (step, after) = match rest.split_at_checked(1)? {
            (".", name) if name.starts_with('"') => {
                let (key, after) = split_string(name.as_bytes())?;
                (Step::Member(key), name.get(name.len() - after.len()..)?)
            }
            (".", name) => {
                let (key, after) = name.split_at(name.find(['.', '[']).unwrap_or(name.len()));
                (Step::Member(key.into()), after)
            }
            ("[", cell) => match cell.split_once(']')? {
                ("last", after) => (Step::FromLast(0), after),
                (index, after) => match index.strip_prefix("last-") {
                    Some(index) => (Step::FromLast(index.parse().ok()?), after),
                    None => (Step::FromFirst(index.parse().ok()?), after),
                },
            },
            _ => return None,
        };
        steps.push(step);
        rest = after;
    }
    rest.is_empty().then_some(steps)
}

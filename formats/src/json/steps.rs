//! The syntax of paths.

use std::borrow::Cow;

use super::MAX_DEPTH;
use super::scan::split_string;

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

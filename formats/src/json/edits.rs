//! The edits that a binlog holds in place of a whole document, applied to the document's text.
//!
//! Text that no edit touches is copied as it is: parsing it would turn the DECIMAL `2.50` into `2.5`.

use super::Shape;
use super::steps::{Step, parse_path};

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

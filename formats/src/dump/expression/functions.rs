//! The operators and functions whose results are the same on every server.

use std::cmp::Ordering;

use super::evaluate::{Kind, Term};
use super::exact::Exact;
use super::geometry;
use crate::literal::parse_date_time;
use crate::{Charset, Literal};

/// Keeps a script from doubling a string until memory runs out.
const MAX_TEXT_BYTES: usize = 64 << 10;
/// In these, no server swaps the axes: no system, and the web's Mercator.
const FLAT_SYSTEMS: [u32; 2] = [0, 3857];

#[derive(Clone, Copy)]
pub(in crate::dump) enum Function {
    /// With the orders for which it is true.
    Compare(&'static [Ordering]),
    In,
    Between,
    IsNull,
    Not,
    And,
    Or,
    Add,
    Subtract,
    Multiply,
    Coalesce,
    Concat,
    Replace,
    Unhex,
    UuidToBinary,
    ConvertBase,
    /// `DATE '…'` and `TIMESTAMP '…'`, with that keyword.
    Dated(&'static str),
    ToJson,
    JsonArray,
    JsonObject,
    GeometryFromText,
    Point,
}

impl Function {
    pub(super) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "coalesce" | "ifnull" => Self::Coalesce,
            "concat" => Self::Concat,
            "replace" => Self::Replace,
            "unhex" => Self::Unhex,
            "uuid_to_bin" => Self::UuidToBinary,
            "conv" => Self::ConvertBase,
            "json_array" => Self::JsonArray,
            "json_object" => Self::JsonObject,
            "point" => Self::Point,
            name => {
                let shape = name.strip_prefix("st_").unwrap_or(name).strip_suffix("fromtext")?;
                ["geom", "geometry", "point"].contains(&shape).then_some(Self::GeometryFromText)?
            }
        })
    }

    /// `None` where the result is not certain.
    pub(super) fn apply(self, arguments: &[Term]) -> Option<Term> {
        use Ordering::{Equal, Greater, Less};
        match (self, arguments) {
            (Self::Compare(orders), [left, right]) => compare(left, right, orders),
            (Self::In, [left, list @ ..]) => any(list.iter().map(|right| compare(left, right, &[Equal])), true),
            // One number among the three has them all compared as numbers.
            (Self::Between, [value, low, high]) if value.is_string() && low.is_string() != high.is_string() => None,
            (Self::Between, [value, low, high]) => {
                any([compare(value, low, &[Greater, Equal]), compare(value, high, &[Less, Equal])], false)
            }
            (Self::And, _) => any(arguments.iter().cloned().map(Some), false),
            (Self::Or, _) => any(arguments.iter().cloned().map(Some), true),
            // To a server, the zero date can be NULL too.
            (Self::IsNull, [value])
                if value.kind == Kind::Dated && !value.is_null() && value.text()?.starts_with("0000") =>
            {
                None
            }
            (Self::IsNull, [value]) => Some(Term::derived(Literal::Boolean(value.is_null()))),
            (Self::Coalesce, _) => coalesce(arguments),
            (Self::JsonArray, _) => json("[", arguments.iter().map(json_item), "]"),
            (Self::JsonObject, _) => json("{", arguments.chunks(2).map(json_member), "}"),
            _ if arguments.iter().any(Term::is_null) => Some(Term::NULL),
            _ => self.apply_to_values(arguments),
        }
    }

    fn apply_to_values(self, arguments: &[Term]) -> Option<Term> {
        match (self, arguments) {
            (Self::Not, [value]) => Some(Term::derived(Literal::Boolean(!value.is_true()?))),
            (Self::Add, [left, right]) => arithmetic(left, right, Exact::add),
            (Self::Subtract, [left, right]) => arithmetic(left, right, Exact::subtract),
            (Self::Multiply, [left, right]) if !left.is_string() && !right.is_string() => {
                arithmetic(left, right, Exact::multiply)
            }
            // A server would print a document in its own way.
            _ if arguments.iter().any(|term| term.kind == Kind::Json) => None,
            (Self::Concat, _) => {
                let append =
                    |all: String, next: &Term| Some(all + &next.text()?).filter(|all| all.len() <= MAX_TEXT_BYTES);
                arguments.iter().try_fold(String::new(), append).map(Term::of_text)
            }
            (Self::Replace, [text, from, to]) => {
                let (text, from, to) = (text.text()?, from.text()?, to.text()?);
                let fits = !from.is_empty() && text.len() + text.matches(&*from).count() * to.len() <= MAX_TEXT_BYTES;
                fits.then(|| Term::of_text(text.replace(&*from, &to)))
            }
            (Self::Unhex, [digits]) => hex::decode(&*digits.text()?).ok().map(bytes),
            (Self::UuidToBinary, [text]) => Some(bytes(uuid::Uuid::try_parse(&text.text()?).ok()?.into())),
            (Self::ConvertBase, [digits, from, to]) if to.text()? == "10" => {
                let base = from.text()?.parse().ok().filter(|base| (2..=36).contains(base))?;
                Some(Term::of_text(u64::from_str_radix(&digits.text()?, base).ok()?.to_string()))
            }
            (Self::Dated(keyword), [text]) => {
                Some(Term { literal: text.literal.after_keyword(keyword)?, kind: Kind::Dated })
            }
            (Self::ToJson, [text @ Term { literal: Literal::String { .. }, kind: Kind::Constant }]) => {
                Some(Term { kind: Kind::Json, ..text.clone() })
            }
            (Self::GeometryFromText, [text]) => geometry::from_text(text.text()?.as_bytes(), 0).map(bytes),
            (Self::GeometryFromText, [text, system]) => {
                let system = system.text()?.parse().ok().filter(|system| FLAT_SYSTEMS.contains(system))?;
                geometry::from_text(text.text()?.as_bytes(), system).map(bytes)
            }
            (Self::Point, [x, y]) => {
                geometry::from_text(format!("POINT({} {})", x.number()?, y.number()?).as_bytes(), 0).map(bytes)
            }
            _ => None,
        }
    }
}

/// `decisive` if any of `terms` is, else NULL if any is, else the opposite.
fn any(terms: impl IntoIterator<Item = Option<Term>>, decisive: bool) -> Option<Term> {
    let mut outcome = Literal::Boolean(!decisive);
    for term in terms {
        match term? {
            term if term.is_null() => outcome = Literal::Null,
            term if term.is_true()? == decisive => return Some(Term::derived(Literal::Boolean(decisive))),
            _ => {}
        }
    }
    Some(Term::derived(outcome))
}

fn compare(left: &Term, right: &Term, orders: &[Ordering]) -> Option<Term> {
    if left.is_null() || right.is_null() {
        return Some(Term::NULL);
    }
    let order = match (left.kind, right.kind) {
        _ if !left.is_string() || !right.is_string() => left.number()?.compare(right.number()?)?,
        (Kind::Text(collator) | Kind::Label(collator), Kind::Constant)
        | (Kind::Constant, Kind::Text(collator) | Kind::Label(collator)) => {
            collator.compare(&left.text()?, &right.text()?)
        }
        (Kind::Dated, Kind::Dated | Kind::Constant) | (Kind::Constant, Kind::Dated) => {
            let time = |term: &Term| match parse_date_time(term.text()?.as_bytes())? {
                (time, None) => Some(time),
                _ => None,
            };
            time(left)?.cmp(&time(right)?)
        }
        _ => return None,
    };
    Some(Term::derived(Literal::Boolean(orders.contains(&order))))
}

/// A string makes the server reckon in doubles, which have no decimal's trailing zeros.
fn arithmetic(left: &Term, right: &Term, operation: fn(Exact, Exact) -> Option<Exact>) -> Option<Term> {
    let result = operation(left.number()?, right.number()?)?.to_string();
    let is_exact = !left.is_string() && !right.is_string() || result.len() < 15 && !result.contains('.');
    let kind = if [left.kind, right.kind].contains(&Kind::Quantity) { Kind::Quantity } else { Kind::Derived };
    is_exact.then(|| Term { literal: Literal::Number(result.into()), kind })
}

/// Arguments of different types would be converted to a common one.
fn coalesce(arguments: &[Term]) -> Option<Term> {
    let mut values = arguments.iter().filter(|term| !term.is_null());
    let Some(first) = values.clone().next() else { return Some(Term::NULL) };
    if values.clone().all(|term| term.is_string() && term.is_plain()) {
        return first.text().map(|text| Term::of_text(text.into()));
    }
    values.all(|term| !term.is_string() && term.number().is_some_and(Exact::is_integer)).then_some(())?;
    if arguments.iter().any(|term| matches!(term.kind, Kind::Text(_))) {
        return first.text().map(|text| Term::of_text(text.into()));
    }
    let may_be_decimal = |term: &Term| term.kind == Kind::Quantity || term.is_null() && term.kind != Kind::Constant;
    let kind = if arguments.iter().any(may_be_decimal) { Kind::Quantity } else { Kind::Derived };
    Some(Term { literal: Literal::Number(first.number()?.to_string().into()), kind })
}

fn json(opening: &str, items: impl Iterator<Item = Option<String>>, closing: &str) -> Option<Term> {
    let text = [opening, &items.collect::<Option<Vec<_>>>()?.join(","), closing].concat();
    (text.len() <= MAX_TEXT_BYTES).then(|| Term { kind: Kind::Json, ..Term::of_text(text) })
}

fn json_member(pair: &[Term]) -> Option<String> {
    let [key, value] = pair else { return None };
    Some(format!("{}:{}", serde_json::to_string(&key.text()?).ok()?, json_item(value)?))
}

/// A decimal would keep its trailing zeros in the document, which text cannot say.
fn json_item(term: &Term) -> Option<String> {
    match &term.literal {
        Literal::Null => Some("null".into()),
        Literal::Boolean(truth) => Some(truth.to_string()),
        _ if term.kind == Kind::Quantity => None,
        Literal::Number(text) => text.parse::<i64>().ok().map(|number| number.to_string()),
        _ if term.kind == Kind::Json => term.text().map(String::from),
        _ => serde_json::to_string(&term.text().filter(|_| term.is_plain())?).ok(),
    }
}

fn bytes(bytes: Vec<u8>) -> Term {
    Term::derived(Literal::String { bytes: bytes.into(), charset: Charset::Binary })
}

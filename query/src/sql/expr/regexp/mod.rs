//! The functions of regular expressions.

mod translate;

use parking_lot::Mutex;
use rowback_formats::{ColumnType, Value};

use self::translate::Pattern;
use super::kernel::{Operand, check_length, map, map_to_optional_string, map_to_string, refusing};
use super::{BIGINT, Form, Locale, Typed, literal, number, string};
use crate::Result;
use crate::sql::refusal::{invalid, refuse_any, unsupported};

pub(super) fn call(name: &str, arguments: &[Typed], locale: &Locale) -> Result<Option<Typed>> {
    let (counted, defaults): (_, &[i64]) = match name {
        "regexp_like" => (2, &[]),
        "regexp_substr" => (2, &[1, 1]),
        "regexp_instr" => (2, &[1, 1, 0]),
        "regexp_replace" => (3, &[1, 0]),
        _ => return Ok(None),
    };
    let Some((strings, rest)) =
        arguments.split_at_checked(counted).filter(|(_, rest)| rest.len() <= defaults.len() + 1)
    else {
        return Ok(None);
    };
    let whole = |at: usize| {
        rest.get(at).filter(|_| at < defaults.len()).map_or_else(
            || Ok(literal::integer(defaults.get(at).copied().unwrap_or(0))),
            |it| number::integer(it.clone()),
        )
    };
    let [text, pattern] = string::align([strings[0].clone(), strings[1].clone()], locale)?;
    if strings.iter().any(Typed::is_null) {
        refuse_any(&[(!rest.is_empty(), "a search in or for NULL, with further arguments,")])?;
        let is_number = matches!(name, "regexp_like" | "regexp_instr");
        let null = literal::null_of(if is_number { &BIGINT } else { &text.data_type })?;
        return Ok(Some(if is_number { null.found_in(&text, locale) } else { null }));
    }
    let (result, coercibility) = (text.data_type.clone(), text.coercibility.min(super::Coercibility::Literal));
    let matched = |text| Typed { form: Form::Matched, coercibility, ..text };
    let patterns = Patterns::new(strings, &text, rest.get(defaults.len()))?;
    let label = format!("{name}[{}]", patterns.options);
    let (start, occurrence) = (whole(0)?, whole(1)?);
    if !defaults.is_empty() && matches!(start.constant(), Some(Value::Int(..1))) {
        return Err(invalid("a search starts at position 1 or later"));
    }
    // These two check it also where the text is NULL.
    let start = match name {
        "regexp_substr" | "regexp_replace" => {
            refusing(start, "a search from before position 1", |start| start.integer() < 1)
        }
        _ => start,
    };
    Ok(Some(match name {
        "regexp_like" => {
            let test = map(&label, [text.clone(), pattern], BIGINT, move |[text, pattern]| {
                Ok(Value::Int(patterns.with(pattern, |pattern| pattern.is_match(utf8(text)?))?.into()))
            });
            Typed { form: Form::Truth, ..test }.found_in(&text, locale)
        }
        "regexp_instr" => {
            let arguments = [text.clone(), pattern, start, occurrence, whole(2)?];
            map(&label, arguments, BIGINT, move |values| patterns.position(values)).found_in(&text, locale)
        }
        "regexp_substr" => {
            let arguments = [text, pattern, start, occurrence];
            matched(map_to_optional_string(&label, arguments, result, move |values, out| patterns.part(values, out)))
        }
        _ => {
            let [text, new] = string::under_first([&text, &strings[2]], locale)?;
            let arguments = [text, pattern, new, start, occurrence];
            matched(map_to_string(&label, arguments, result, move |[text, pattern, new, start, occurrence], out| {
                patterns.with(pattern, |pattern| replace(pattern, utf8(text)?, utf8(new)?, [start, occurrence], out))
            }))
        }
    }))
}

/// Compiles the patterns of one call, and keeps the last.
struct Patterns {
    options: String,
    last: Mutex<Option<(Vec<u8>, Pattern)>>,
}

impl Patterns {
    fn new(given: &[Typed], text: &Typed, options: Option<&Typed>) -> Result<Self> {
        let is_text = given.iter().all(|value| {
            value.is_null() || !matches!(value.data_type, ColumnType::Binary { .. } | ColumnType::Bit { .. })
        });
        let collation =
            text.data_type.collation().filter(|it| is_text && it.charset().is_stored_as_utf8() && !it.is_unnamed());
        let collation =
            collation.ok_or_else(|| unsupported("a regular expression on binary strings, or under this collation,"))?;
        let options = options
            .map(|it| string::constant_text(it).ok_or_else(|| unsupported("a match type that is no constant")))
            .transpose()?;
        let options =
            format!("{}{}", if collation.name().ends_with("_ci") { 'i' } else { 'c' }, options.unwrap_or_default());
        Ok(Self { options, last: Mutex::default() })
    }

    /// `REGEXP_INSTR`
    fn position(&self, [text, pattern, start, occurrence, end]: &[Value; 5]) -> Result<Value<'static>> {
        let text = utf8(text)?;
        let side = [0, 1].iter().position(|it| *it == end.integer());
        let side = side.ok_or_else(|| invalid("REGEXP_INSTR returns by option 0 or 1"))?;
        let skipped = offset(text, start)?;
        let found = self.with(pattern, |pattern| {
            Ok(pattern.find(&text[skipped..], 0)?.nth(earlier(occurrence)).map(|it| it.get_match().range()))
        })?;
        Ok(Value::Int(found.map_or(0, |it| text[..skipped + [it.start, it.end][side]].chars().count() as i64 + 1)))
    }

    /// `REGEXP_SUBSTR`
    fn part(&self, [text, pattern, start, occurrence]: &[Value; 4], out: &mut Vec<u8>) -> Result<Option<()>> {
        let text = utf8(text)?;
        self.with(pattern, |pattern| {
            let found = pattern.find(text, offset(text, start)?)?.nth(earlier(occurrence));
            Ok(found.map(|groups| out.extend(groups[0].bytes())))
        })
    }

    fn with<T>(&self, written: &Value, search: impl FnOnce(&Pattern) -> Result<T>) -> Result<T> {
        let mut last = self.last.lock();
        let known = last.take().filter(|(text, _)| text == written.bytes());
        let known = known
            .map_or_else(|| Pattern::new(utf8(written)?, &self.options).map(|it| (written.bytes().to_vec(), it)), Ok)?;
        search(&last.insert(known).1)
    }
}

fn utf8<'a>(text: &'a Value) -> Result<&'a str> {
    str::from_utf8(text.bytes()).map_err(invalid)
}

/// How many matches come before the one that is meant.
fn earlier(occurrence: &Value) -> usize {
    usize::try_from(occurrence.integer() - 1).unwrap_or(0)
}

/// Where the character at a position starts.
fn offset(text: &str, position: &Value) -> Result<usize> {
    let at = usize::try_from(position.integer() - 1).ok().and_then(|skipped| Some(text.char_indices().nth(skipped)?.0));
    at.or((position.integer() == 1).then_some(0))
        .ok_or_else(|| unsupported("a search from a position outside the text"))
}

/// Occurrence 0 means all. In `new`, `$1` is a group and a backslash keeps the next character as it is.
fn replace(
    pattern: &Pattern,
    text: &str,
    new: &str,
    [start, occurrence]: [&Value; 2],
    out: &mut Vec<u8>,
) -> Result<()> {
    let (found, mut end) = (pattern.find(text, offset(text, start)?)?.filter(|_| !text.is_empty()), 0);
    for groups in found.skip(earlier(occurrence)).take(if occurrence.integer() == 0 { usize::MAX } else { 1 }) {
        out.extend(text[std::mem::replace(&mut end, groups.get_match().end())..groups.get_match().start()].bytes());
        let mut rest = new.bytes().peekable();
        while let Some(byte) = rest.next() {
            match byte {
                b'\\' if !matches!(rest.peek(), Some(b'u' | b'U')) => out.extend(rest.next()),
                b'$' | b'\\' => {
                    let number = rest
                        .next_if(u8::is_ascii_digit)
                        .map(|digit| usize::from(digit - b'0'))
                        .filter(|it| *it < groups.len() && groups.len() < 10);
                    let number = number.filter(|it| *it > 0 || !rest.peek().is_some_and(u8::is_ascii_digit));
                    let number = number.ok_or_else(|| {
                        unsupported("a replacement with $ before other than a group's number, or with \\u,")
                    })?;
                    out.extend(groups.get(number).iter().flat_map(|group| group.as_str().bytes()));
                }
                _ => out.push(byte),
            }
        }
        check_length(out.len())?;
    }
    out.extend(text[end..].bytes());
    Ok(())
}

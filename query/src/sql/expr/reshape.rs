//! The functions that make strings of other strings. They go by bytes or by characters, never by the collation.

use itertools::Itertools;
use memchr::memmem;
use rowback_formats::{Charset, Value};

use super::kernel::{Operand, check_length, map, map_all, map_to_string, refusing};
use super::number::integer;
use super::string::{self, Units, under_first};
use super::{BINARY, Coercibility, Locale, Typed, UNSIGNED, literal, text_type};
use crate::Result;
use crate::sql::refusal::{invalid, unsupported};

/// `TRIM` with a string to remove is called as `trim_both`, `trim_leading` or `trim_trailing`, with that string last.
pub(super) fn call(name: &str, arguments: &[Typed], locale: &Locale) -> Result<Option<Typed>> {
    let (space, whole) = (&literal::text(" ", &locale.collation), |value: &Typed| integer(value.clone()));
    Ok(Some(match (name, arguments) {
        ("concat", [_, ..]) => string::concat(arguments.to_vec(), locale)?,
        ("concat_ws", [_, _, ..]) => concat_with_separator(arguments, locale)?,
        ("elt", [number, choices @ ..]) if !choices.is_empty() => element(whole(number)?, choices, locale)?,
        ("make_set", [bits, members @ ..]) if !members.is_empty() => make_set(whole(bits)?, members, locale)?,
        ("export_set", [bits, on, off, rest @ ..]) if rest.len() <= 2 => {
            let separator = rest.first().cloned().unwrap_or_else(|| literal::text(",", &locale.collation));
            let count = rest.get(1).map_or(Ok(literal::integer(64)), whole)?;
            export_set(vec![whole(bits)?, count], &[on.clone(), off.clone(), separator], locale)?
        }
        ("soundex", [text]) => soundex(text, locale)?,
        ("lower" | "lcase", [text]) => in_case(false, text, locale)?,
        ("upper" | "ucase", [text]) => in_case(true, text, locale)?,
        ("left", [text, length]) => left(text, whole(length)?, locale)?,
        ("right", [text, length]) => {
            let [text] = under_first([text], locale)?;
            reshape(name, [text, whole(length)?], |units, [text, length], out| {
                append(out, [units.split(text.bytes(), units.count(text.bytes()) - length.integer()).1])
            })?
        }
        ("substring" | "substr" | "mid", [text, position]) => {
            substring(text, whole(position)?, literal::integer(i64::MAX), locale)?
        }
        ("substring" | "substr" | "mid", [text, position, length]) => {
            substring(text, whole(position)?, whole(length)?, locale)?
        }
        ("substring_index", [text, mark, count]) => {
            let [text, mark] = under_first([text, mark], locale)?;
            reshape(name, [text, mark, whole(count)?], |_, [text, mark, count], out| {
                append(out, [up_to_mark(text.bytes(), mark.bytes(), count.integer())?])
            })?
        }
        ("reverse", [text]) => reshape(name, under_first([text], locale)?, |units, [text], out| {
            let mut rest = text.bytes();
            append(out, units.starts(rest).rev().filter_map(|start| rest.split_off(start..)))
        })?,
        ("ltrim", [text]) => trim("trim_leading", text, space, locale)?,
        ("rtrim", [text]) => trim("trim_trailing", text, space, locale)?,
        ("trim_both" | "trim_leading" | "trim_trailing", [text]) => trim(name, text, space, locale)?,
        ("trim_both" | "trim_leading" | "trim_trailing", [text, removed]) => trim(name, text, removed, locale)?,
        ("replace", [text, old, new]) => {
            reshape(name, under_first([text, old, new], locale)?, |_, [text, old, new], out| {
                let (text, old, mut end) = (text.bytes(), old.bytes(), 0);
                let places = memmem::find_iter(text, old).take_while(|_| !old.is_empty());
                let pieces = |at| [&text[std::mem::replace(&mut end, at + old.len())..at], new.bytes()];
                append(out, places.flat_map(pieces))?;
                append(out, [&text[end..]])
            })?
        }
        ("insert", [text, position, length, new]) => {
            insert(under_first([text, new], locale)?, whole(position)?, whole(length)?)?
        }
        ("repeat", [text, count]) => repeat(text, whole(count)?, locale)?,
        ("space", [count]) => repeat(space, whole(count)?, locale)?,
        ("lpad" | "rpad", [text, length, filler]) => {
            // The server appends to a number's digits in place, and some functions then take all of it for latin1.
            let is_in_place = name == "rpad" && !text.is_string();
            let [text, filler] = under_first([text, filler], locale)?;
            let what = "RPAD of a number or a date with other than ASCII, without a CAST,";
            let filler = if is_in_place { refusing(filler, what, |it| !it.bytes().is_ascii()) } else { filler };
            pad(name == "lpad", [text, filler], whole(length)?)?
        }
        _ => return Ok(None),
    }))
}

/// A function whose first argument is a string, and gives the result its type.
fn reshape<const N: usize>(
    name: &str,
    arguments: [Typed; N],
    body: impl Fn(Units, &[Value; N], &mut Vec<u8>) -> Result<()> + Send + Sync + 'static,
) -> Result<Typed> {
    let (units, coercibility) = (Units::of(&arguments[0])?, arguments[0].coercibility);
    let result = arguments[0].data_type.collation().map_or(BINARY, text_type);
    Ok(map_to_string(name, arguments, result, move |values, out| body(units, values, out))
        .with_coercibility(coercibility))
}

/// The first piece was a value already, and may have any length.
fn append<'a>(out: &mut Vec<u8>, pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<()> {
    for piece in pieces {
        if !out.is_empty() {
            check_length(out.len() + piece.len())?;
        }
        out.extend_from_slice(piece);
    }
    Ok(())
}

pub(super) fn left(text: &Typed, length: Typed, locale: &Locale) -> Result<Typed> {
    substring(text, literal::integer(1), length, locale)
}

/// Positions count from 1, or from the end if they are negative.
fn substring(text: &Typed, position: Typed, length: Typed, locale: &Locale) -> Result<Typed> {
    let [text] = under_first([text], locale)?;
    reshape("substring", [text, position, length], |units, [text, position, length], out| {
        let skipped = match position.integer() {
            position @ ..0 => units.count(text.bytes()) + position,
            position => position - 1,
        };
        append(out, (skipped >= 0).then(|| units.split(units.split(text.bytes(), skipped).1, length.integer()).0))
    })
}

/// What comes before the so-manieth mark, or for a negative count after the so-manieth from the end.
fn up_to_mark<'a>(text: &'a [u8], mark: &[u8], count: i128) -> Result<&'a [u8]> {
    let skipped = usize::try_from(count.abs() - 1).unwrap_or(usize::MAX);
    Ok(match count {
        _ if count == 0 || mark.is_empty() => &[],
        1.. => memmem::find_iter(text, mark).nth(skipped).map_or(text, |end| &text[..end]),
        // Marks that overlap are told apart from the start in some character sets, and from the end in others.
        _ if mark.len() > 1
            && !memmem::find_iter(text, mark).eq(Vec::from_iter(memmem::rfind_iter(text, mark)).into_iter().rev()) =>
        {
            return Err(unsupported("SUBSTRING_INDEX from the end, over delimiters that overlap,"));
        }
        _ => memmem::rfind_iter(text, mark).nth(skipped).map_or(text, |at| &text[at + mark.len()..]),
    })
}

fn trim(name: &str, text: &Typed, removed: &Typed, locale: &Locale) -> Result<Typed> {
    let (trims_start, trims_end) = (name != "trim_trailing", name != "trim_leading");
    reshape(name, under_first([text, removed], locale)?, move |_, [text, removed], out| {
        let (mut text, removed) = (text.bytes(), removed.bytes());
        while let Some(rest) = text.strip_prefix(removed).filter(|_| trims_start && !removed.is_empty()) {
            text = rest;
        }
        while let Some(rest) = text.strip_suffix(removed).filter(|_| trims_end && !removed.is_empty()) {
            text = rest;
        }
        append(out, [text])
    })
}

fn insert([text, new]: [Typed; 2], position: Typed, length: Typed) -> Result<Typed> {
    reshape("insert", [text, new, position, length], |units, [text, new, position, length], out| {
        let (start, rest) = units.split(text.bytes(), position.integer() - 1);
        let end = if length.integer() < 0 { &[] } else { units.split(rest, length.integer()).1 };
        match position.integer() {
            ..1 => append(out, [text.bytes()]),
            // The server holds the position to the length in bytes.
            position if rest.is_empty() && position <= text.bytes().len() as i128 => {
                Err(unsupported("INSERT just past the end of text beyond ASCII"))
            }
            _ if rest.is_empty() => append(out, [start]),
            _ => append(out, [start, new.bytes(), end]),
        }
    })
}

fn repeat(text: &Typed, count: Typed, locale: &Locale) -> Result<Typed> {
    let [text] = under_first([text], locale)?;
    reshape("repeat", [text, count], |_, [text, count], out| {
        let count = if text.bytes().is_empty() { 0 } else { count.integer().max(0) };
        check_length(count * text.bytes().len() as i128)?;
        append(out, (0..count).map(|_| text.bytes()))
    })
}

/// NULL for a negative length.
fn pad(is_left: bool, [text, filler]: [Typed; 2], length: Typed) -> Result<Typed> {
    let widest = i128::from(string::charset(&text).map_or(1, |charset| charset.max_bytes_per_char()));
    let length = map("not_negative", [length], UNSIGNED, |[length]| {
        Ok(u64::try_from(length.integer()).map_or(Value::Null, Value::UInt))
    });
    reshape(if is_left { "lpad" } else { "rpad" }, [text, filler, length], move |units, [text, filler, length], out| {
        let (text, filler, length) = (text.bytes(), filler.bytes(), length.integer());
        let (missing, size) = (length - units.count(text), units.count(filler));
        check_length(length * widest)?;
        match missing {
            ..=0 => append(out, [units.split(text, length).0]),
            _ if filler.is_empty() => Ok(()),
            _ => {
                let padding = (0..missing / size).map(|_| filler).chain([units.split(filler, missing % size).0]);
                append(out, (!is_left).then_some(text).into_iter().chain(padding).chain(is_left.then_some(text)))
            }
        }
    })
}

/// The separator comes first. It goes between the parts that are not NULL.
fn concat_with_separator(values: &[Typed], locale: &Locale) -> Result<Typed> {
    of_strings("concat_ws", Vec::new(), values, locale, |values| match values {
        [Value::Bytes(separator), parts @ ..] => {
            let parts = Vec::from_iter(parts.iter().filter(|part| **part != Value::Null).map(Operand::bytes));
            Ok(Value::Bytes(parts.join(&**separator).into()))
        }
        _ => Ok(Value::Null),
    })
}

fn element(number: Typed, choices: &[Typed], locale: &Locale) -> Result<Typed> {
    let chosen = of_strings("elt", vec![number], choices, locale, |values| {
        let place = usize::try_from(values[0].integer()).ok().filter(|place| *place > 0);
        Ok(place.and_then(|place| values.get(place)).map_or(Value::Null, |value| value.clone().into_owned()))
    })?;
    let is_plain = choices.iter().all(super::number::is_spelled);
    Ok(if is_plain { chosen } else { Typed { form: super::Form::Converted, ..chosen } })
}

fn make_set(bits: Typed, members: &[Typed], locale: &Locale) -> Result<Typed> {
    of_strings("make_set", vec![bits], members, locale, |values| match values {
        [bits, members @ ..] if *bits != Value::Null => {
            let chosen =
                (0..64).zip(members).filter(|(bit, own)| bits.integer() >> bit & 1 == 1 && **own != Value::Null);
            Ok(Value::Bytes(Vec::from_iter(chosen.map(|(_, own)| own.bytes())).join(&b',').into()))
        }
        _ => Ok(Value::Null),
    })
}

/// `numbers` are the bits and their count, and `strings` stand for a 1, for a 0 and between them.
fn export_set(numbers: Vec<Typed>, strings: &[Typed], locale: &Locale) -> Result<Typed> {
    of_strings("export_set", numbers, strings, locale, |values| match values {
        [bits, count, on, off, separator] if !values.contains(&Value::Null) => {
            let count = if (0..64).contains(&count.integer()) { count.integer() } else { 64 };
            let marks =
                Vec::from_iter((0..count).map(|bit| if bits.integer() >> bit & 1 == 1 { on } else { off }.bytes()));
            check_length(marks.iter().map(|mark| mark.len() + separator.bytes().len()).sum::<usize>())?;
            Ok(Value::Bytes(marks.join(separator.bytes()).into()))
        }
        _ => Ok(Value::Null),
    })
}

/// The server's has no greatest length, and drops vowels before it drops repeated sounds.
fn soundex(text: &Typed, locale: &Locale) -> Result<Typed> {
    const SOUNDS: &[u8; 26] = b"01230120022455012623010202";
    let [text] = under_first([text], locale)?;
    let is_unicode = matches!(string::charset(&text), Some(Charset::Utf8mb4 | Charset::Utf8mb3));
    reshape("soundex", [text], move |_, [text], out| {
        let text = String::from_utf8_lossy(text.bytes()).to_ascii_uppercase();
        let mut letters = text.chars().skip_while(|it| it.is_ascii() && !it.is_ascii_alphabetic()).peekable();
        let Some(&first) = letters.peek() else { return Ok(()) };
        if !first.is_ascii() && (!is_unicode || first < 'À') {
            return Err(unsupported("SOUNDEX of text that starts with such a character"));
        }
        let sound = |letter: char| *SOUNDS.get((letter as usize).wrapping_sub('A' as usize)).unwrap_or(&b'0');
        let sounds = letters.map(sound).enumerate().filter(|(at, sound)| *at == 0 || *sound != b'0');
        out.extend(first.encode_utf8(&mut [0; 4]).bytes());
        out.extend(sounds.map(|(_, sound)| sound).dedup().skip(1).pad_using(3, |_| b'0'));
        Ok(())
    })
}

/// A string made of strings under one collation, before which come some numbers.
fn of_strings(
    name: &str,
    numbers: Vec<Typed>,
    strings: &[Typed],
    locale: &Locale,
    body: fn(&[Value]) -> Result<Value<'static>>,
) -> Result<Typed> {
    let strings = string::unify(strings.to_vec(), locale)?;
    let (result, coercibility) = (strings[0].data_type.clone(), strings[0].coercibility.min(Coercibility::Literal));
    Ok(map_all(name, numbers.into_iter().chain(strings).collect(), result, body).with_coercibility(coercibility))
}

fn in_case(is_upper: bool, value: &Typed, locale: &Locale) -> Result<Typed> {
    let [text] = under_first([value], locale)?;
    let Some(collation) = text.data_type.collation() else { return Ok(text) };
    if ["turkish", "_tr_", "lithuanian", "_unknown"].iter().any(|name| collation.name().contains(name)) {
        return Err(unsupported("changing the case of text under this collation"));
    }
    let is_unicode = matches!(collation.charset(), Charset::Utf8mb4 | Charset::Utf8mb3);
    reshape(if is_upper { "upper" } else { "lower" }, [text], move |_, [text], out| {
        if text.bytes().is_ascii() {
            out.extend(text.bytes().iter().map(if is_upper { u8::to_ascii_uppercase } else { u8::to_ascii_lowercase }));
            return Ok(());
        }
        for character in str::from_utf8(text.bytes()).map_err(invalid)?.chars() {
            let changed = other_case(character, is_upper, is_unicode);
            let changed = changed
                .ok_or_else(|| unsupported(format!("changing the case of {character}, on which collations differ,")))?;
            out.extend(changed.encode_utf8(&mut [0; 4]).bytes());
        }
        Ok(())
    })
}

/// `None` for the letters that have come to Unicode, or got another case, since the oldest collation was made.
fn other_case(character: char, is_upper: bool, is_unicode: bool) -> Option<char> {
    let is_settled = match u32::from(character) {
        0..=0x7f | 0xc0..=0xfe => true,
        0xb5..=0x17f | 0x181..=0x199 | 0x19f..=0x21f | 0x386..=0x3ce | 0x400..=0x481 | 0x48c..=0x4bf => is_unicode,
        0x4d0..=0x4f5 | 0x531..=0x587 | 0x1e00..=0x1e9b | 0x1ea0..=0x1ef9 | 0xff21..=0xff5a => is_unicode,
        _ => false,
    };
    let changed = match is_upper {
        // A letter that would become two stays as it is.
        true if character.to_uppercase().len() > 1 => return is_settled.then_some(character),
        true => character.to_uppercase().next(),
        false => character.to_lowercase().next(),
    };
    changed.filter(|changed| is_settled || *changed == character)
}

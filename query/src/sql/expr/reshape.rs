//! The functions that make text of other text.

use rowback_formats::{ColumnType, Value};

use super::kernel::{Operand, map_to_string};
use super::string::{char_length, concat, stringify, unify};
use super::{Coercibility, Locale, Typed, choice, literal};
use crate::sql::refusal::{invalid, unsupported};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Case {
    Lower,
    Upper,
}

/// Collations differ on the letters beyond those of Western Europe and Russia, and on the Turkish `i`.
pub(crate) fn in_case(case: Case, value: Typed, locale: &Locale) -> Result<Typed> {
    let text = stringify(value, locale)?;
    let names = ["turkish", "_tr_", "lithuanian", "_unknown"];
    if text.data_type.collation().is_some_and(|collation| names.iter().any(|name| collation.name().contains(name))) {
        return Err(unsupported("changing the case of text under this collation"));
    }
    reshape(&format!("{case:?}"), [text], move |text, _, out| {
        for character in text.chars() {
            let is_settled = matches!(character, '\0'..='\x7f' | 'À'..='Þ' | 'à'..='þ' | 'Ё' | 'А'..='я' | 'ё');
            let changed = match case {
                Case::Lower => character.to_lowercase().next(),
                Case::Upper => character.to_uppercase().next(),
            };
            if !is_settled && changed != Some(character) {
                return Err(Error::Unknown(format!(
                    "what the server makes of {character} in another case is not known"
                )));
            }
            push(out, changed);
        }
        Ok(())
    })
}

/// Positions count from 1, or from the end if they are negative.
pub(crate) fn substring(value: Typed, position: Typed, length: Option<Typed>, locale: &Locale) -> Result<Typed> {
    let length = length.unwrap_or_else(|| literal::integer(i64::MAX));
    reshape(
        "substring",
        [stringify(value, locale)?, whole(position)?, whole(length)?],
        |text, [_, position, length], out| {
            let skipped = match position.integer() {
                position @ ..0 => text.chars().count() as i128 + position,
                position => position - 1,
            };
            if skipped >= 0 {
                push(out, text.chars().skip(count(skipped)).take(count(length.integer())));
            }
            Ok(())
        },
    )
}

pub(crate) fn right(value: Typed, length: Typed, locale: &Locale) -> Result<Typed> {
    reshape("right", [stringify(value, locale)?, whole(length)?], |text, [_, length], out| {
        push(out, text.chars().skip(text.chars().count().saturating_sub(count(length.integer()))));
        Ok(())
    })
}

pub(crate) fn reverse(value: Typed, locale: &Locale) -> Result<Typed> {
    reshape("reverse", [stringify(value, locale)?], |text, _, out| {
        push(out, text.chars().rev());
        Ok(())
    })
}

pub(crate) fn trim(value: Typed, locale: &Locale) -> Result<Typed> {
    reshape("trim", [stringify(value, locale)?], |text, _, out| {
        out.extend_from_slice(text.trim_matches(' ').as_bytes());
        Ok(())
    })
}

/// The separator comes first. It goes between the parts that are not NULL.
pub(crate) fn concat_with_separator(values: Vec<Typed>, locale: &Locale) -> Result<Typed> {
    let mut values = unify(values, locale)?.into_iter();
    let separator = values.next().ok_or_else(|| invalid("CONCAT_WS needs a separator"))?;
    let empty = literal::stored(&Value::Bytes(Vec::new().into()), separator.data_type.clone())?;
    let empty = empty.with_coercibility(separator.coercibility);
    let separated =
        |part| choice::coalesce(vec![concat(vec![separator.clone(), part], locale)?, empty.clone()], locale);
    let joined = concat(values.map(separated).collect::<Result<_>>()?, locale)?;
    reshape("without_start", [joined, char_length(separator, locale)?], |text, [_, length], out| {
        push(out, text.chars().skip(count(length.integer())));
        Ok(())
    })
}

/// A function whose first argument is text, and gives the result its type.
fn reshape<const N: usize>(
    name: &str,
    arguments: [Typed; N],
    body: impl Fn(&str, &[Value; N], &mut Vec<u8>) -> Result<()> + Send + Sync + 'static,
) -> Result<Typed> {
    let text = &arguments[0];
    let Some(collation) = text.data_type.collation().filter(|it| it.charset().is_stored_as_utf8()) else {
        return Err(unsupported(format!("this function of {} in its character set", text.type_name())));
    };
    let (result, coercibility) = (super::text_type(collation), text.coercibility.min(Coercibility::Literal));
    let reshaped = map_to_string(name, arguments, result, move |values, out| {
        body(str::from_utf8(values[0].bytes()).map_err(invalid)?, values, out)
    });
    Ok(reshaped.with_coercibility(coercibility))
}

fn whole(number: Typed) -> Result<Typed> {
    match number.data_type {
        ColumnType::Integer { .. } => Ok(number),
        _ => Err(unsupported(format!("{} as a position or a length", number.type_name()))),
    }
}

fn count(number: i128) -> usize {
    usize::try_from(number.max(0)).unwrap_or(usize::MAX)
}

fn push(out: &mut Vec<u8>, characters: impl IntoIterator<Item = char>) {
    characters.into_iter().for_each(|character| out.extend(character.encode_utf8(&mut [0; 4]).bytes()));
}

//! The server's regular expressions, which are ICU's, as those of the `regex` crate. Where the two could differ, the
//! pattern or the text is refused.

use std::iter::Peekable;
use std::str::Chars;

use regex::{Captures, Regex, RegexBuilder};

use crate::Result;
use crate::sql::refusal::{invalid, refuse_any, unsupported};

const LINE_ENDS: [char; 7] = ['\n', '\x0b', '\x0c', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
const ANY_BUT_LINE_END: &str = r"[^\n-\r\x{85}\x{2028}\x{2029}]";
const CLASSES: [(&str, &str); 11] = [
    ("alpha", r"\p{Alphabetic}"),
    ("digit", r"\p{Nd}"),
    ("alnum", r"\p{Alphabetic}\p{Nd}"),
    ("upper", r"\p{Uppercase}"),
    ("lower", r"\p{Lowercase}"),
    ("space", r"\p{White_Space}"),
    ("blank", r"\p{Zs}\t"),
    ("punct", r"\p{P}"),
    ("cntrl", r"\p{Cc}"),
    ("xdigit", r"\p{Nd}\p{Hex_Digit}"),
    ("word", r"\w"),
];

pub(super) struct Pattern {
    regex: Regex,
    /// In lower case, if case is ignored.
    folded: Option<String>,
    has_end: bool,
    goes_by_lines: bool,
}

impl Pattern {
    /// Of the options `c` and `i`, the last counts.
    pub(super) fn new(written: &str, options: &str) -> Result<Self> {
        if written.is_empty() || options.contains(|option| !"cimn".contains(option)) {
            return Err(invalid("a regular expression must not be empty, and its match type is made of c, i, m and n"));
        }
        let (ignores_case, goes_by_lines) = (options.rfind('i') > options.rfind('c'), options.contains('m'));
        let (written, ignores_case) = written.strip_prefix("(?i)").map_or((written, ignores_case), |rest| (rest, true));
        let translated =
            translate(written, options.contains('n')).filter(|_| !ignores_case || !written.chars().any(expands));
        let regex = translated.and_then(|it| {
            RegexBuilder::new(&it).case_insensitive(ignores_case).multi_line(goes_by_lines).build().ok()
        });
        let regex = regex.ok_or_else(|| unsupported(format!("the regular expression '{written:.80}'")))?;
        Ok(Self {
            regex,
            folded: ignores_case.then(|| written.to_lowercase()),
            has_end: written.contains('$'),
            goes_by_lines,
        })
    }

    /// `$` also matches before a line end that ends the text.
    pub(super) fn is_match(&self, text: &str) -> Result<bool> {
        self.check(text)?;
        let shortened = text.strip_suffix("\r\n").or_else(|| text.strip_suffix(LINE_ENDS)).filter(|_| self.has_end);
        Ok(self.regex.is_match(text) || shortened.is_some_and(|text| self.regex.is_match(text)))
    }

    /// Unlike the crate's own search, it finds an empty match right after another.
    pub(super) fn find<'t>(&self, text: &'t str, start: usize) -> Result<impl Iterator<Item = Captures<'t>>> {
        self.check(text)?;
        refuse_any(&[(self.has_end && text.ends_with(LINE_ENDS), "finding $ in text that ends in a line end")])?;
        let mut next = Some(start);
        Ok(std::iter::from_fn(move || {
            let groups = self.regex.captures_at(text, next?)?;
            let found = groups.get_match();
            next = if found.is_empty() {
                text[found.end()..].chars().next().map(|it| found.end() + it.len_utf8())
            } else {
                Some(found.end())
            };
            Some(groups)
        }))
    }

    fn check(&self, text: &str) -> Result<()> {
        let is_spelled_out = |folded: &String| {
            let mut expanding = text.chars().filter(|it| expands(*it));
            expanding.any(|it| folded.contains(&String::from_iter(it.to_uppercase()).to_lowercase()))
        };
        refuse_any(&[
            (
                self.goes_by_lines && (text.contains(&LINE_ENDS[1..]) || text.ends_with('\n')),
                "matching by lines in text with these line ends",
            ),
            (
                !text.is_ascii() && self.folded.as_ref().is_some_and(is_spelled_out),
                "matching a letter such as ß with two",
            ),
        ])
    }
}

/// Whether ignoring its case makes several characters of it.
fn expands(character: char) -> bool {
    character.to_uppercase().len() > 1 || character.to_lowercase().len() > 1 || character == 'ẞ'
}

fn translate(written: &str, dot_takes_all: bool) -> Option<String> {
    let (mut rest, mut out) = (written.chars().peekable(), String::new());
    let mut can_repeat = false;
    while let Some(character) = rest.next() {
        match character {
            '\\' if rest.peek() == Some(&'b') || rest.peek() == Some(&'B') => out.extend(['\\', rest.next()?]),
            '\\' => out += &escape(&mut rest)?,
            '[' => out += &class(&mut rest)?,
            '.' => out += if dot_takes_all { r"(?:\r\n|(?s:.))" } else { ANY_BUT_LINE_END },
            '(' if rest.next_if_eq(&'?').is_some() => out += rest.next_if_eq(&':').map(|_| "(?:")?,
            '*' | '+' | '?' | '{' => {
                let bounds = String::from_iter(std::iter::from_fn(|| {
                    rest.next_if(|it| character == '{' && (it.is_ascii_digit() || *it == ','))
                }));
                let closing = if character == '{' {
                    Some(rest.next_if_eq(&'}').filter(|_| !bounds.starts_with(','))?)
                } else {
                    None
                };
                out.extend(
                    can_repeat
                        .then_some(character)
                        .map(|it| [it].into_iter())?
                        .chain(bounds.chars())
                        .chain(closing)
                        .chain(rest.next_if_eq(&'?')),
                );
            }
            '}' => return None,
            _ => out.push(character),
        }
        can_repeat = !"*+?{(|^$".contains(character) && !out.ends_with("\\b") && !out.ends_with("\\B");
    }
    Some(out)
}

fn escape(rest: &mut Peekable<Chars>) -> Option<String> {
    match rest.next()? {
        letter @ ('d' | 'D' | 'w' | 'W' | 's' | 'S' | 't' | 'n' | 'r' | 'f') => Some(format!("\\{letter}")),
        letter @ ('x' | 'u') => {
            let digits = String::from_iter(rest.take(if letter == 'x' { 2 } else { 4 }));
            let is_whole = digits.len() == if letter == 'x' { 2 } else { 4 } && !digits.starts_with('+');
            let character = char::from_u32(u32::from_str_radix(&digits, 16).ok().filter(|_| is_whole)?)?;
            // What ignoring case makes of a letter is checked only where that is written out.
            (!character.is_lowercase() && !character.is_uppercase()).then(|| format!("\\x{{{digits}}}"))
        }
        mark if mark.is_ascii() && !mark.is_ascii_alphanumeric() => Some(format!("\\x{:02x}", mark as u8)),
        _ => None,
    }
}

/// From after its `[`.
fn class(rest: &mut Peekable<Chars>) -> Option<String> {
    let mut out = String::from_iter(['['].into_iter().chain(rest.next_if_eq(&'^')));
    rest.peek().filter(|first| !":]".contains(**first))?;
    loop {
        match rest.next()? {
            ']' => return Some(out + "]"),
            '\\' => out += &escape(rest)?,
            '[' => {
                let name = String::from_iter(rest.by_ref().take_while(|it| *it != ']'));
                out += CLASSES.iter().find(|(own, _)| name == format!(":{own}:"))?.1;
            }
            mark @ ('&' | '-' | '~') if rest.peek() == Some(&mark) => return None,
            other => out.push(other),
        }
    }
}

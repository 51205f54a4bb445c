//! SQL's `LIKE`, given what makes two characters the same.

use std::str::Chars;

enum Token {
    AnyText,
    AnyCharacter,
    Literal(char),
}

pub(super) fn matches(text: &str, pattern: &str, escape: Option<char>, alike: impl Fn(char, char) -> bool) -> bool {
    let (mut text, mut pattern) = (text.chars(), pattern.chars());
    // Only the latest `%` ever has to take more text, so one place to go back to is enough.
    let mut retry: Option<(Chars, Chars)> = None;
    loop {
        let matched = match next_token(&mut pattern, escape) {
            Some(Token::AnyText) if pattern.as_str().is_empty() => return true,
            Some(Token::AnyText) => {
                retry = Some((text.clone(), pattern.clone()));
                true
            }
            Some(Token::AnyCharacter) => text.next().is_some(),
            Some(Token::Literal(wanted)) => text.next().is_some_and(|found| alike(found, wanted)),
            None if text.as_str().is_empty() => return true,
            None => false,
        };
        if !matched {
            let Some((rest_of_text, rest_of_pattern)) = &mut retry else { return false };
            if rest_of_text.next().is_none() {
                return false;
            }
            (text, pattern) = (rest_of_text.clone(), rest_of_pattern.clone());
        }
    }
}

#[inline]
fn next_token(pattern: &mut Chars, escape: Option<char>) -> Option<Token> {
    Some(match pattern.next()? {
        '%' => Token::AnyText,
        // An escape at the very end stands for itself.
        character if Some(character) == escape => Token::Literal(pattern.next().unwrap_or(character)),
        '_' => Token::AnyCharacter,
        character => Token::Literal(character),
    })
}

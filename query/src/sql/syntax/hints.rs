//! The hints that can change a result, or limit its time.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Whitespace};
use itertools::Itertools;

use super::Quoting;
use super::tokens::{is_word, tokenize, with_comments};
use crate::Result;
use crate::sql::refusal::{refuse_any, unsupported};

/// A hint can set these, by the kind of their values. Any other variable changes no result, or takes no hint.
const NUMBERS: &str = "cte_max_recursion_depth div_precision_increment group_concat_max_len max_execution_time \
                       max_join_size sql_select_limit";
const OTHERS: &str = "rowback_as_of sql_auto_is_null sql_mode time_zone timestamp";

/// The server reads no further than a hint that it does not know. Most also have a form with `NO_`.
const HINTS: &str = "BKA BNL DERIVED_CONDITION_PUSHDOWN GROUP_INDEX HASH_JOIN ICP INDEX INDEX_MERGE JOIN_FIXED_ORDER JOIN_INDEX \
                     JOIN_ORDER JOIN_PREFIX JOIN_SUFFIX MAX_EXECUTION_TIME MERGE MRR ORDER_INDEX QB_NAME RANGE_OPTIMIZATION \
                     RESOURCE_GROUP SEMIJOIN SET_VAR SKIP_SCAN SUBQUERY";

/// A variable's name in lower case, and its value for one statement.
pub(crate) type Hint = (String, String);

#[derive(Default)]
pub(super) struct Hints {
    pub variables: Vec<Hint>,
    /// That of `MAX_EXECUTION_TIME`, which prevails over the variable and does not set it.
    time_ms: Option<u64>,
}

/// The time that a statement's hints give it, in place of the session's. Their faults are left for its parsing.
pub(in crate::sql) fn hinted_time_ms(sql: &str, quoting: Quoting) -> Option<u64> {
    let sql = super::plain::rewrite(Some(sql).filter(|sql| sql.contains("/*+"))?, quoting);
    let Hints { variables, time_ms } = find(&with_comments(&sql).ok()?).ok()?;
    let variable = || variables.iter().find(|(name, _)| name == "max_execution_time")?.1.parse().ok();
    time_ms.filter(|time_ms| *time_ms > 0).or_else(variable)
}

/// `tokens` still have their blanks and comments. Of two hints for one variable, the first counts.
pub(super) fn find(tokens: &[TokenWithSpan]) -> Result<Hints> {
    let (mut hints, mut depth, mut follows_select) = (Vec::new(), 0, false);
    // Only the first SELECT of the statement itself can limit its time.
    let opening = tokens.iter().take_while(|it| !matches!(it.token, Token::Word(_)));
    let own_depth = opening.filter(|it| it.token == Token::LParen).count() as isize;
    let (mut own_selects, mut time_ms) = (0, None);
    for TokenWithSpan { token, .. } in tokens {
        match token {
            Token::Whitespace(Whitespace::Space | Whitespace::Tab | Whitespace::Newline) => continue,
            Token::Whitespace(Whitespace::MultiLineComment(text)) if follows_select => {
                let own = text.strip_prefix('+').map_or(Ok(Hints::default()), read)?;
                refuse_any(&[(depth > 0 && !own.variables.is_empty(), "a SET_VAR hint inside parentheses")])?;
                hints.extend(own.variables);
                time_ms = time_ms.or(own.time_ms.filter(|_| depth == own_depth && own_selects == 1));
            }
            Token::LParen => depth += 1,
            Token::RParen => depth -= 1,
            _ => {}
        }
        follows_select = matches!(token, Token::Word(word) if word.keyword == Keyword::SELECT);
        own_selects += usize::from(follows_select && depth <= own_depth);
    }
    let sets_zone = hints.iter().any(|(name, _)| name == "time_zone");
    refuse_any(&[(
        sets_zone && has_offset(tokens),
        "a TIMESTAMP literal with an offset, under a hint for time_zone,",
    )])?;
    Ok(Hints { variables: hints.into_iter().unique_by(|(name, _)| name.clone()).collect(), time_ms })
}

/// The server converts such a literal before it follows any hint.
fn has_offset(tokens: &[TokenWithSpan]) -> bool {
    let tokens = tokens.iter().map(|it| &it.token).filter(|token| !matches!(token, Token::Whitespace(_)));
    tokens.tuple_windows().any(|(word, next)| {
        is_word(word, "TIMESTAMP") && next.to_string().split_once(':').is_some_and(|(_, end)| end.contains(['+', '-']))
    })
}

fn read(comment: &str) -> Result<Hints> {
    let (capitals, mut hints) = (comment.to_ascii_uppercase(), Hints::default());
    if !capitals.contains("SET_VAR") && !capitals.contains("MAX_EXECUTION_TIME") {
        return Ok(hints);
    }
    let tokens = tokenize(comment)?.into_iter().map(|it| it.token).collect_vec();
    for hint in tokens.split_inclusive(|token| *token == Token::RParen) {
        let is_among = |names: &str, own: &str| names.split(' ').any(|name| name.eq_ignore_ascii_case(own));
        match hint {
            // To the server, an empty string is a syntax error.
            [.., Token::SingleQuotedString(text), Token::RParen] if text.is_empty() => break,
            [kind, Token::LParen, Token::Word(name), Token::Eq, value @ .., Token::RParen]
                if is_word(kind, "SET_VAR") =>
            {
                let name = name.value.to_lowercase();
                if is_among(NUMBERS, &name) || is_among(OTHERS, &name) {
                    let value = value_of(value, is_among(NUMBERS, &name));
                    let value = value.ok_or_else(|| unsupported(format!("this value of {name} in a SET_VAR hint")))?;
                    hints.variables.push((name, value));
                }
            }
            [kind, Token::LParen, Token::Number(digits, false), Token::RParen]
                if is_word(kind, "MAX_EXECUTION_TIME") =>
            {
                hints.time_ms = hints.time_ms.or(digits.parse().ok());
            }
            [Token::Word(kind), Token::LParen, .., Token::RParen]
                if is_among(HINTS, kind.value.to_ascii_uppercase().trim_start_matches("NO_")) => {}
            _ => break,
        }
    }
    Ok(hints)
}

/// A number can end in K, M or G.
fn value_of(written: &[Token], is_number: bool) -> Option<String> {
    match written {
        [Token::Number(digits, false)] => Some(digits.clone()),
        [Token::Word(word)] if is_number => {
            let (digits, unit) = word.value.split_at_checked(word.value.len().checked_sub(1)?)?;
            let factor: u64 = 1024 << (10 * "KMG".find(unit)?);
            Some(digits.parse::<u64>().ok()?.checked_mul(factor)?.to_string())
        }
        [Token::Word(word)] => Some(word.value.clone()),
        [Token::SingleQuotedString(text)] if !is_number => Some(text.clone()),
        _ => None,
    }
}

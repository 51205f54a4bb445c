//! `||` under `PIPES_AS_CONCAT`, written as the default `sql_mode` reads it.

use super::{Piece, pieces};
use crate::ddl::lexer::Kind;

/// What may stand beside a chain of `||` and leave its first or last operand whole. It binds tighter than these.
const SYMBOLS: [&str; 17] =
    ["(", ")", ",", "=", "<>", "!=", "<", ">", "<=", ">=", "<=>", "+", "-", "*", "/", "%", "&&"];
const KEYWORDS: [&str; 11] = ["AND", "OR", "IS", "IN", "LIKE", "NOT", "WHEN", "THEN", "ELSE", "END", "AS"];
/// Each pass reads the whole text again.
const MAX_OPERATORS: usize = 64;

/// `None` unless every operand is a name, a constant, a call or in parentheses.
pub(in crate::ddl) fn pipes_as_concat(sql: &str) -> Option<String> {
    let mut sql = sql.to_owned();
    for _ in 0..=MAX_OPERATORS {
        let pieces = pieces(&sql);
        let Some(pipes) = pieces.iter().position(|piece| piece.token.is("||")) else { return Some(sql) };
        let (start, end) = (operand_start(&pieces[..pipes])?, pipes + 1 + operand_length(&pieces[pipes + 1..])?);
        let is_whole =
            start.checked_sub(1).is_none_or(|before| is_boundary(&pieces[before]) && !pieces[before].token.is("-"))
                && pieces.get(end).is_none_or(|after| is_boundary(after) || after.token.is("||"));
        is_whole.then_some(())?;
        let text = |first: usize, last: usize| &sql[pieces[first].span.start..pieces[last].span.end];
        let (before, after) = (&sql[..pieces[start].span.start], &sql[pieces[end - 1].span.end..]);
        sql = format!("{before} concat({},{}){after}", text(start, pipes - 1), text(pipes + 1, end - 1)).trim().into();
    }
    None
}

fn is_boundary(piece: &Piece<'_>) -> bool {
    piece.token.is_any(&SYMBOLS) || piece.token.is_any(&KEYWORDS)
}

fn is_atom(piece: &Piece<'_>) -> bool {
    piece.token.kind != Kind::Symbol && !piece.token.is_any(&KEYWORDS) && !piece.token.is("CASE")
}

/// Where the operand that ends `pieces` starts.
fn operand_start(pieces: &[Piece<'_>]) -> Option<usize> {
    let last = pieces.last()?;
    if !last.token.is(")") {
        return is_atom(last).then(|| pieces.len() - 1);
    }
    let opening = pieces.len() - group_length(pieces.iter().rev())?;
    Some(opening.checked_sub(1).filter(|name| is_atom(&pieces[*name])).unwrap_or(opening))
}

/// The length of the operand that starts `pieces`.
fn operand_length(pieces: &[Piece<'_>]) -> Option<usize> {
    match pieces {
        [first, ..] if first.token.is("(") => group_length(pieces.iter()),
        [name, opening, ..] if is_atom(name) && opening.token.is("(") => Some(1 + group_length(pieces[1..].iter())?),
        _ => is_atom(pieces.first()?).then_some(1),
    }
}

/// From a parenthesis to its partner, in either direction.
fn group_length<'p, 'a: 'p>(mut pieces: impl Iterator<Item = &'p Piece<'a>>) -> Option<usize> {
    let mut depth = 0_isize;
    let partner = pieces.position(|piece| {
        depth += isize::from(piece.token.is("(")) - isize::from(piece.token.is(")"));
        depth == 0
    });
    Some(partner? + 1)
}

//! Looking into the SQL text that definitions keep.

mod pipes;
mod respell;
mod stars;

use std::ops::Range;
use std::sync::LazyLock;

pub(super) use self::pipes::pipes_as_concat;
pub(super) use self::respell::respell;
use super::lexer::{Kind, Lexer, Token};
use super::{Context, quote_identifier};
use crate::Flavor;
use crate::schema::same_name;

/// Kept text is in UTF-8 and the default `sql_mode`, and all its versioned comments count.
pub(super) static KEPT_TEXT: LazyLock<Context> = LazyLock::new(|| Context::new(Flavor::MySql, 99999));

/// A token of kept text.
pub(super) struct Piece<'a> {
    pub(super) token: Token<'a>,
    pub(super) span: Range<usize>,
}

pub(super) fn pieces(sql: &str) -> Vec<Piece<'_>> {
    let mut lexer = Lexer::new(sql.as_bytes(), &KEPT_TEXT);
    let next = || {
        let token = lexer.next_token();
        let end = sql.len() - lexer.remaining();
        (token.kind != Kind::End).then_some(Piece { token, span: end - token.bytes.len()..end })
    };
    std::iter::from_fn(next).collect()
}

impl Piece<'_> {
    pub(super) fn name(&self) -> Option<String> {
        let text = String::from_utf8_lossy(self.token.bytes);
        match self.token.kind {
            Kind::QuotedName => Some(text.get(1..text.len() - 1)?.replace("``", "`")),
            _ => self.token.is_name().then(|| text.into()),
        }
    }
}

/// Every name that may be a column's, with its place. Bare keywords are among them.
pub(super) fn column_names(sql: &str) -> Vec<(String, Range<usize>)> {
    let pieces = pieces(sql);
    let is_called = |index: usize| pieces.get(index + 1).is_some_and(|next| next.token.is("("));
    let uncalled = pieces.iter().enumerate().filter(|(index, _)| !is_called(*index));
    uncalled.filter_map(|(_, piece)| Some((piece.name()?, piece.span.clone()))).collect()
}

/// The names that may be tables': not those after `AS`, nor a column's after its table's.
pub(crate) fn names_in(sql: &str) -> Vec<String> {
    let pieces = pieces(sql);
    let is_before =
        |index: usize, distance, word| index.checked_sub(distance).is_some_and(|at| pieces[at].token.is(word));
    let is_column = |index| is_before(index, 1, "AS") || (is_before(index, 1, ".") && is_before(index, 3, "."));
    (0..pieces.len()).filter(|index| !is_column(*index)).filter_map(|index| pieces[index].name()).collect()
}

pub fn mentions(sql: &str, column: &str) -> bool {
    column_names(sql).iter().any(|(name, _)| same_name(name, column))
}

/// Applies all `renames`, each an old name and a new one, at once.
pub(super) fn rename_columns(sql: &str, renames: &[(&str, &str)]) -> String {
    let mut renamed = sql.to_owned();
    for (name, span) in column_names(sql).into_iter().rev() {
        if let Some((_, new_name)) = renames.iter().find(|(old_name, _)| same_name(old_name, &name)) {
            renamed.replace_range(span, &quote_identifier(new_name));
        }
    }
    renamed
}

/// Whether two expressions differ only in spacing, in the case and quoting of names, and in outer parentheses.
pub(super) fn same_expression(left: &str, right: &str) -> bool {
    let words = |sql| -> Vec<Vec<u8>> {
        let word = |piece: &Piece<'_>| piece.name().map_or(piece.token.bytes.into(), |name| name.to_lowercase().into());
        without_outer_parentheses(&pieces(sql)).iter().map(word).collect()
    };
    left == right || words(left) == words(right)
}

/// Whether this is one name or one function call, which MariaDB shows without parentheses.
pub(super) fn is_operand(sql: &str) -> bool {
    let pieces = pieces(sql);
    pieces.split_first().is_some_and(|(first, rest)| first.token.is_name() && (rest.is_empty() || is_group(rest)))
}

fn without_outer_parentheses<'p, 'a>(pieces: &'p [Piece<'a>]) -> &'p [Piece<'a>] {
    match pieces {
        [_, inner @ .., _] if is_group(pieces) => inner,
        _ => pieces,
    }
}

/// Whether the first piece is a parenthesis that the last one closes.
fn is_group(pieces: &[Piece<'_>]) -> bool {
    let mut depth = 0_isize;
    let closed_at = pieces.iter().position(|piece| {
        depth += isize::from(piece.token.is("(")) - isize::from(piece.token.is(")"));
        depth <= 0
    });
    pieces.len() > 1 && closed_at == Some(pieces.len() - 1)
}

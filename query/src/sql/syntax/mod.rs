//! Reading a statement: sqlparser's grammar, with what it lacks of MySQL's and of time travel.

mod assignment;
mod calls;
mod charsets;
mod command;
mod control;
mod dialect;
mod headers;
mod hints;
mod nesting;
mod plain;
mod shorthand;
mod show;
mod tokens;
mod travel;
mod tree;
mod view;

use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

pub(super) use assignment::Assignment;
pub(super) use command::Command;
pub(super) use control::Control;
pub(super) use datafusion::sql::sqlparser::ast;
pub(super) use headers::ItemTexts;
pub(super) use hints::hinted_time_ms;
pub(crate) use plain::{Quoting, decode_statement, split_statements};
pub(super) use show::{Extract, Show, ShowFilter};
pub(super) use travel::{PointClause, PointKind, Travel, TravelClauses};
pub(super) use tree::{
    arguments_of, chain, excerpt, is_call_of, is_name, name_in, name_parts, plain_arguments, requirements,
    sole_expression, unwrapped, without_negations,
};
pub(super) use view::parse_view;

use super::refusal::{read_only, unsupported};
use crate::{Code, Error, Result};
use charsets::ColumnCharsets;
use dialect::QueryDialect;

/// For these, the server may pass finished groups through a temporary table.
const SORTING_WORDS: [&str; 3] = ["ORDER", "OVER", "DISTINCT"];

/// One statement.
#[derive(Debug)]
pub(super) struct Statement {
    pub command: Command,
    pub annotations: Annotations,
    /// How many question marks it has.
    pub parameters: usize,
}

/// What a syntax tree has no room for, by the place in the text that it belongs to.
#[derive(Debug, Default)]
pub(super) struct Annotations {
    pub travel: TravelClauses,
    pub item_texts: ItemTexts,
    /// Whether the statement may ask when a version ended, which a read at one point does not otherwise find out.
    pub names_row_end: bool,
    /// Whether any of the [`SORTING_WORDS`] stands anywhere in the text.
    pub has_sorting_word: bool,
    pub charsets: ColumnCharsets,
    pub hints: Vec<hints::Hint>,
}

impl Annotations {
    /// Those that a view can have too, and the tokens that are left for the parser.
    fn extract(sql: &str, tokens: Vec<TokenWithSpan>) -> (Vec<TokenWithSpan>, Self) {
        let item_texts = ItemTexts::new(sql, &tokens);
        let has_sorting_word =
            tokens.iter().any(|it| SORTING_WORDS.iter().any(|word| tokens::is_word(&it.token, word)));
        let (tokens, charsets) = ColumnCharsets::extract(tokens);
        (tokens, Self { item_texts, has_sorting_word, charsets, ..Self::default() })
    }
}

/// A statement from a client. It has no parameters' values while it is only prepared.
pub(super) fn parse_request(sql: &str, quoting: Quoting, values: Option<&[super::Parameter]>) -> Result<Statement> {
    let sql = &plain::rewrite(sql, quoting);
    let tokens = tokens::with_comments(sql)?;
    let hints = hints::find(&tokens)?.variables;
    let mut tokens = shorthand::spell_out(tokens::tidy(tokens)?);
    let parameters = tokens::number_parameters(&mut tokens, values)?;
    if let Some(values) = values.filter(|values| !values.is_empty() && values.len() != parameters) {
        return Err(Code::WrongArguments.error(format!("{} values came for {parameters} parameters", values.len())));
    }
    let mut targets = tokens.windows(2).filter(|pair| tokens::is_word(&pair[0].token, "INTO"));
    if targets.any(|pair| ["OUTFILE", "DUMPFILE"].iter().any(|word| tokens::is_word(&pair[1].token, word))) {
        return Err(read_only("writing INTO a file"));
    }
    let (tokens, annotations) = Annotations::extract(sql, tokens);
    let names_row_end = tokens
        .iter()
        .any(|token| matches!(&token.token, Token::Word(word) if word.value.eq_ignore_ascii_case("row_end")));
    let (tokens, mut travel) = TravelClauses::extract(tokens)?;
    let command = parse_whole(tokens, command::parse)?;
    travel.check_placement(&command)?;
    Ok(Statement { command, parameters, annotations: Annotations { travel, names_row_end, hints, ..annotations } })
}

/// An expression that stands alone, such as a `--where`.
pub(super) fn parse_expression(sql: &str) -> Result<ast::Expr> {
    parse_whole(tokens::tokenize(sql)?, |parser| Ok(parser.parse_expr()?))
}

/// The parts of a name such as `` shop.`order lines` ``.
pub(super) fn parse_name(text: &str) -> Result<ast::ObjectName> {
    parse_whole(tokens::tokenize(text)?, |parser| Ok(parser.parse_object_name(false)?))
}

fn parse_whole<T>(tokens: Vec<TokenWithSpan>, parse: impl FnOnce(&mut Parser) -> Result<T>) -> Result<T> {
    let dialect = QueryDialect::default();
    let mut parser = Parser::new(&dialect).with_tokens_with_locations(tokens);
    let parsed = parse(&mut parser)?;
    while parser.consume_token(&Token::SemiColon) {}
    match parser.peek_token_ref() {
        end if end.token == Token::EOF => Ok(parsed),
        other => Ok(parser.expected_ref("the end of the statement", other)?),
    }
}

impl From<ParserError> for Error {
    fn from(error: ParserError) -> Self {
        match error {
            ParserError::TokenizerError(problem) | ParserError::ParserError(problem) => {
                Code::Syntax.error(format!("syntax error, or syntax that is not supported: {problem}"))
            }
            ParserError::RecursionLimitExceeded => unsupported("a statement so long or so deeply nested"),
        }
    }
}

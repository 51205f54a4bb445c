//! The calls that have a grammar of their own, of which sqlparser knows too little or too much.

use datafusion::sql::sqlparser::ast::{
    DataType, DateTimeField, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments,
    Ident, Interval, ObjectName,
};
use datafusion::sql::sqlparser::dialect::{Dialect, MySqlDialect, Precedence};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::tokens::{is_word, take_words};

type Grammar = fn(&mut Parser) -> Result<Expr, ParserError>;

/// Each reads what is between the parentheses.
const GRAMMARS: [(&str, Grammar); 7] = [
    ("CAST", cast),
    ("CONVERT", cast),
    ("CHAR", characters),
    ("TRIM", trim),
    ("CEIL", |parser| Ok(call("ceiling", [parser.parse_expr()?]))),
    ("FLOOR", |parser| Ok(call("floor", [parser.parse_expr()?]))),
    ("ROW", |parser| parser.parse_comma_separated(Parser::parse_expr).map(Expr::Tuple)),
];

/// `None` if none of them comes next.
pub(super) fn parse(parser: &mut Parser) -> Result<Option<Expr>, ParserError> {
    let is_addend = matches!(parser.get_current_token().token, Token::Plus | Token::Minus);
    if take_words(parser, "INTERVAL") {
        if let Some(function) = parser.maybe_parse(interval_function)? {
            return Ok(Some(function));
        }
        let value = Box::new(parser.parse_expr()?);
        let unit = DateTimeField::Custom(parser.parse_identifier()?);
        let (leading_precision, last_field, fractional_seconds_precision) = (None, None, None);
        let interval =
            Interval { value, leading_field: Some(unit), leading_precision, last_field, fractional_seconds_precision };
        if is_addend || !parser.consume_token(&Token::Plus) {
            return Ok(Some(Expr::Interval(interval)));
        }
        // The server takes all that follows for the date, up to an AND, an OR or an XOR.
        let date = parser.parse_subexpr(MySqlDialect {}.prec_value(Precedence::And))?;
        return Ok(Some(call("date_add", [date, Expr::Interval(interval)])));
    }
    let is_called =
        |name| parser.peek_nth_token_ref(1).token == Token::LParen && is_word(&parser.peek_token_ref().token, name);
    let Some((_, grammar)) = GRAMMARS.into_iter().find(|(name, _)| is_called(name)) else { return Ok(None) };
    parser.advance_token();
    parser.advance_token();
    let expr = grammar(parser)?;
    parser.expect_token(&Token::RParen).map(|_| Some(expr))
}

pub(super) fn call(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let args = arguments.into_iter().map(|argument| FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))).collect();
    Expr::Function(Function {
        name: ObjectName::from(vec![Ident::new(name)]),
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() }),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

pub(super) fn convert(value: Expr, data_type: Option<DataType>, charset: Option<ObjectName>) -> Expr {
    Expr::Convert {
        is_try: false,
        expr: Box::new(value),
        data_type,
        charset,
        target_before_value: false,
        styles: Vec::new(),
    }
}

/// `INTERVAL(value, bound, …)`. With one value in the parentheses, it is an amount.
fn interval_function(parser: &mut Parser) -> Result<Expr, ParserError> {
    parser.expect_token(&Token::LParen)?;
    let value = parser.parse_expr()?;
    parser.expect_token(&Token::Comma)?;
    let bounds = parser.parse_comma_separated(Parser::parse_expr)?;
    parser.expect_token(&Token::RParen).map(|_| call("interval", [value].into_iter().chain(bounds)))
}

fn cast(parser: &mut Parser) -> Result<Expr, ParserError> {
    let value = parser.parse_expr()?;
    if take_words(parser, "USING") {
        return Ok(convert(value, None, Some(parser.parse_object_name(false)?)));
    }
    if !parser.consume_token(&Token::Comma) {
        parser.expect_keyword_is(Keyword::AS)?;
    }
    let data_type = parser.parse_data_type()?;
    if matches!(data_type, DataType::Signed | DataType::Unsigned) {
        take_words(parser, "INT");
    }
    let has_charset = take_words(parser, "CHARACTER SET") || take_words(parser, "CHARSET");
    Ok(convert(value, Some(data_type), has_charset.then(|| parser.parse_object_name(false)).transpose()?))
}

fn characters(parser: &mut Parser) -> Result<Expr, ParserError> {
    let bytes = call("char", parser.parse_comma_separated(Parser::parse_expr)?);
    if !take_words(parser, "USING") {
        return Ok(bytes);
    }
    Ok(call("char_using", [convert(bytes, None, Some(parser.parse_object_name(false)?))]))
}

/// `[BOTH | LEADING | TRAILING] [removed] [FROM] text`
fn trim(parser: &mut Parser) -> Result<Expr, ParserError> {
    let side = ["both", "leading", "trailing"].into_iter().find(|side| take_words(parser, side));
    let mut arguments = Vec::new();
    if side.is_none() || !is_word(&parser.peek_token_ref().token, "FROM") {
        arguments.push(parser.parse_expr()?);
    }
    if take_words(parser, "FROM") {
        arguments.insert(0, parser.parse_expr()?);
    }
    Ok(call(&format!("trim_{}", side.unwrap_or("both")), arguments))
}

//! sqlparser's MySQL dialect for queries, with the server's operator precedence.
//!
//! The stock dialect reads `a DIV b + c` as `a DIV (b + c)`, `a = b XOR c` as `a = (b XOR c)` and `||` as a
//! concatenation, ranks the bit operators otherwise, and lacks `MOD` and `!`.

use std::any::TypeId;
use std::cell::Cell;

use datafusion::sql::sqlparser::ast::{BinaryOperator, DataType, Expr, UnaryOperator, Value};
use datafusion::sql::sqlparser::dialect::{Dialect, MySqlDialect, Precedence};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::calls;
use super::tokens::is_word;

/// A chain of operators becomes a tree as deep as it is long, which is walked and dropped recursively.
const MAX_OPERATORS: usize = 4_000;
/// sqlparser backtracks, on some malformed input exponentially.
const MAX_OPERANDS: usize = 500_000;

/// The precedence of a sign, `~`, `!` and `BINARY`.
const UNARY: u8 = 46;
/// That of `COLLATE`, `->` and `->>`, which take no expression after them.
const SUFFIX: u8 = UNARY + 1;

#[derive(Debug, Default)]
pub(super) struct QueryDialect {
    operators: Cell<usize>,
    operands: Cell<usize>,
}

/// Takes these answers from the stock dialect.
macro_rules! as_in_mysql {
    ($($feature:ident),* $(,)?) => {
        $(fn $feature(&self) -> bool { MySqlDialect {}.$feature() })*
    };
}

impl Dialect for QueryDialect {
    as_in_mysql!(
        require_interval_qualifier,
        supports_bitwise_shift_operators,
        supports_cross_join_constraint,
        supports_data_type_signed_suffix,
        supports_limit_comma,
        supports_match_against,
        supports_select_modifiers,
        supports_string_literal_concatenation,
        supports_table_hints,
    );

    fn supports_group_by_with_modifier(&self) -> bool {
        true
    }

    fn allow_extract_custom(&self) -> bool {
        true
    }

    fn dialect(&self) -> TypeId {
        TypeId::of::<MySqlDialect>()
    }

    fn is_identifier_start(&self, character: char) -> bool {
        MySqlDialect {}.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        MySqlDialect {}.is_identifier_part(character)
    }

    fn is_table_factor_alias(&self, explicit: bool, keyword: &Keyword, parser: &mut Parser) -> bool {
        is_unreserved(*keyword, parser) || MySqlDialect {}.is_table_factor_alias(explicit, keyword, parser)
    }

    fn is_select_item_alias(&self, explicit: bool, keyword: &Keyword, parser: &mut Parser) -> bool {
        is_unreserved(*keyword, parser) || MySqlDialect {}.is_select_item_alias(explicit, keyword, parser)
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        match precedence {
            Precedence::Xor => 7,
            Precedence::Is | Precedence::Eq => 20,
            Precedence::Between | Precedence::Like => 21,
            other => MySqlDialect {}.prec_value(other),
        }
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        if is_at_sounds_like(parser) {
            return Some(Ok(self.prec_value(Precedence::Like)));
        }
        let token = &parser.peek_token_ref().token;
        if is_suffix(token) { Some(Ok(SUFFIX)) } else { own_operator(token).map(|(_, precedence)| Ok(precedence)) }
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Result<Expr, ParserError>> {
        if exceeds(&self.operators, MAX_OPERATORS) {
            return Some(Err(ParserError::RecursionLimitExceeded));
        }
        if is_suffix(&parser.peek_token_ref().token) {
            return Some(parse_suffix(parser, left.clone()));
        }
        // After BETWEEN, MySQL would test the upper bound.
        if is_at_sounds_like(parser) && !matches!(left, Expr::Between { .. }) {
            return Some(parse_sounds_like(parser, left.clone(), precedence));
        }
        let (op, _) = own_operator(&parser.peek_token_ref().token)?;
        parser.advance_token();
        let right = parser.parse_subexpr(precedence);
        Some(right.map(|right| Expr::BinaryOp { left: Box::new(left.clone()), op, right: Box::new(right) }))
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        if exceeds(&self.operands, MAX_OPERANDS) {
            return Some(Err(ParserError::RecursionLimitExceeded));
        }
        let op = match parser.peek_token_ref().token {
            Token::ExclamationMark => Some(UnaryOperator::Not),
            Token::Minus => Some(UnaryOperator::Minus),
            Token::Plus => Some(UnaryOperator::Plus),
            Token::Tilde => Some(UnaryOperator::BitwiseNot),
            ref token if is_word(token, "BINARY") => None,
            _ => return calls::parse(parser).transpose(),
        };
        parser.advance_token();
        Some(parser.parse_subexpr(UNARY).map(|operand| match op {
            Some(op) => Expr::UnaryOp { op, expr: Box::new(operand) },
            None => calls::convert(operand, Some(DataType::Binary(None)), None),
        }))
    }
}

fn is_suffix(token: &Token) -> bool {
    matches!(token, Token::Arrow | Token::LongArrow) || is_word(token, "COLLATE")
}

fn parse_suffix(parser: &mut Parser, value: Expr) -> Result<Expr, ParserError> {
    let operator = parser.next_token().token;
    if is_word(&operator, "COLLATE") {
        return Ok(Expr::Collate { expr: Box::new(value), collation: parser.parse_object_name(false)? });
    }
    let next = parser.next_token();
    let Token::SingleQuotedString(path) = next.token else { return parser.expected("a JSON path", next) };
    let found = calls::call("json_extract", [value, Expr::value(Value::SingleQuotedString(path))]);
    Ok(if operator == Token::Arrow { found } else { calls::call("json_unquote", [found]) })
}

fn is_at_sounds_like(parser: &Parser) -> bool {
    is_word(&parser.peek_token_ref().token, "SOUNDS") && is_word(&parser.peek_nth_token_ref(1).token, "LIKE")
}

fn parse_sounds_like(parser: &mut Parser, left: Expr, precedence: u8) -> Result<Expr, ParserError> {
    parser.advance_token();
    parser.advance_token();
    let [left, right] = [left, parser.parse_subexpr(precedence)?].map(|text| Box::new(calls::call("soundex", [text])));
    Ok(Expr::Nested(Box::new(Expr::BinaryOp { left, op: BinaryOperator::Eq, right })))
}

/// Whether a word that was just read, and has a meaning elsewhere in a query, is an alias here.
fn is_unreserved(keyword: Keyword, parser: &Parser) -> bool {
    let next = &parser.peek_token_ref().token;
    match keyword {
        Keyword::ARRAY | Keyword::END | Keyword::RETURNING => true,
        Keyword::OFFSET => !matches!(next, Token::Number(..)),
        Keyword::FULL => !is_word(next, "JOIN") && !is_word(next, "OUTER"),
        _ => false,
    }
}

/// With its precedence, on a scale where comparisons have 20, sums 30 and products 40.
fn own_operator(token: &Token) -> Option<(BinaryOperator, u8)> {
    Some(match token {
        Token::StringConcat => (BinaryOperator::Or, MySqlDialect {}.prec_value(Precedence::Or)),
        Token::Overlap => (BinaryOperator::And, MySqlDialect {}.prec_value(Precedence::And)),
        Token::Pipe => (BinaryOperator::BitwiseOr, 24),
        Token::Ampersand => (BinaryOperator::BitwiseAnd, 25),
        Token::ShiftLeft => (BinaryOperator::PGBitwiseShiftLeft, 26),
        Token::ShiftRight => (BinaryOperator::PGBitwiseShiftRight, 26),
        _ if is_word(token, "DIV") => (BinaryOperator::MyIntegerDivide, 40),
        _ if is_word(token, "MOD") => (BinaryOperator::Modulo, 40),
        Token::Caret => (BinaryOperator::BitwiseXor, UNARY - 1),
        _ => return None,
    })
}

fn exceeds(count: &Cell<usize>, limit: usize) -> bool {
    count.replace(count.get() + 1) >= limit
}

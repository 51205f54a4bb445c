//! sqlparser's MySQL dialect for queries, with the server's operator precedence.
//!
//! The stock dialect reads `a DIV b + c` as `a DIV (b + c)`, `a = b XOR c` as `a = (b XOR c)` and `||` as a
//! concatenation, and lacks `MOD` and `!`.

use std::any::TypeId;
use std::cell::Cell;

use datafusion::sql::sqlparser::ast::{BinaryOperator, CastKind, DataType, Expr, UnaryOperator};
use datafusion::sql::sqlparser::dialect::{Dialect, MySqlDialect, Precedence};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::tokens::{is_word, take_words};

/// A chain of operators becomes a tree as deep as it is long, which is walked and dropped recursively.
const MAX_OPERATORS: usize = 4_000;
/// sqlparser backtracks, on some malformed input exponentially.
const MAX_OPERANDS: usize = 500_000;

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
        MySqlDialect {}.is_table_factor_alias(explicit, keyword, parser)
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        match precedence {
            Precedence::Xor => 7,
            Precedence::Is | Precedence::Eq => 20,
            Precedence::Between | Precedence::Like => 21,
            Precedence::Pipe | Precedence::Ampersand | Precedence::Caret => 25,
            other => MySqlDialect {}.prec_value(other),
        }
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        own_operator(&parser.peek_token_ref().token).map(|(_, precedence)| Ok(self.prec_value(precedence)))
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Result<Expr, ParserError>> {
        if exceeds(&self.operators, MAX_OPERATORS) {
            return Some(Err(ParserError::RecursionLimitExceeded));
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
        let operand =
            |parser: &mut Parser| parser.parse_subexpr(self.prec_value(Precedence::MulDivModOp)).map(Box::new);
        if parser.consume_token(&Token::ExclamationMark) {
            Some(operand(parser).map(|expr| Expr::UnaryOp { op: UnaryOperator::Not, expr }))
        } else if take_words(parser, "BINARY") {
            let (kind, data_type) = (CastKind::Cast, DataType::Binary(None));
            Some(operand(parser).map(|expr| Expr::Cast { kind, expr, data_type, array: false, format: None }))
        } else {
            None
        }
    }
}

fn own_operator(token: &Token) -> Option<(BinaryOperator, Precedence)> {
    match token {
        Token::StringConcat => Some((BinaryOperator::Or, Precedence::Or)),
        Token::Arrow => Some((BinaryOperator::Arrow, Precedence::DoubleColon)),
        Token::LongArrow => Some((BinaryOperator::LongArrow, Precedence::DoubleColon)),
        Token::Overlap => Some((BinaryOperator::And, Precedence::And)),
        _ if is_word(token, "DIV") => Some((BinaryOperator::MyIntegerDivide, Precedence::MulDivModOp)),
        _ if is_word(token, "MOD") => Some((BinaryOperator::Modulo, Precedence::MulDivModOp)),
        _ => None,
    }
}

fn exceeds(count: &Cell<usize>, limit: usize) -> bool {
    count.replace(count.get() + 1) >= limit
}

//! Reading back the text that a definition keeps of its partitions.

use super::cursor::Cursor;
use crate::Literal;
use crate::ddl::error::Result;
use crate::ddl::expression::KEPT_TEXT;
use crate::ddl::partition_rows::{DATE_FUNCTIONS, DateFunction};

/// RANGE or LIST, of columns or of a function of one.
pub(in crate::ddl) struct Scheme {
    pub is_range: bool,
    pub columns: Vec<String>,
    pub function: Option<DateFunction>,
}

/// One value for each of a scheme's columns. `None` is `MAXVALUE`.
pub(in crate::ddl) type Bound = Vec<Option<Literal<'static>>>;

/// `None` for any other scheme.
pub(in crate::ddl) fn read_scheme(text: &str) -> Option<Scheme> {
    let mut cursor = Cursor::new(text.as_bytes(), &KEPT_TEXT);
    let is_range = cursor.choose(&[("RANGE", true), ("LIST", false)])?;
    cursor.eat("COLUMNS");
    let (function, columns) = cursor.parenthesized(Cursor::partition_key).ok()?;
    Some(Scheme { is_range, columns, function })
}

/// A range's one bound, or a list's values, each of `width` parts. `None` unless they are all constants.
pub(in crate::ddl) fn read_bounds(text: &str, width: usize) -> Option<Vec<Bound>> {
    let mut cursor = Cursor::new(text.as_bytes(), &KEPT_TEXT);
    let bounds = match cursor.eat_one_of(&["DEFAULT", "VALUES LESS THAN MAXVALUE", "VALUES LESS THAN", "VALUES IN"])? {
        "DEFAULT" => Vec::new(),
        "VALUES LESS THAN MAXVALUE" => vec![vec![None; width]],
        "VALUES LESS THAN" => vec![cursor.bound().ok()?],
        _ if width == 1 => cursor.bound().ok()?.into_iter().map(|value| vec![value]).collect(),
        _ => cursor.parenthesized_list(Cursor::bound).ok()?,
    };
    bounds.iter().all(|bound| bound.len() == width).then_some(bounds)
}

impl Cursor<'_> {
    fn partition_key(&mut self) -> Result<(Option<DateFunction>, Vec<String>)> {
        if !self.peek().is("(") {
            return Ok((None, self.list(Self::name)?));
        }
        let function = self.choose(&DATE_FUNCTIONS).ok_or_else(|| self.expected("a function of a date"))?;
        Ok((Some(function), vec![self.parenthesized(Self::name)?]))
    }

    fn bound(&mut self) -> Result<Bound> {
        self.parenthesized_list(|cursor| match cursor.eat("MAXVALUE") {
            true => Ok(None),
            false => cursor.constant()?.map(Some).ok_or_else(|| cursor.expected("a constant")),
        })
    }

    /// A bound such as `TO_DAYS('2027-01-01') + 1` as the number that the server keeps.
    pub(super) fn computed_bound(&mut self) -> Option<i128> {
        let mut ahead = *self;
        let number = ahead.integer_expression()?;
        ahead.token.is_any(&[",", ")"]).then(|| *self = ahead)?;
        Some(number)
    }

    /// A sum of products of whole numbers.
    pub(super) fn integer_expression(&mut self) -> Option<i128> {
        let (mut sum, mut product) = (0_i128, self.integer_operand()?);
        while let Some(operator) = self.eat_one_of(&["+", "-", "*"]) {
            let operand = self.integer_operand()?;
            (sum, product) = match operator {
                "*" => (sum, product.checked_mul(operand)?),
                _ => (sum.checked_add(product)?, if operator == "+" { operand } else { -operand }),
            };
        }
        sum.checked_add(product)
    }

    fn integer_operand(&mut self) -> Option<i128> {
        match self.choose(&DATE_FUNCTIONS) {
            Some(function) => function.of_literal(&self.parenthesized(Self::constant).ok()??, self.context.zone()),
            None => self.number::<u64>().ok().map(i128::from),
        }
    }
}

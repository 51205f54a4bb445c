//! The grammar of expressions. It fails on whatever cannot be evaluated, aggregates and stored functions included.

use std::cmp::Ordering::{Equal, Greater, Less};

use super::functions::Function;
use super::{Expression, INSERTED_ROW, Select, Source};
use crate::Literal;
use crate::dump::cursor::Cursor;
use crate::dump::insert::table_name;
use crate::dump::session::variable_name;

/// Bounds the recursion here and in evaluating.
const MAX_DEPTH: usize = 64;
const CLAUSES: [&str; 7] = ["WHERE", "ORDER", "LIMIT", "ON", "AS", "RETURNING", "SET"];
/// Each before any that it starts with.
const COMPARISONS: [(&[u8], Function); 7] = [
    (b"<>", Function::Compare(&[Less, Greater])),
    (b"!=", Function::Compare(&[Less, Greater])),
    (b"<=", Function::Compare(&[Less, Equal])),
    (b">=", Function::Compare(&[Greater, Equal])),
    (b"<", Function::Compare(&[Less])),
    (b">", Function::Compare(&[Greater])),
    (b"=", Function::Compare(&[Equal])),
];

impl Expression {
    /// Reads up to the comma, the parenthesis or the clause that ends it. `None` if there is nothing before that.
    pub(in crate::dump) fn read(cursor: &mut Cursor<'_>, database: &str) -> Option<Self> {
        let ends = |cursor: &mut Cursor<'_>| {
            matches!(cursor.peek(), None | Some(b',' | b')')) || { *cursor }.any_keyword(&CLAUSES)
        };
        (!ends(cursor)).then_some(())?;
        let mut parser = Parser { cursor: *cursor, database };
        let parsed = if parser.cursor.keyword("DEFAULT") { Some(Self::Default) } else { parser.or(0) };
        if let Some(expression) = parsed.filter(|_| ends(&mut parser.cursor)) {
            *cursor = parser.cursor;
            return Some(expression);
        }
        let (start, mut depth) = (cursor.rest, 0usize);
        while let Some(next) = cursor.peek().filter(|_| depth > 0 || !ends(cursor)) {
            depth = depth + usize::from(next == b'(') - usize::from(next == b')');
            cursor.skip_token();
        }
        Some(Self::Other(start[..start.len() - cursor.rest.len()].to_vec()))
    }
}

impl Select {
    pub(in crate::dump) fn read(cursor: &mut Cursor<'_>, database: &str) -> Option<Self> {
        let mut parser = Parser { cursor: *cursor, database };
        let select = parser.select(0);
        *cursor = parser.cursor;
        select
    }
}

impl Source {
    pub(in crate::dump) fn read(cursor: &mut Cursor<'_>, database: &str) -> Option<Self> {
        let table = table_name(cursor, database)?;
        let has_alias = cursor.keyword("AS") || !{ *cursor }.any_keyword(&CLAUSES) && { *cursor }.name().is_some();
        Some(Self { alias: if has_alias { cursor.name()? } else { table.table.clone() }, table })
    }
}

struct Parser<'a, 'd> {
    cursor: Cursor<'a>,
    database: &'d str,
}

impl Parser<'_, '_> {
    fn or(&mut self, depth: usize) -> Option<Expression> {
        self.joined("OR", Function::Or, |parser| parser.joined("AND", Function::And, |parser| parser.not(depth)))
    }

    fn joined(
        &mut self,
        keyword: &str,
        function: Function,
        operand: impl Fn(&mut Self) -> Option<Expression>,
    ) -> Option<Expression> {
        let mut operands = vec![operand(self)?];
        while self.cursor.keyword(keyword) {
            operands.push(operand(self)?);
        }
        if operands.len() == 1 { operands.pop() } else { Some(Expression::Call(function, operands)) }
    }

    fn not(&mut self, depth: usize) -> Option<Expression> {
        let is_negated = self.cursor.keyword("NOT");
        Some(negated_if(is_negated, self.predicate(depth)?))
    }

    fn predicate(&mut self, depth: usize) -> Option<Expression> {
        let mut operands = vec![self.sum(depth)?];
        self.cursor.peek();
        if let Some((symbol, function)) = COMPARISONS.iter().find(|(symbol, _)| self.cursor.rest.starts_with(symbol)) {
            self.cursor.rest = &self.cursor.rest[symbol.len()..];
            operands.push(self.sum(depth)?);
            return Some(Expression::Call(*function, operands));
        }
        let (is_test, is_negated) = (self.cursor.keyword("IS"), self.cursor.keyword("NOT"));
        let function = if is_test {
            self.cursor.keyword("NULL").then_some(Function::IsNull)?
        } else if self.cursor.keyword("IN") {
            self.cursor.symbol(b'(').then_some(())?;
            operands.extend(self.arguments(depth)?);
            Function::In
        } else if self.cursor.keyword("BETWEEN") {
            operands.push(self.sum(depth)?);
            self.cursor.keyword("AND").then_some(())?;
            operands.push(self.sum(depth)?);
            Function::Between
        } else {
            return operands.pop().filter(|_| !is_negated);
        };
        Some(negated_if(is_negated, Expression::Call(function, operands)))
    }

    fn sum(&mut self, mut depth: usize) -> Option<Expression> {
        let mut sum = self.product(depth)?;
        while let Some(sign @ (b'+' | b'-')) = self.cursor.peek() {
            self.cursor.symbol(sign);
            depth += 1;
            let function = if sign == b'+' { Function::Add } else { Function::Subtract };
            sum = Expression::Call(function, vec![sum, self.product(depth)?]);
        }
        Some(sum)
    }

    fn product(&mut self, mut depth: usize) -> Option<Expression> {
        let mut product = self.operand(depth)?;
        while self.cursor.symbol(b'*') {
            depth += 1;
            product = Expression::Call(Function::Multiply, vec![product, self.operand(depth)?]);
        }
        Some(product)
    }

    fn operand(&mut self, depth: usize) -> Option<Expression> {
        let (first, depth) = (self.cursor.peek().filter(|_| depth < MAX_DEPTH)?, depth + 1);
        if first == b'@' {
            return variable_name(&mut self.cursor).map(Expression::Variable);
        } else if first == b'-' && !matches!(self.cursor.rest.get(1), Some(b'0'..=b'9' | b'.')) {
            self.cursor.symbol(b'-');
            let zero = Expression::Constant(Literal::Number("0".into()));
            return Some(Expression::Call(Function::Subtract, vec![zero, self.operand(depth)?]));
        } else if self.cursor.symbol(b'(') {
            let is_query = { self.cursor }.keyword("SELECT");
            let inner = if is_query { Expression::Subquery(self.select(depth)?.into()) } else { self.or(depth)? };
            return self.cursor.symbol(b')').then_some(inner);
        }
        self.constant().or_else(|| self.named(depth))
    }

    fn constant(&mut self) -> Option<Expression> {
        let mut ahead = self.cursor;
        let keyword = ["DATE", "TIMESTAMP"].into_iter().find(|keyword| ahead.keyword(keyword));
        (keyword.is_none() || ahead.peek() == Some(b'\'')).then_some(())?;
        let constant = Expression::Constant(ahead.literal(&mut Vec::new())?.into_owned());
        self.cursor = ahead;
        Some(match keyword {
            Some(keyword) => Expression::Call(Function::Dated(keyword), vec![constant]),
            None => constant,
        })
    }

    /// A column or a call.
    fn named(&mut self, depth: usize) -> Option<Expression> {
        let name = self.cursor.name()?;
        if self.cursor.symbol(b'.') {
            return Some(Expression::Column { table: Some(name), name: self.cursor.name()? });
        } else if !self.cursor.symbol(b'(') {
            return Some(Expression::Column { table: None, name });
        }
        let call = match name.to_lowercase().as_str() {
            "last_insert_id" => Expression::Variable("last_insert_id".into()),
            "values" => Expression::Column { table: Some(INSERTED_ROW.into()), name: self.cursor.name()? },
            "exists" => Expression::Exists(self.select(depth)?.into()),
            "cast" => {
                let operand = self.or(depth)?;
                (self.cursor.keyword("AS") && self.cursor.keyword("JSON")).then_some(())?;
                Expression::Call(Function::ToJson, vec![operand])
            }
            name => return Some(Expression::Call(Function::named(name)?, self.arguments(depth)?)),
        };
        self.cursor.symbol(b')').then_some(call)
    }

    /// What follows an opening parenthesis, with the closing one.
    fn arguments(&mut self, depth: usize) -> Option<Vec<Expression>> {
        let mut arguments = Vec::new();
        while !self.cursor.symbol(b')') {
            (arguments.is_empty() || self.cursor.symbol(b',')).then_some(())?;
            arguments.push(self.or(depth + 1)?);
        }
        Some(arguments)
    }

    fn select(&mut self, depth: usize) -> Option<Select> {
        self.cursor.keyword("SELECT").then_some(())?;
        let mut select = Select { outputs: Vec::new(), from: None, condition: None, limit: None };
        let is_star = self.cursor.symbol(b'*');
        while !is_star && (select.outputs.is_empty() || self.cursor.symbol(b',')) {
            select.outputs.push(self.or(depth)?);
            (!self.cursor.keyword("AS") || self.cursor.skip_token()).then_some(())?;
        }
        if self.cursor.keyword("FROM") && !self.cursor.keyword("DUAL") {
            select.from = Some(Source::read(&mut self.cursor, self.database)?);
        }
        if self.cursor.keyword("WHERE") {
            select.condition = Some(self.or(depth)?);
        }
        if self.cursor.keyword("LIMIT") {
            select.limit = Some(self.cursor.name()?.parse().ok()?);
        }
        Some(select)
    }
}

fn negated_if(is_negated: bool, operand: Expression) -> Expression {
    if is_negated { Expression::Call(Function::Not, vec![operand]) } else { operand }
}

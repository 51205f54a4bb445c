//! The expressions that are by nature values: constants, operators, casts and `CASE`.

use itertools::Itertools;
use rowback_formats::{Charset, Flavor};

use super::{Block, Clause};
use crate::Result;
use crate::sql::expr::arithmetic::{self, Arithmetic};
use crate::sql::expr::compare::case_matches;
use crate::sql::expr::kernel::Operand;
use crate::sql::expr::temporal::Unit;
use crate::sql::expr::{BINARY, Coercibility, Form, Locale, Typed, cast, choice, collation, literal, temporal};
use crate::sql::refusal::unsupported;
use crate::sql::syntax::ast::{self, BinaryOperator, UnaryOperator};
use crate::sql::syntax::{excerpt, name_parts, sole_expression};

impl Block<'_> {
    pub(super) fn operand(&mut self, expr: &ast::Expr) -> Result<Typed> {
        use ast::Expr as Syntax;
        let locale = self.locale();
        match expr {
            Syntax::Identifier(name) => self.name(std::slice::from_ref(name)),
            Syntax::CompoundIdentifier(names) => self.name(names),
            Syntax::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(_), .. }) => self.placeholder(expr),
            Syntax::Value(constant) => constant_value(&constant.value, locale),
            Syntax::Prefixed { prefix, value } => {
                self.introduced(&prefix.value, value).ok_or_else(|| unsupported(excerpt(expr)))
            }
            Syntax::TypedString(ast::TypedString { data_type, value, .. }) => match (data_type, &value.value) {
                (ast::DataType::Date, ast::Value::SingleQuotedString(text)) => {
                    temporal::date_literal(text, false, locale)
                }
                (ast::DataType::Time(None, _), ast::Value::SingleQuotedString(text)) => temporal::time_literal(text),
                (ast::DataType::Timestamp(None, _), ast::Value::SingleQuotedString(text)) => {
                    temporal::date_literal(text, true, locale)
                }
                _ => Err(unsupported(excerpt(expr))),
            },
            Syntax::UnaryOp { op: UnaryOperator::Minus, expr } => arithmetic::negate(self.local_value(expr)?),
            Syntax::UnaryOp { op: UnaryOperator::BitwiseNot, expr } => self.scalar("~", &[expr]),
            Syntax::BinaryOp { op: BinaryOperator::Assignment, .. } => {
                Err(unsupported("assigning to a variable with := outside SET"))
            }
            Syntax::BinaryOp { left, op, right } => match (arithmetic_of(op), left.as_ref(), right.as_ref()) {
                (Some(Arithmetic::Add), date, Syntax::Interval(interval)) => self.add_interval(date, interval, false),
                (Some(Arithmetic::Subtract), date, Syntax::Interval(interval)) => {
                    self.add_interval(date, interval, true)
                }
                (Some(operation), ..) => self.arithmetic(operation, [left, right]),
                (None, ..) => self.scalar(&op.to_string(), &[left, right]),
            },
            Syntax::MemberOf(test) => self.scalar("json_member_of", &[&test.value, &test.array]),
            Syntax::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Syntax::Convert { expr, data_type, charset, .. } => {
                let charset = charset.as_ref().map(|name| name_parts(name).join("."));
                cast::cast(self.value(expr)?, data_type.as_ref(), charset.as_deref(), locale)
            }
            Syntax::Collate { expr, collation } => {
                collation::collate(self.value(expr)?, &name_parts(collation).join("."), locale)
            }
            Syntax::Substring { expr, substring_from: Some(position), substring_for: length, .. } => {
                self.scalar("substring", &Vec::from_iter([expr, position].into_iter().chain(length).map(|it| &**it)))
            }
            Syntax::Position { expr, r#in } => self.scalar("locate", &[expr, r#in]),
            Syntax::Extract { field, expr, .. } => {
                temporal::extract(Unit::named(&field.to_string())?, self.value(expr)?, locale)
            }
            Syntax::Function(call) => self
                .call(call)
                .map_err(|error| self.binder.stored_function(&call.name, self.scope.outside.view).unwrap_or(error)),
            Syntax::Subquery(query) => {
                match (self.clause == Clause::Constant).then(|| sole_expression(query)).flatten() {
                    Some(constant) => self.value(constant),
                    None => self.scalar_subquery(query),
                }
            }
            _ => Err(unsupported(excerpt(expr))),
        }
    }

    fn arithmetic(&mut self, operation: Arithmetic, written: [&ast::Expr; 2]) -> Result<Typed> {
        let mut operands = [self.local_value(written[0])?, self.local_value(written[1])?];
        if !operands.iter().any(Typed::is_temporal) {
            self.type_marks(&written, &mut operands)?;
        }
        let [left, right] = operands;
        operation.apply(left, right)
    }

    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Typed> {
        let tested = branches.iter().map(|branch| &branch.condition);
        let conditions = match operand {
            Some(operand) => {
                let mut values = self.alike(&[operand].into_iter().chain(tested).collect_vec())?;
                let operand = values.remove(0);
                values.into_iter().map(|value| case_matches(operand.clone(), value, self.locale())).try_collect()?
            }
            None => tested.map(|condition| self.condition(condition)).try_collect()?,
        };
        let mut results = self.alike(&branches.iter().map(|branch| &branch.result).chain(otherwise).collect_vec())?;
        results.extend(otherwise.is_none().then(literal::null));
        choice::case(conditions, results, self.locale())
    }

    /// `_utf8mb4'text'` or `_latin1 0xe9`: bytes, and the character set that they are in.
    fn introduced(&self, introducer: &str, value: &ast::Expr) -> Option<Typed> {
        let ast::Expr::Value(constant) = value else { return None };
        let (bytes, source) = (constant_value(&constant.value, self.locale()).ok()?.constant()?, &self.binder.source);
        let charset = Charset::named(&introducer.strip_prefix('_')?.to_lowercase())?;
        if charset == Charset::Binary {
            return literal::stored(&bytes, BINARY).ok().map(|bytes| bytes.with_coercibility(Coercibility::Literal));
        }
        let text = charset.decode(bytes.bytes()).ok().filter(|_| charset.is_stored_as_utf8())?;
        Some(literal::text(&text, &charset.default_collation(source.flavor(), source.server_version())))
    }
}

fn arithmetic_of(operator: &BinaryOperator) -> Option<Arithmetic> {
    Some(match operator {
        BinaryOperator::Plus => Arithmetic::Add,
        BinaryOperator::Minus => Arithmetic::Subtract,
        BinaryOperator::Multiply => Arithmetic::Multiply,
        BinaryOperator::Divide => Arithmetic::Divide,
        BinaryOperator::MyIntegerDivide => Arithmetic::IntegerDivide,
        BinaryOperator::Modulo => Arithmetic::Remainder,
        _ => return None,
    })
}

fn constant_value(constant: &ast::Value, locale: &Locale) -> Result<Typed> {
    match constant {
        ast::Value::Null => Ok(literal::null()),
        ast::Value::Boolean(truth) => Ok(Typed { form: Form::Truth, ..literal::integer((*truth).into()) }),
        ast::Value::NationalStringLiteral(text) if text.chars().all(|it| it <= '\u{ffff}') => {
            Ok(literal::text(text, &Charset::Utf8mb3.default_collation(Flavor::MySql, None)))
        }
        ast::Value::Number(digits, false) => literal::number(digits),
        ast::Value::SingleQuotedString(text) => Ok(literal::text(text, &locale.collation)),
        ast::Value::HexStringLiteral(digits) => literal::digits(digits, 4),
        ast::Value::SingleQuotedByteStringLiteral(digits) => literal::digits(digits, 1),
        _ => Err(unsupported(excerpt(constant))),
    }
}

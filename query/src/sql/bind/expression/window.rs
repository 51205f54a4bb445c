//! Calls of window functions, with their named windows and frames.

use datafusion::functions_window::{cume_dist, ntile, rank, row_number};
use datafusion::logical_expr::{Expr, lit};
use rowback_formats::{ColumnType, Value, same_name};

use super::{Block, Clause};
use crate::sql::bind::plan::register;
use crate::sql::expr::window::{Edge, Window, Work};
use crate::sql::expr::{DOUBLE, Form, Typed, UNSIGNED, choice, decimal, keys, literal, logic, string};
use crate::sql::refusal::{invalid, refuse_any, unsupported};
use crate::sql::syntax::ast::{self, NamedWindowExpr, WindowFrameBound, WindowFrameUnits, WindowType};
use crate::sql::syntax::{arguments_of, excerpt};
use crate::{Code, Result};

/// A window's clauses, with those that it takes from a named one.
#[derive(Default)]
struct Clauses<'a> {
    partition: &'a [ast::Expr],
    order: &'a [ast::OrderByExpr],
    frame: Option<&'a ast::WindowFrame>,
}

impl Block<'_> {
    pub(super) fn window_call(&mut self, name: &str, call: &ast::Function, over: &WindowType) -> Result<Typed> {
        if !matches!(self.clause, Clause::Select | Clause::OrderBy) {
            return Err(Code::MisplacedWindow.error(format!("a window function cannot be used in {}", self.clause)));
        }
        refuse_any(&[(call.null_treatment == Some(ast::NullTreatment::IgnoreNulls), "IGNORE NULLS")])?;
        let clause = std::mem::replace(&mut self.clause, Clause::Window);
        let window = self.window(&clauses(over, self.named_windows)?)?;
        let value = match self.aggregate_over(name, call, &window)? {
            Some(value) => value,
            None => self.ranking_or_row(name, &arguments_of(call)?, &window)?,
        };
        self.clause = clause;
        // The result passes through a temporary table.
        let value = decimal::shown(value)?.passed_on().dated_as(Form::Selected);
        string::without_labels(Typed { claim: None, ..value }, self.locale())
    }

    /// The column for a call.
    pub(super) fn over(&mut self, call: Expr) -> Expr {
        register(self.binder, &mut self.parts.windows, "window", call)
    }

    fn ranking_or_row(&mut self, name: &str, arguments: &[&ast::Expr], window: &Window) -> Result<Typed> {
        let (function, arguments, result) = match (name, arguments) {
            ("row_number", []) => (row_number::row_number_udwf(), Vec::new(), UNSIGNED),
            ("rank", []) => (rank::rank_udwf(), Vec::new(), UNSIGNED),
            ("dense_rank", []) => (rank::dense_rank_udwf(), Vec::new(), UNSIGNED),
            ("percent_rank", []) => (rank::percent_rank_udwf(), Vec::new(), DOUBLE),
            ("cume_dist", []) => (cume_dist::cume_dist_udwf(), Vec::new(), DOUBLE),
            ("ntile", [count]) => (ntile::ntile_udwf(), vec![lit(self.count(count, 1)?)], UNSIGNED),
            ("first_value", [value]) => return self.of_row(value, Work::Row(0), window),
            ("last_value", [value]) => return self.of_row(value, Work::LastRow, window),
            ("nth_value", [value, place]) => {
                let work = Work::Row(self.count(place, 1)? as usize - 1);
                return self.of_row(value, work, window);
            }
            ("lag", [value, rest @ ..]) if rest.len() <= 2 => return self.shifted(value, -1, rest, window),
            ("lead", [value, rest @ ..]) if rest.len() <= 2 => return self.shifted(value, 1, rest, window),
            _ => return Err(unsupported(format!("the window function {} with these arguments", name.to_uppercase()))),
        };
        Ok(Typed::new(self.over(window.call(function, arguments)), result))
    }

    fn of_row(&mut self, value: &ast::Expr, work: Work, window: &Window) -> Result<Typed> {
        let value = decimal::shown(self.value(value)?)?;
        Ok(value.with_expr(self.over(window.framed(work, value.expr.clone()))))
    }

    /// `rest` is the distance and the default, as far as they are given.
    fn shifted(&mut self, value: &ast::Expr, sign: i64, rest: &[&ast::Expr], window: &Window) -> Result<Typed> {
        let distance = sign * rest.first().map_or(Ok(1), |distance| self.count(distance, 0))?;
        let window = Window { edges: [Edge::Rows(distance); 2], bounds: Vec::new(), ..window.clone() };
        let found = decimal::signed(self.of_row(value, Work::Row(0), &window)?);
        let Some(default) = rest.get(1) else { return Ok(found) };
        let is_found = logic::not(logic::is_null(self.over(window.framed(Work::Row(0), literal::integer(1).expr))));
        let chosen = choice::case(vec![is_found], vec![found, self.value(default)?], self.locale())?;
        Ok(Typed { printed: None, ..chosen })
    }

    /// A constant whole number.
    fn count(&mut self, written: &ast::Expr, least: i64) -> Result<i64> {
        let value = self.marked_count(written)?.map_or_else(|| self.value(written), Ok)?;
        match (&value.data_type, value.constant()) {
            (ColumnType::Integer { .. }, Some(Value::Int(count))) if count >= least => Ok(count),
            _ => Err(Code::WrongArguments.error(format!("{} is not a whole number from {least} up", excerpt(written)))),
        }
    }

    fn window(&mut self, clauses: &Clauses) -> Result<Window> {
        let (mut window, clause) = (Window::default(), std::mem::replace(&mut self.clause, Clause::WindowKey));
        for key in clauses.partition {
            window.partition.push(keys::sorting_key(self.window_key(key)?)?);
        }
        for key in clauses.order {
            refuse_any(&[(key.options.nulls_first.is_some(), "NULLS FIRST or LAST")])?;
            let is_ascending = key.options.asc.unwrap_or(true);
            window.order.push(keys::sorting_key(self.window_key(&key.expr)?)?.sort(is_ascending, is_ascending));
        }
        if let Some(frame) = clauses.frame {
            let (start, end) = (&frame.start_bound, frame.end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow));
            if [rank_of(start), 1].into_iter().max() > [rank_of(end), 3].into_iter().min() {
                return Err(invalid("a frame cannot end before it starts"));
            }
            window.edges = [
                self.edge(start, frame.units, clauses, &mut window)?,
                self.edge(end, frame.units, clauses, &mut window)?,
            ];
        }
        self.clause = clause;
        Ok(window)
    }

    fn window_key(&mut self, key: &ast::Expr) -> Result<Typed> {
        match key {
            ast::Expr::Value(constant) if matches!(constant.value, ast::Value::Number(..)) => {
                Err(invalid("a window cannot name a column by its position"))
            }
            _ => self.value(key),
        }
    }

    fn edge(
        &mut self,
        bound: &WindowFrameBound,
        units: WindowFrameUnits,
        clauses: &Clauses,
        window: &mut Window,
    ) -> Result<Edge> {
        use WindowFrameBound::{CurrentRow, Following, Preceding};
        let (offset, is_before) = match (bound, units) {
            (_, WindowFrameUnits::Groups) => return Err(unsupported("a frame of GROUPS")),
            (Preceding(None) | Following(None), _) => return Ok(Edge::Unbounded),
            (CurrentRow, WindowFrameUnits::Rows) => return Ok(Edge::Rows(0)),
            (CurrentRow, _) => return Ok(Edge::Peers),
            (Preceding(Some(offset)), _) => (offset, true),
            (Following(Some(offset)), _) => (offset, false),
        };
        if units == WindowFrameUnits::Rows {
            return Ok(Edge::Rows(self.count(offset, 0)? * if is_before { -1 } else { 1 }));
        }
        let [key] = clauses.order else { return Err(invalid("a RANGE with a distance needs one key in ORDER BY")) };
        let pair = self.key_and_bound(&key.expr, offset, is_before == key.options.asc.unwrap_or(true))?;
        for value in choice::unify_columns(pair.into(), self.locale())? {
            window.bounds.push(keys::sorting_key(value)?);
        }
        Ok(Edge::Value)
    }

    /// A row's key, and that key at a distance.
    fn key_and_bound(&mut self, written: &ast::Expr, offset: &ast::Expr, is_less: bool) -> Result<[Typed; 2]> {
        let key = decimal::shown(self.value(written)?)?;
        let fits = match offset {
            ast::Expr::Interval(interval) => key.is_temporal() && !interval.value.to_string().contains('-'),
            ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(..), .. }) => key.is_number(),
            _ => false,
        };
        if !fits {
            return Err(invalid("a RANGE takes a number with a numeric key, and an INTERVAL with a date or a time"));
        }
        let op = if is_less { ast::BinaryOperator::Minus } else { ast::BinaryOperator::Plus };
        Ok([key, self.value(&ast::Expr::BinaryOp { left: written.clone().into(), op, right: offset.clone().into() })?])
    }
}

fn rank_of(bound: &WindowFrameBound) -> u8 {
    match bound {
        WindowFrameBound::Preceding(None) => 0,
        WindowFrameBound::Preceding(Some(_)) => 1,
        WindowFrameBound::CurrentRow => 2,
        WindowFrameBound::Following(Some(_)) => 3,
        WindowFrameBound::Following(None) => 4,
    }
}

fn clauses<'a>(over: &'a WindowType, named: &'a [ast::NamedWindowDefinition]) -> Result<Clauses<'a>> {
    let (mut specification, mut name) = match over {
        WindowType::WindowSpec(own) => (Some(own), None),
        WindowType::NamedWindow(name) => (None, Some(name)),
    };
    let mut clauses = Clauses::default();
    for step in 0..=named.len() {
        if let Some(name) = name {
            specification = named.iter().find(|it| same_name(&it.0.value, &name.value)).and_then(|it| match &it.1 {
                NamedWindowExpr::WindowSpec(specification) => Some(specification),
                NamedWindowExpr::NamedWindow(_) => None,
            });
        }
        let own = specification.ok_or_else(|| invalid(format!("no window is defined for {}", excerpt(over))))?;
        let is_overridden = !own.order_by.is_empty() && !clauses.order.is_empty();
        if step > 0 && (own.window_frame.is_some() || !clauses.partition.is_empty() || is_overridden) {
            return Err(invalid("a window can only add an order or a frame to another, which must have no frame"));
        }
        clauses = Clauses {
            partition: &own.partition_by,
            order: if own.order_by.is_empty() { clauses.order } else { &own.order_by },
            frame: clauses.frame.or(own.window_frame.as_ref()),
        };
        name = own.window_name.as_ref();
        if name.is_none() {
            return Ok(clauses);
        }
    }
    Err(invalid("windows are defined by each other"))
}

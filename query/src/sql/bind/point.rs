//! From time-travel clauses to stamps, and the constants that they and settings are given.

use rowback_engine::{PointSpec, Stamp};

use super::Binder;
use super::expression::{Block, Clause};
use super::scope::{Outside, Scope};
use crate::sql::expr::Typed;
use crate::sql::refusal::invalid;
use crate::sql::syntax::{PointClause, PointKind, ast};
use crate::{Error, Result, point};

impl Binder {
    /// The point of a table that has no clause.
    pub(super) fn session_stamp(&self) -> Result<Stamp> {
        self.choose(&self.settings.as_of)
    }

    /// Resolves a point that the result will name.
    pub(super) fn choose(&self, point: &PointSpec) -> Result<Stamp> {
        let stamp = self.resolve(point)?;
        self.stamps.borrow_mut().push(stamp);
        Ok(stamp)
    }

    /// `latest` is one commit for the whole statement.
    pub(super) fn resolve(&self, point: &PointSpec) -> Result<Stamp> {
        if !matches!(point, PointSpec::Latest) {
            return Ok(self.source.resolve(point)?);
        }
        let stamp = self.latest.get().map_or_else(|| self.source.resolve(point), |stamp| Ok(*stamp))?;
        Ok(*self.latest.get_or_init(|| stamp))
    }

    pub(super) fn point_of(&self, clause: &PointClause) -> Result<PointSpec> {
        if self.settings.parameters.is_none() && self.optional_constant_text(&clause.value)?.is_none() {
            return Ok(self.settings.as_of.clone());
        }
        let text = self.constant_text(&clause.value)?;
        let point = point::parse(&text, &self.settings.locale.zone, self.now_micros)?;
        let expected = match (clause.kind, &point) {
            (None, _)
            | (Some(PointKind::Timestamp), PointSpec::Time(_))
            | (Some(PointKind::Gtid), PointSpec::Gtids(_))
            | (Some(PointKind::Position), PointSpec::Position(_) | PointSpec::Statement(_)) => {
                return Ok(if clause.before { PointSpec::Before(Box::new(point)) } else { point });
            }
            (Some(PointKind::Timestamp), _) => "a time",
            (Some(PointKind::Gtid), _) => "a GTID or a GTID set",
            (Some(PointKind::Position), _) => "a binlog position",
        };
        Err(Error::Usage(format!("'{text}' is not {expected}")))
    }

    /// Both ends of an interval.
    pub(super) fn interval(&self, since: &PointSpec, until: &PointSpec) -> Result<(Stamp, Stamp)> {
        match (self.choose(since)?, self.choose(until)?) {
            (since, until) if since <= until => Ok((since, until)),
            _ => Err(Error::Usage("the interval ends before it starts".into())),
        }
    }

    /// An expression that reads no table.
    pub(super) fn constant(&self, expr: &ast::Expr) -> Result<Typed> {
        Block::new(self, &Scope { columns: &[], outside: Outside::default() }, Clause::Constant).value(expr)
    }

    /// The same, as text.
    pub(super) fn constant_text(&self, expr: &ast::Expr) -> Result<String> {
        self.optional_constant_text(expr)?
            .ok_or_else(|| invalid(format!("{expr} is NULL or binary, where text is needed")))
    }

    /// The same, or `None` where it is not text.
    pub(super) fn optional_constant_text(&self, expr: &ast::Expr) -> Result<Option<String>> {
        self.settings.text_of(self.constant(expr)?)
    }
}

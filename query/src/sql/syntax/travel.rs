//! Time-travel clauses. sqlparser reads few of their forms, so they are lifted out of the tokens before it runs.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, ObjectName, TableFactor, Visit, Visitor};
use datafusion::sql::sqlparser::dialect::{Dialect, Precedence};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::Command;
use super::dialect::QueryDialect;
use super::tokens::take_words;
use crate::Result;
use crate::sql::refusal::invalid;

#[derive(Debug)]
pub(crate) enum Travel {
    AsOf(PointClause),
    All,
    Range { since: PointClause, until: PointClause, includes_end: bool },
}

/// `[BEFORE] [TIMESTAMP | GTID | POSITION] expression`
#[derive(Debug)]
pub(crate) struct PointClause {
    pub before: bool,
    pub kind: Option<PointKind>,
    pub value: Box<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PointKind {
    Timestamp,
    Gtid,
    Position,
}

/// By the place of the name that each one follows.
#[derive(Debug, Default)]
pub(crate) struct TravelClauses(HashMap<Location, Travel>);

impl TravelClauses {
    /// Returns the other tokens, and the clauses.
    pub(super) fn extract(tokens: Vec<TokenWithSpan>) -> Result<(Vec<TokenWithSpan>, Self)> {
        let mut kept: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
        let mut clauses = HashMap::new();
        let dialect = QueryDialect::default();
        let mut parser = Parser::new(&dialect).with_tokens_with_locations(tokens);
        while parser.peek_token_ref().token != Token::EOF {
            let place = kept.last().map_or(Location::empty(), |name| name.span.start);
            match parse_travel(&mut parser)? {
                Some(clause) if !clauses.contains_key(&place) => drop(clauses.insert(place, clause)),
                Some(_) => return Err(invalid(MISPLACED)),
                None => kept.push(parser.next_token()),
            }
        }
        Ok((kept, Self(clauses)))
    }

    /// Files each clause under its table's name, and fails if one has no table: none may go unheeded.
    pub(super) fn check_placement(&mut self, command: &Command) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let mut placement = Placement { loose: std::mem::take(&mut self.0), placed: &mut self.0 };
        match command {
            Command::Query(query) | Command::Explain(query) => drop(query.visit(&mut placement)),
            Command::Show(show, _) => show.table().into_iter().for_each(|name| placement.place(name, None)),
            Command::Use(_) | Command::Set(_) | Command::Control(_) => {}
        }
        if placement.loose.is_empty() { Ok(()) } else { Err(invalid(MISPLACED)) }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn of(&self, table: &ObjectName) -> Option<&Travel> {
        self.0.get(&place_of(table)?)
    }
}

const MISPLACED: &str = "a time-travel clause goes after a table's name or its alias, once for each table";

struct Placement<'a> {
    loose: HashMap<Location, Travel>,
    placed: &'a mut HashMap<Location, Travel>,
}

impl Placement<'_> {
    fn place(&mut self, name: &ObjectName, alias: Option<Location>) {
        let Some(place) = place_of(name) else { return };
        let clause = self.loose.remove(&place).or_else(|| self.loose.remove(&alias?));
        self.placed.extend(clause.map(|clause| (place, clause)));
    }
}

impl Visitor for Placement<'_> {
    type Break = ();

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, alias, args: None, .. } = factor {
            self.place(name, alias.as_ref().map(|alias| alias.name.span.start));
        }
        ControlFlow::Continue(())
    }
}

fn place_of(name: &ObjectName) -> Option<Location> {
    Some(name.0.last()?.as_ident()?.span.start)
}

fn parse_travel(parser: &mut Parser) -> Result<Option<Travel>, ParserError> {
    let is_standard = take_words(parser, "FOR SYSTEM_TIME");
    let range = |parser: &mut Parser, separator, includes_end| {
        let since = parse_point(parser)?;
        parser.expect_keyword_is(separator)?;
        Ok(Some(Travel::Range { since, until: parse_point(parser)?, includes_end }))
    };
    if take_words(parser, "AS OF") {
        Ok(Some(Travel::AsOf(parse_point(parser)?)))
    } else if !is_standard {
        Ok(None)
    } else if take_words(parser, "ALL") {
        Ok(Some(Travel::All))
    } else if take_words(parser, "BETWEEN") {
        range(parser, Keyword::AND, true)
    } else if take_words(parser, "FROM") {
        range(parser, Keyword::TO, false)
    } else {
        parser.expected_ref("AS OF, ALL, BETWEEN or FROM", parser.peek_token_ref())
    }
}

fn parse_point(parser: &mut Parser) -> Result<PointClause, ParserError> {
    let before = take_words(parser, "BEFORE");
    let kinds = [("TIMESTAMP", PointKind::Timestamp), ("GTID", PointKind::Gtid), ("POSITION", PointKind::Position)];
    let kind = kinds.into_iter().find(|(word, _)| take_words(parser, word)).map(|(_, kind)| kind);
    let value = parser.parse_subexpr(QueryDialect::default().prec_value(Precedence::Between))?;
    Ok(PointClause { before, kind, value: Box::new(value) })
}

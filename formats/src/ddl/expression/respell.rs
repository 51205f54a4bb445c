//! Spelling everyday expressions as the server prints them, so that one definition reads the same whether it came from
//! a typed statement or from a dump.

use super::{Piece, pieces};
use crate::ddl::lexer::Kind;
use crate::ddl::{Context, quote_identifier};
use crate::{Column, schema::same_name};

/// Bounds both the recursion and the copying.
const MAX_PIECES: usize = 256;

/// Each as written, as printed, and how tightly it binds.
const OPERATORS: [(&str, &str, Level); 17] = [
    ("OR", "or", Level::Or),
    ("AND", "and", Level::And),
    ("=", "=", Level::Comparison),
    ("<=>", "<=>", Level::Comparison),
    ("<>", "<>", Level::Comparison),
    ("!=", "<>", Level::Comparison),
    ("<", "<", Level::Comparison),
    ("<=", "<=", Level::Comparison),
    (">", ">", Level::Comparison),
    (">=", ">=", Level::Comparison),
    ("+", "+", Level::Sum),
    ("-", "-", Level::Sum),
    ("*", "*", Level::Product),
    ("/", "/", Level::Product),
    ("DIV", "DIV", Level::Product),
    ("%", "%", Level::Product),
    ("MOD", "%", Level::Product),
];
/// Each as written, as MySQL prints it, and as MariaDB does.
const FUNCTION_NAMES: [(&str, &str, &str); 7] = [
    ("upper", "upper", "ucase"),
    ("ucase", "upper", "ucase"),
    ("lower", "lower", "lcase"),
    ("lcase", "lower", "lcase"),
    ("length", "length", "octet_length"),
    ("substring", "substr", "substr"),
    ("ceil", "ceiling", "ceiling"),
];
/// Before a parenthesis these are operators, or functions with keywords among their arguments.
const NOT_PLAIN_FUNCTIONS: [&str; 8] =
    ["BINARY", "CASE", "CONVERT", "GET_FORMAT", "INTERVAL", "NOT", "TIMESTAMPADD", "TIMESTAMPDIFF"];
/// Bare, these are never columns.
const RESERVED_VALUES: [&str; 10] = [
    "CURRENT_DATE",
    "CURRENT_TIME",
    "CURRENT_TIMESTAMP",
    "CURRENT_USER",
    "FALSE",
    "LOCALTIME",
    "LOCALTIMESTAMP",
    "TRUE",
    "UTC_DATE",
    "UTC_TIMESTAMP",
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Operand,
}

/// An expression, without parentheses around it.
struct Spelled {
    text: String,
    level: Level,
}

/// `None` if the expression uses more than columns, literals, plain function calls and the common operators.
pub(in crate::ddl) fn respell(sql: &str, columns: &[Column], context: &Context) -> Option<String> {
    let pieces = Some(pieces(sql)).filter(|pieces| pieces.len() <= MAX_PIECES)?;
    let mut speller = Speller { rest: &pieces, columns, context };
    let text = speller.argument()?;
    speller.rest.is_empty().then_some(text)
}

struct Speller<'a> {
    rest: &'a [Piece<'a>],
    columns: &'a [Column],
    context: &'a Context,
}

impl Speller<'_> {
    /// A whole expression, where nothing around it binds.
    fn argument(&mut self) -> Option<String> {
        let whole = self.operation(None)?;
        Some(self.enclosed(whole, false))
    }

    /// Reads on while the operators bind more tightly than `above`.
    fn operation(&mut self, above: Option<Level>) -> Option<Spelled> {
        let mut left = self.operand()?;
        while let Some(next) = self.rest.first() {
            if above < Some(Level::Comparison) && next.token.is_any(&["IS", "NOT", "IN", "BETWEEN", "LIKE"]) {
                left = self.predicate(left)?;
                continue;
            }
            let operator = OPERATORS.iter().find(|(written, _, level)| Some(*level) > above && next.token.is(written));
            let Some(&(written, printed, level)) = operator else { break };
            self.eat(written);
            let right = self.operation(Some(level))?;
            left = self.join(left, printed, level, right)?;
        }
        Some(left)
    }

    fn join(&self, left: Spelled, operator: &str, level: Level, right: Spelled) -> Option<Spelled> {
        let is_condition = |side: &Spelled| side.level <= Level::Comparison;
        let is_junction = level <= Level::And;
        // The servers rewrite a number used as a condition, and rank comparisons among themselves in their own ways.
        if is_condition(&left) != is_junction || is_condition(&right) != is_junction {
            return None;
        }
        let side = |side: Spelled, is_needed| match is_junction && side.level == level {
            true => side.text,
            false => self.enclosed(side, is_needed),
        };
        let operator = if operator == "%" && self.context.is_mariadb() { "MOD" } else { operator };
        let (left_needs, right_needs) = (left.level < level, right.level <= level);
        Some(Spelled { text: format!("{} {operator} {}", side(left, left_needs), side(right, right_needs)), level })
    }

    fn predicate(&mut self, subject: Spelled) -> Option<Spelled> {
        let subject = self.enclosed(Some(subject).filter(|subject| subject.level > Level::Comparison)?, false);
        let is = if self.eat("IS") { "is " } else { "" };
        let not = if self.eat("NOT") { "not " } else { "" };
        let test = if !is.is_empty() {
            self.eat("NULL").then(|| "null".into())?
        } else if self.eat("IN") {
            format!("in ({})", self.arguments()?)
        } else if self.eat("BETWEEN") {
            let low = self.bound().filter(|_| self.eat("AND"))?;
            format!("between {low} and {}", self.bound()?)
        } else {
            self.eat("LIKE").then_some(())?;
            format!("like {}", self.operand().filter(|pattern| pattern.level == Level::Operand)?.text)
        };
        Some(Spelled { text: format!("{subject} {is}{not}{test}"), level: Level::Comparison })
    }

    fn bound(&mut self) -> Option<String> {
        let bound = self.operation(Some(Level::Comparison)).filter(|bound| bound.level > Level::Comparison)?;
        Some(self.enclosed(bound, false))
    }

    fn operand(&mut self) -> Option<Spelled> {
        if self.eat("(") {
            return self.operation(None).filter(|_| self.eat(")"));
        }
        let text = if self.eat("-") {
            let negated = self.operand().filter(|operand| operand.level == Level::Operand)?.text;
            match self.context.is_mariadb() && !negated.starts_with('-') {
                true => format!("-{negated}"),
                false => format!("-({negated})"),
            }
        } else if self.eat("NULL") {
            "NULL".into()
        } else {
            self.string().or_else(|| self.number_or_name())?
        };
        Some(Spelled { text, level: Level::Operand })
    }

    /// MySQL records each string's character set. Only ASCII is sure to mean the same under the session's.
    fn string(&mut self) -> Option<String> {
        let (introducer, string, rest) = match self.rest {
            [string, rest @ ..] if string.token.kind == Kind::Text => (None, string, rest),
            [word, string, rest @ ..] if word.token.bytes.starts_with(b"_") && string.token.kind == Kind::Text => {
                (word.name(), string, rest)
            }
            _ => return None,
        };
        let text = str::from_utf8(string.token.bytes).ok()?;
        let charset = if text.is_ascii() { self.context.client_collation.charset().name() } else { "utf8mb4" };
        let introducer = introducer.or_else(|| self.context.is_mysql_8().then(|| format!("_{charset}")));
        self.rest = rest;
        Some(introducer.unwrap_or_default() + text)
    }

    fn number_or_name(&mut self) -> Option<String> {
        let piece = self.rest.split_off_first()?;
        if piece.token.kind == Kind::Number {
            return String::from_utf8(piece.token.bytes.into()).ok();
        }
        let name = piece.name().filter(|_| !piece.token.is_any(&NOT_PLAIN_FUNCTIONS))?;
        if piece.token.kind == Kind::Word && self.rest.first().is_some_and(|next| next.token.is("(")) {
            let name = match FUNCTION_NAMES.iter().find(|(written, ..)| piece.token.is(written)) {
                Some(&(_, mysql, mariadb)) => if self.context.is_mariadb() { mariadb } else { mysql }.into(),
                None => name.to_lowercase(),
            };
            return Some(format!("{name}({})", self.arguments()?));
        }
        let column = self.columns.iter().find(|column| same_name(&column.name, &name));
        let column = quote_identifier(&column.filter(|_| !piece.token.is_any(&RESERVED_VALUES))?.name);
        Some(if self.eat("->") {
            format!("json_extract({column},{})", self.string()?)
        } else if self.eat("->>") {
            format!("json_unquote(json_extract({column},{}))", self.string()?)
        } else {
            column
        })
    }

    fn arguments(&mut self) -> Option<String> {
        self.eat("(").then_some(())?;
        let mut arguments = Vec::new();
        while !self.eat(")") {
            (arguments.is_empty() || self.eat(",")).then_some(())?;
            arguments.push(self.argument()?);
        }
        Some(arguments.join(","))
    }

    /// MySQL puts every operation in parentheses, MariaDB only those that need them.
    fn enclosed(&self, spelled: Spelled, is_needed: bool) -> String {
        let is_enclosed = is_needed || (spelled.level != Level::Operand && !self.context.is_mariadb());
        if is_enclosed { format!("({})", spelled.text) } else { spelled.text }
    }

    fn eat(&mut self, word: &str) -> bool {
        self.rest.first().is_some_and(|next| next.token.is(word)) && self.rest.split_off_first().is_some()
    }
}

//! Random values, as SQL. Many do not fit their column, and a lenient `sql_mode` then stores the nearest edge.

use super::dice::Dice;
use super::schema::Column;
use super::types::{Family, LABELS};

/// How many different keys there are, not counting spellings.
const KEYS: usize = 16;
const WOVEN_KEYS: usize = 4;
const WORDS: [&str; KEYS] =
    ["cafe", "zoo", "tea", "a", "b", "ab", "", "strasse", "uber", "e", "0", "x y", "nino", "o", "ae", "it"];
const FRAGMENTS: [&str; 18] = [
    "plain",
    " ",
    "''",
    "\\\\",
    "\\0",
    "\\n",
    "\\t",
    "\\Z",
    "\"",
    "é",
    "ß€",
    "Жук",
    "日本語",
    "한글",
    "αβ",
    "😀",
    "NULL",
    "~^`",
];

impl Dice {
    pub(super) fn value(&mut self, column: &Column) -> String {
        match Family::of(&column.data_type) {
            _ if column.is_nullable && self.chance(8) => "NULL".into(),
            family if column.is_key() => self.key(family),
            family => self.literal(family),
        }
    }

    pub(super) fn key(&mut self, family: Family) -> String {
        let number = self.between(0..=if self.weaves_keys { WOVEN_KEYS } else { KEYS } - 1);
        match family {
            Family::Text | Family::Binary => format!("'{}'", self.respelled(WORDS[number])),
            Family::Date => format!("'2024-02-{:02}'", number + 1),
            Family::Time => format!("'{}:30:00'", number as i32 - 4),
            Family::Year => (1995 + number).to_string(),
            Family::Enum => format!("'{}'", LABELS[number % LABELS.len()]),
            Family::Decimal | Family::Float => format!("{}.5", number as i32 - 4),
            _ => number.to_string(),
        }
    }

    pub(super) fn literal(&mut self, family: Family) -> String {
        match family {
            Family::Integer if self.chance(25) => {
                self.one_of(["0", "-1", "18446744073709551615", "-9223372036854775808", "-8388608"]).into()
            }
            Family::Integer => (self.bits() as i64 >> self.between(0..=63)).to_string(),
            Family::Decimal => format!("{}{}.{}", self.maybe(40, "-"), self.digits(30), self.digits(30)),
            Family::Float if self.chance(20) => self.one_of(["0", "1e308", "-1e308", "5e-324", "1e-40", "1e15"]).into(),
            Family::Float => format!("{}{}e{}", self.maybe(40, "-"), self.digits(17), self.between(0..=40) as i32 - 30),
            Family::Bit => (self.bits() >> self.between(0..=63)).to_string(),
            Family::Year => self.one_of(["0", "1901", "2155", "2000", "'0'", "69"]).into(),
            Family::Date => self.date(),
            Family::Time if self.chance(20) => self.one_of(["'838:59:59'", "'-838:59:59'", "'-00:00:00.01'"]).into(),
            Family::Time => format!("'{}{}'", self.maybe(40, "-"), self.clock(200)),
            Family::Text => {
                format!("'{}'", (0..self.between(0..=5)).map(|_| self.one_of(FRAGMENTS)).collect::<String>())
            }
            Family::Binary => format!("x'{}'", (0..self.between(0..=9)).map(|_| self.byte()).collect::<String>()),
            Family::Enum => format!("'{}'", self.one_of(LABELS)),
            Family::Set => format!("'{}'", self.list(0..=3, |dice| dice.one_of(LABELS).into()).replace(", ", ",")),
            Family::Json => self.json_document(),
            Family::Geometry => format!("POINT({}, -{}.5)", self.digits(3), self.digits(2)),
            Family::Vector => format!("TO_VECTOR('[{}, -0.5, 1e-9]')", self.digits(4)),
            Family::Uuid => {
                format!("'{:08x}-0001-{}000-8000-{:012x}'", self.bits() >> 32, self.between(1..=5), self.bits() >> 16)
            }
            Family::Address => self.one_of(["'::'", "'::ffff:10.0.0.1'", "'2001:db8::1:0'", "'fe80::'"]).into(),
        }
    }

    /// A constant that is a valid default for nearly every type of its family.
    pub(super) fn default_value(&mut self, family: Family) -> String {
        match family {
            Family::Integer | Family::Bit => self.one_of(["0", "1", "'1'"]).into(),
            Family::Decimal | Family::Float => self.one_of(["0", "0.125", "'0.3'"]).into(),
            Family::Date => self.one_of(["'2001-02-03'", "'2001-02-03 04:05:06.789'"]).into(),
            Family::Text | Family::Binary => self.one_of(["''", "'usual'", "'it''s '", "'é'"]).into(),
            Family::Enum | Family::Set => "'green'".into(),
            family => self.literal(family),
        }
    }

    /// An expression of the column's old value.
    pub(super) fn edit(&mut self, name: &str, family: Family) -> Option<String> {
        let path = self.one_of(["$.a", "$.b", "$.b[0]", "$.b[7]", "$.\"c d\"", "$.a.a", "$[1]", "$.pad"]);
        match family {
            Family::Integer | Family::Decimal | Family::Float => Some(format!("{name} {} 1", self.one_of(["+", "-"]))),
            Family::Text => Some(format!("{}({name})", self.one_of(["UPPER", "LOWER", "REVERSE"]))),
            Family::Binary => Some(format!("LEFT(REPEAT({name}, 40), 9000)")),
            Family::Json if self.chance(25) => Some(format!("JSON_REMOVE({name}, '{path}')")),
            Family::Json => {
                let function = self.one_of(["JSON_SET", "JSON_SET", "JSON_REPLACE", "JSON_INSERT"]);
                Some(format!("{function}({name}, '{path}', {})", self.json(1)))
            }
            _ => None,
        }
    }

    /// The same word to some collations.
    fn respelled(&mut self, word: &str) -> String {
        match self.between(0..=9) {
            0 | 1 => word.to_uppercase(),
            2 => format!("{word} "),
            3 => word.replace("ss", "ß").replacen('e', "é", 1).replacen('u', "ü", 1).replacen('o', "Ö", 1),
            _ => word.into(),
        }
    }

    fn date(&mut self) -> String {
        let edges = ["'0000-00-00'", "'2020-00-00'", "'1000-01-01'", "'9999-12-31 23:59:59'", "'1970-01-01 00:00:01'"];
        if self.chance(20) {
            return self.one_of(edges).into();
        }
        format!("'{}-{}-{} {}'", self.between(1965..=2040), self.between(1..=12), self.between(1..=28), self.clock(23))
    }

    fn clock(&mut self, most_hours: usize) -> String {
        format!("{}:{}:{}.{}", self.between(0..=most_hours), self.between(0..=59), self.between(0..=59), self.digits(6))
    }

    fn digits(&mut self, most: usize) -> String {
        let count = if self.chance(60) { self.between(1..=most.min(3)) } else { self.between(1..=most) };
        (0..count).map(|place| self.between(usize::from(place == 0)..=9).to_string()).collect()
    }

    fn byte(&mut self) -> String {
        let any = self.between(0..=255);
        format!("{:02x}", self.one_of([0, 0x20, 0xff, any, any]))
    }

    /// Most are long enough for the server to log an edit in place of the whole.
    fn json_document(&mut self) -> String {
        match self.between(0..=9) {
            0 => self.one_of(["'null'", "'[]'", "'{}'", "'\"text\"'", "'-7'"]).into(),
            1 | 2 => format!("JSON_ARRAY({})", self.list(0..=3, |dice| dice.json(2))),
            _ => format!(
                "JSON_OBJECT('a', {}, 'b', JSON_ARRAY(1, {}), 'pad', REPEAT('p', 90))",
                self.json(2),
                self.json(1)
            ),
        }
    }

    fn json(&mut self, depth: usize) -> String {
        match self.between(0..=if depth == 0 { 5 } else { 7 }) {
            0 => self.one_of(["NULL", "TRUE", "FALSE"]).into(),
            1 | 2 => self.literal(Family::Integer),
            3 => self.literal(Family::Text),
            4 if !self.suits_dumps => self.one_of(["1.50", "DATE '2020-01-02'", "TIME '-01:02:03.5'"]).into(),
            4 | 5 => format!("{}.25e0", self.digits(5)),
            6 => format!("JSON_ARRAY({})", self.list(0..=3, |dice| dice.json(depth - 1))),
            _ => format!("JSON_OBJECT('a', {}, 'c d', {})", self.json(depth - 1), self.json(depth - 1)),
        }
    }
}

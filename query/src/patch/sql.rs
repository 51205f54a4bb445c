//! The statements for one table. `t` is the table, `w` has its rows as they should be, and `b` as they are to be.

use std::ops::Range;

use itertools::Itertools;
use rowback_formats::ddl::{quote_identifier, quote_table};
use rowback_formats::{Column, ColumnType, TableName};

use super::{Action, Shape, TablePatch};
use crate::target::quoted;

/// Once it has a message, nothing more is changed.
pub(super) const FAULT: &str = "@rowback_fault";
/// In place of a shape, for the rows of [`Action::Forgo`].
pub(super) const FORGONE: i64 = -1;
const PAIRED: &str = "b.rowback_shape = w.rowback_shape AND b.rowback_n = w.rowback_n";

/// Changes of one shape, and the parts of statements on them.
pub(super) struct Slice<'a> {
    pub(super) table: &'a TablePatch,
    pub(super) place: usize,
    pub(super) numbers: Range<u64>,
}

impl TablePatch {
    pub(super) fn name(&self) -> String {
        quote_table(&self.layout.name)
    }

    /// `was` or `back`.
    pub(super) fn staging(&self, which: &str) -> String {
        quote_table(&TableName::new(&self.layout.name.database, format!("_rowback_{which}_{}", self.number)))
    }

    pub(super) fn column(&self, position: usize) -> &Column {
        &self.layout.def.columns[position]
    }

    pub(super) fn slices(&self) -> impl DoubleEndedIterator<Item = Slice<'_>> {
        (0..self.shapes.len()).map(|place| Slice { table: self, place, numbers: 0..self.rows })
    }

    pub(super) fn create_staging(&self) -> [String; 2] {
        let own = match self.layout.key {
            Some(_) => "rowback_is_lifted BOOL NOT NULL DEFAULT FALSE",
            None => {
                "rowback_copies BIGINT, rowback_wanted BIGINT, rowback_live BIGINT, rowback_digest BINARY(32), KEY (rowback_digest)"
            }
        };
        let columns = self.layout.def.columns.iter().map(Column::plain_clause).join(", ");
        // With GTIDs, no statement may lock tables both with and without transactions.
        let engine = if self.layout.def.takes_foreign_keys() { "" } else { " ENGINE = MyISAM" };
        ["was", "back"].map(|which| {
            format!(
                "CREATE TEMPORARY TABLE {} (rowback_shape INT NOT NULL, rowback_n BIGINT NOT NULL, {own}, {columns}, \
                 PRIMARY KEY (rowback_shape, rowback_n)){engine}",
                self.staging(which)
            )
        })
    }

    /// Up to the values.
    pub(super) fn insert_staged(&self, which: &str, shape: &Shape) -> String {
        let counts = if self.layout.key.is_some() { "" } else { "rowback_copies, rowback_wanted, " };
        format!(
            "INSERT INTO {} (rowback_shape, rowback_n, {counts}{}) VALUES",
            self.staging(which),
            self.list("", &shape.columns)
        )
    }

    /// For a table with no key: notes how many copies of each row it has.
    pub(super) fn count_copies(&self, scratch: &str) -> Vec<String> {
        let digest = |alias| self.digest(alias, &self.layout.written);
        let count = format!(
            "INSERT INTO {scratch} (digest, n) SELECT {}, COUNT(*) FROM {} t GROUP BY 1",
            digest("t"),
            self.name()
        );
        let note = |which| {
            let staging = self.staging(which);
            [
                format!("UPDATE {staging} s SET s.rowback_digest = {}", digest("s")),
                format!(
                    "UPDATE {staging} s LEFT JOIN {scratch} x ON x.digest = s.rowback_digest SET s.rowback_live = IFNULL(x.n, 0)"
                ),
            ]
        };
        let statements = [[format!("DELETE FROM {scratch}"), count], note("was"), note("back")];
        statements.into_iter().flatten().filter(|_| self.layout.key.is_none()).collect()
    }

    /// Takes out the rows that stand in the way of others' unique values, and puts them in again as they are to be.
    pub(super) fn lift(&self) -> Vec<String> {
        let (name, was, back) = (self.name(), self.staging("was"), self.staging("back"));
        let lifted = format!("w.rowback_is_lifted AND {FAULT} IS NULL");
        let all = (0..self.layout.def.columns.len()).filter(|it| !self.column(*it).is_generated()).collect_vec();
        let fills = self.slices().filter(|slice| slice.shape().action == Action::Update).filter_map(|slice| {
            let mut others =
                all.iter().filter(|it| !slice.shape().columns.contains(it)).map(|it| self.list("", &[*it])).peekable();
            others.peek()?;
            let copies = others.map(|column| format!("b.{column} = t.{column}")).join(", ");
            Some(format!("UPDATE {} SET {copies} WHERE {} AND {lifted}", slice.tables("STRAIGHT_JOIN"), slice.picked()))
        });
        let both = format!("{was} w STRAIGHT_JOIN {back} b ON {PAIRED}");
        let moves = [
            format!("DELETE t FROM {was} w STRAIGHT_JOIN {name} t ON {} WHERE {lifted}", self.same_key("t", "w")),
            format!(
                "INSERT INTO {name} ({}) SELECT {} FROM {both} WHERE {lifted}",
                self.list("", &all),
                self.list("b.", &all)
            ),
        ];
        fills.chain(moves).collect()
    }

    pub(super) fn list(&self, prefix: &str, positions: &[usize]) -> String {
        positions
            .iter()
            .map(|position| format!("{prefix}{}", quote_identifier(&self.column(*position).name)))
            .join(", ")
    }

    /// Byte for byte.
    pub(super) fn same(&self, position: usize, left: &str, right: &str) -> String {
        let column = self.column(position);
        format!("{} <=> {}", exact(left, column), exact(right, column))
    }

    /// By the index, and then byte for byte, since a key's collation may take another row for it.
    pub(super) fn same_key(&self, left: &str, right: &str) -> String {
        let part = |position: &usize| {
            let (name, is_text) =
                (self.list("", &[*position]), matches!(self.column(*position).data_type, ColumnType::Text { .. }));
            [format!("{left}.{name} = {right}.{name}")]
                .into_iter()
                .chain(is_text.then(|| self.same(*position, left, right)))
        };
        self.layout.identifying().iter().flat_map(part).join(" AND ")
    }

    pub(super) fn digest(&self, alias: &str, positions: &[usize]) -> String {
        digest(positions.iter().map(|position| exact(alias, self.column(*position))))
    }
}

impl Slice<'_> {
    pub(super) fn shape(&self) -> &Shape {
        &self.table.shapes[self.place].0
    }

    /// The alias of the temporary table that has all of its rows.
    pub(super) fn alias(&self) -> &'static str {
        if self.shape().action == Action::Insert { "b" } else { "w" }
    }

    /// Its temporary tables, and by `join` the table itself if that has a key.
    pub(super) fn tables(&self, join: &str) -> String {
        let (table, alias) = (self.table, self.alias());
        let staged = match self.shape().action {
            Action::Delete => format!("{} w", table.staging("was")),
            Action::Insert => format!("{} b", table.staging("back")),
            _ => format!("{} w STRAIGHT_JOIN {} b ON {PAIRED}", table.staging("was"), table.staging("back")),
        };
        match table.layout.key {
            Some(_) => format!("{staged} {join} {} t ON {}", table.name(), table.same_key("t", alias)),
            None => staged,
        }
    }

    pub(super) fn picked(&self) -> String {
        let (alias, Range { start, end }) = (self.alias(), &self.numbers);
        format!("{alias}.rowback_shape = {} AND {alias}.rowback_n >= {start} AND {alias}.rowback_n < {end}", self.place)
    }

    pub(super) fn is_there(&self) -> String {
        match &self.table.layout.key {
            Some(key) => format!("({} IS NOT NULL)", self.table.list("t.", &key[..1])),
            None => "FALSE".into(),
        }
    }

    /// The columns in which a later change is a conflict.
    pub(super) fn guarded(&self) -> impl Iterator<Item = usize> {
        let layout = &self.table.layout;
        self.shape().columns.iter().copied().filter(|it| !layout.is_in_key(*it) && !layout.is_clock(*it))
    }

    /// Whether a column is as it should be, or as it is to be.
    pub(super) fn fits(&self, position: usize) -> String {
        let same = |alias| self.table.same(position, "t", alias);
        match self.shape().action {
            Action::Delete | Action::Insert => same(self.alias()),
            Action::Fill { is_guarded: false } => "TRUE".into(),
            _ => format!("({} OR {})", same("w"), same("b")),
        }
    }

    /// Whether a row is neither as it should be, nor as it is to be.
    pub(super) fn misses(&self) -> String {
        let (alias, is_there, fits) = (self.alias(), self.is_there(), all(self.guarded().map(|it| self.fits(it))));
        match self.shape().action {
            _ if self.table.layout.key.is_none() => {
                format!("{alias}.rowback_live NOT IN ({alias}.rowback_copies, {alias}.rowback_wanted)")
            }
            Action::Update => format!("NOT ({is_there} AND {fits})"),
            _ => format!("{is_there} AND NOT ({fits})"),
        }
    }

    /// Whether a row is yet to become what it is to be.
    pub(super) fn is_pending(&self) -> String {
        let (table, alias, is_there) = (self.table, self.alias(), self.is_there());
        let is_done = |position: &usize| match table.layout.is_clock(*position) && self.shape().action != Action::Insert
        {
            true => format!("({} OR NOT ({}))", table.same(*position, "t", "b"), table.same(*position, "t", "w")),
            false => table.same(*position, "t", "b"),
        };
        let is_done = all(self.shape().columns.iter().filter(|it| !table.layout.is_in_key(**it)).map(is_done));
        match self.shape().action {
            _ if table.layout.key.is_none() => format!("{alias}.rowback_live = {alias}.rowback_copies"),
            Action::Delete => is_there,
            Action::Insert => format!("NOT ({is_there} AND {is_done})"),
            _ => format!("{is_there} AND NOT ({is_done})"),
        }
    }

    /// Locks the rows, and notes a fault if any meets the condition.
    pub(super) fn guard(&self, misses: &str) -> String {
        let message = format!("rows of {} have changed again", self.table.layout.name);
        let (fail, tables) = (fail_if(&format!("SUM({misses}) > 0"), &message), self.tables("LEFT JOIN"));
        format!("{fail} FROM {tables} WHERE {} FOR UPDATE", self.picked())
    }

    /// Notes a fault if the server has not stored just what it was given, as it need not once a column has another type.
    pub(super) fn proof(&self) -> String {
        let (alias, message) =
            (self.alias(), format!("the columns of {} no longer take the old values", self.table.layout.name));
        let differs = match self.table.layout.key {
            Some(_) => self.is_pending(),
            None => format!("{alias}.rowback_live <> {alias}.rowback_wanted"),
        };
        format!(
            "{} FROM {} WHERE {}",
            fail_if(&format!("SUM({differs}) > 0"), &message),
            self.tables("LEFT JOIN"),
            self.picked()
        )
    }

    pub(super) fn writes(&self, overwrites: bool) -> Vec<String> {
        let (table, Shape { action, columns }) = (self.table, self.shape());
        let due = format!("{} AND {} AND {FAULT} IS NULL", self.picked(), self.is_pending());
        let (name, joined, is_keyed) = (table.name(), self.tables("STRAIGHT_JOIN"), table.layout.key.is_some());
        let update = || format!("UPDATE {joined} SET {} WHERE {due}", self.assignments());
        match action {
            Action::Delete if is_keyed => vec![format!("DELETE t FROM {joined} WHERE {due}")],
            Action::Delete => {
                let digest = table.digest("t", &table.layout.written);
                vec![format!(
                    "DELETE t FROM {name} t STRAIGHT_JOIN {joined} ON w.rowback_digest = {digest} WHERE {due}"
                )]
            }
            Action::Insert => {
                let written = columns.iter().copied().filter(|it| !table.column(*it).is_generated()).collect_vec();
                let (names, values, tables) =
                    (table.list("", &written), table.list("b.", &written), self.tables("LEFT JOIN"));
                let insert = format!(
                    "INSERT INTO {name} ({names}) SELECT {values} FROM {tables} WHERE {due} AND NOT {}",
                    self.is_there()
                );
                (overwrites && is_keyed && !self.assignments().is_empty())
                    .then(update)
                    .into_iter()
                    .chain([insert])
                    .collect()
            }
            Action::Update | Action::Fill { .. } => vec![update()],
            Action::Forgo => Vec::new(),
        }
    }

    /// A timestamp that the server moves goes back only if nothing has moved it since, and otherwise stays.
    fn assignments(&self) -> String {
        let (table, Shape { action, columns }) = (self.table, self.shape());
        let assign = |position: usize| {
            let name = table.list("", &[position]);
            Some(match (columns.contains(&position), table.layout.is_clock(position)) {
                _ if table.layout.is_in_key(position) => return None,
                (true, true) if *action == Action::Update => {
                    format!("t.{name} = IF(t.{name} <=> w.{name}, b.{name}, t.{name})")
                }
                (true, _) => format!("t.{name} = b.{name}"),
                (false, true) => format!("t.{name} = t.{name}"),
                (false, false) => return None,
            })
        };
        (0..table.layout.def.columns.len()).filter_map(assign).join(", ")
    }
}

/// The start of a query that notes a fault if an aggregate's condition holds.
pub(super) fn fail_if(condition: &str, message: &str) -> String {
    format!(
        "SELECT IFNULL({FAULT}, IF({condition}, {}, NULL)) INTO {FAULT}",
        quoted(&format!("Rowback stopped: {message}"))
    )
}

/// A column's value, in a form that equals only itself.
fn exact(alias: &str, column: &Column) -> String {
    use ColumnType as T;
    let name = format!("{alias}.{}", quote_identifier(&column.name));
    match column.data_type {
        T::Text { .. } | T::Json | T::Geometry { .. } | T::Vector { .. } => format!("CAST({name} AS BINARY)"),
        // By label, since the server's may be numbered otherwise. The empty label is not the error value.
        T::Enum { .. } | T::Set { .. } => format!("CONCAT(CAST({name} AS BINARY), {name} + 0 = 0)"),
        T::Bit { .. } => format!("CAST({name} AS UNSIGNED)"),
        T::Float { .. } | T::Double { .. } => format!("({name} + 0e0)"),
        _ => name,
    }
}

pub(super) fn digest(values: impl Iterator<Item = String>) -> String {
    format!(
        "UNHEX(SHA2(CONCAT_WS(',', {}), 256))",
        values.map(|value| format!("IFNULL(SHA2({value}, 224), '')")).join(", ")
    )
}

pub(super) fn all(conditions: impl Iterator<Item = String>) -> String {
    conditions.pad_using(1, |_| "TRUE".into()).join(" AND ")
}

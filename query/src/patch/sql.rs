//! The statements for one table. `t` is the table, `w` has its rows as they should be, and `b` as they are to be.

use itertools::Itertools;
use rowback_formats::ddl::{quote_identifier, quote_table};
use rowback_formats::{Column, ColumnType, TableName};

use super::slice::Slice;
use super::{Action, Shape, TablePatch};
use crate::statements::quoted;

/// Once it has a message, nothing more is changed.
pub(super) const FAULT: &str = "@rowback_fault";
/// In place of a shape, for the rows of [`Action::Forgo`].
pub(super) const FORGONE: i64 = -1;
pub(super) const PAIRED: &str = "b.rowback_shape = w.rowback_shape AND b.rowback_n = w.rowback_n";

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

/// The start of a query that notes a fault if an aggregate's condition holds.
pub(super) fn fail_if(condition: &str, message: &str) -> String {
    format!(
        "SELECT IFNULL({FAULT}, IF({condition}, {}, NULL)) INTO {FAULT}",
        quoted(&format!("Rowback stopped: {message}"))
    )
}

/// Statements that run one if a condition holds and no guard has missed.
pub(crate) fn provided(condition: &str, statement: &str) -> [String; 3] {
    let choice = format!("SET @rowback_ddl = IF({FAULT} IS NULL AND {condition}, {}, 'DO 0')", quoted(statement));
    [choice, "PREPARE rowback_ddl FROM @rowback_ddl".into(), "EXECUTE rowback_ddl".into()]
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

//! Asking the server, before anything is changed, which changes would break a key, a CHECK or NOT NULL.
//!
//! MySQL opens a temporary table only once in a statement, so suspects go through a scratch table, and are cleared
//! from it step by step.

use itertools::Itertools;
use rowback_formats::ddl::{quote_identifier, quote_table};
use rowback_formats::{ColumnType, ForeignKey, Index, IndexKind, IndexPart, TableDef, TableName};

use super::columns::{checks, part_text, referenced, sources, sources_of_index, used};
use super::sql::{FORGONE, all, digest};
use super::{Action, OnConflict, Patch, Shape, TablePatch};
use crate::statements::quoted;

/// One end of a foreign key.
struct End<'a> {
    name: &'a TableName,
    columns: Vec<String>,
    patch: Option<(&'a TablePatch, Vec<usize>)>,
}

impl Patch {
    pub(super) fn constraint_checks(&self, overwrites: bool) -> Vec<String> {
        let mut statements = Vec::new();
        for table in &self.tables {
            statements.extend([table.generate(), self.check_nulls(table), self.check_conditions(table)].concat());
            let unique =
                table.layout.def.indexes.iter().filter(|it| matches!(it.kind, IndexKind::Primary | IndexKind::Unique));
            statements.extend(unique.filter_map(|index| self.check_unique(table, index, overwrites)).flatten());
        }
        let is_patched = |name: &TableName| self.table(name).is_some();
        let others = self.relatives.all().filter(|(name, _)| !is_patched(name));
        let all = others.chain(self.tables.iter().map(|table| (&table.layout.name, &table.layout.def)));
        for (name, def) in all.filter(|_| self.options.checks_foreign_keys) {
            let keys = def.foreign_keys.iter().filter(|key| is_patched(name) || is_patched(&key.parent));
            statements.extend(keys.filter_map(|key| self.check_foreign_key(name, def, key)).flatten());
        }
        statements
    }

    /// A column may have become NOT NULL since.
    fn check_nulls(&self, table: &TablePatch) -> Vec<String> {
        let check = |position: &usize| {
            let (column, name) = (table.column(*position), table.list("b.", &[*position]));
            let arrives =
                table.arrives(&[*position]).filter(|_| !column.nullable && !table.layout.is_in_key(*position))?;
            // IS NULL would also find the zero date.
            Some((format!("({arrives} AND {name} <=> NULL)"), quoted(&format!("{} no longer takes NULL", column.name))))
        };
        let checks = table.layout.written.iter().filter_map(check).collect_vec();
        let causes = checks.iter().map(|(is_null, cause)| format!("WHEN {is_null} THEN {cause}")).join(" ");
        Vec::from_iter((!checks.is_empty()).then(|| {
            format!(
                "INSERT IGNORE INTO {} SELECT {}, b.rowback_shape, b.rowback_n, CASE {causes} END FROM {} b WHERE {}",
                self.faults(),
                table.number,
                table.staging("back"),
                checks.iter().map(|(is_null, _)| is_null).join(" OR "),
            )
        }))
    }

    fn check_conditions(&self, table: &TablePatch) -> Vec<String> {
        let (def, faults, back) = (&table.layout.def, self.faults(), table.staging("back"));
        let check = |(name, expression): (&str, &str)| {
            let (arrives, cause) =
                (table.arrives(&sources(def, expression))?, format!("it would break the check {name}"));
            Some(format!(
                "INSERT IGNORE INTO {faults} SELECT {}, b.rowback_shape, b.rowback_n, {} FROM {back} b \
                 WHERE {arrives} AND NOT ({expression})",
                table.number,
                quoted(&cause)
            ))
        };
        checks(def).filter_map(check).collect()
    }

    /// A value is in the way unless its row gives it up. If that is by an update, the row is lifted first.
    fn check_unique(&self, table: &TablePatch, index: &Index, overwrites: bool) -> Option<Vec<String>> {
        let (scratch, key, def) = (self.scratch(), table.layout.identifying(), &table.layout.def);
        let is_plain = |part: &IndexPart| match part {
            IndexPart::Column { column, prefix: None, .. } => def
                .column(*column)
                .is_some_and(|it| !matches!(it.data_type, ColumnType::Text { .. }) && !it.is_generated()),
            _ => false,
        };
        let positions = sources_of_index(def, index);
        if table.layout.key.as_ref() == Some(&positions) && index.parts.iter().all(is_plain) {
            return None;
        }
        let (was, back, arrives) = (table.staging("was"), table.staging("back"), table.arrives(&positions)?);
        let parts = (0..index.parts.len()).map(|part| format!("rowback_{part}")).collect_vec();
        let values = index.parts.iter().zip(&parts).map(|(part, name)| format!("{} AS {name}", part_text(def, part)));
        let columns = format!("{}, {}", table.list("", key), values.format(", "));
        let coming = format!("(SELECT rowback_shape, rowback_n, {columns} FROM {back} b WHERE {arrives}) b");
        // One number for both, so that one aggregate picks a row.
        let last = "MAX(rowback_shape << 40 | rowback_n)";
        let mut statements = vec![
            format!("DELETE FROM {scratch}"),
            format!(
                "INSERT INTO {scratch} (number, shape, n, digest) SELECT {}, b.rowback_shape, b.rowback_n, {holder} \
                 FROM {coming} STRAIGHT_JOIN (SELECT {columns} FROM {}) t ON {} WHERE {holder} <> {}",
                table.number,
                table.name(),
                all(parts.iter().map(|part| format!("t.{part} = b.{part}"))),
                table.digest("b", key),
                holder = table.digest("t", key),
            ),
            format!(
                "INSERT INTO {scratch} (number, shape, n) SELECT {}, {last} >> 40, {last} & (1 << 40) - 1 FROM {coming} \
                 WHERE {} GROUP BY {} HAVING COUNT(*) > 1",
                table.number,
                all(parts.iter().map(|part| format!("{part} IS NOT NULL"))),
                parts.join(", "),
            ),
        ];
        if let Some(leaves) = table.leaves(&positions) {
            let holders = format!("{was} w STRAIGHT_JOIN {scratch} x ON x.digest = {}", table.digest("w", key));
            statements.extend(table.shapes_where("w", |it| it.action == Action::Update).map(|updates| {
                format!("UPDATE {holders} SET w.rowback_is_lifted = TRUE WHERE {leaves} AND {updates}")
            }));
            statements.push(format!("DELETE x FROM {holders} WHERE {leaves}"));
        }
        if overwrites {
            let holders = format!("{back} b STRAIGHT_JOIN {scratch} x ON x.digest = {}", table.digest("b", key));
            statements.push(format!("DELETE x FROM {holders} WHERE {arrives}"));
        }
        statements.push(self.blame(&format!("another row has its value of the unique key {}", index.name)));
        Some(statements)
    }

    /// The suspects are the rows that will refer to a value: those that come, and those whose parent goes.
    fn check_foreign_key(&self, name: &TableName, def: &TableDef, key: &ForeignKey) -> Option<Vec<String>> {
        let (scratch, (child, parent)) = (self.scratch(), self.ends(name, def, key)?);
        let value = |alias: &str, end: &End<'_>| {
            let types = key.columns.iter().filter_map(|id| def.column(*id)).map(|column| &column.data_type);
            digest(types.zip(&end.columns).map(|(data_type, name)| match data_type {
                ColumnType::Text { .. } => format!("WEIGHT_STRING(RTRIM({alias}.{name}))"),
                ColumnType::Integer { .. } | ColumnType::Decimal { .. } => format!("{alias}.{name} + 0"),
                _ => format!("{alias}.{name}"),
            }))
        };
        let refers = |from: &str, to: &str| {
            all(child.columns.iter().zip(&parent.columns).map(|(own, its)| format!("{from}.{own} = {to}.{its}")))
        };
        let parent_leaves =
            parent.patch.as_ref().and_then(|(table, positions)| Some((*table, table.leaves(positions)?)));
        let skipped_parent = parent.patch.as_ref().filter(|_| self.on_conflict == OnConflict::Skip);
        let mut statements = vec![format!("DELETE FROM {scratch}")];
        if let Some((table, arrives)) =
            child.patch.as_ref().and_then(|(table, positions)| Some((table, table.arrives(positions)?)))
        {
            let has_parent =
                format!("EXISTS (SELECT 1 FROM {} t WHERE {})", quote_table(parent.name), refers("b", "t"));
            statements.push(format!(
                "INSERT INTO {scratch} (number, shape, n, value, has_parent) SELECT {}, b.rowback_shape, b.rowback_n, {}, \
                 {has_parent} FROM {} b WHERE {arrives} AND {}{}",
                table.number,
                value("b", &child),
                table.staging("back"),
                all(child.columns.iter().map(|name| format!("b.{name} IS NOT NULL"))),
                if parent_leaves.is_some() || skipped_parent.is_some() { String::new() } else { format!(" AND NOT {has_parent}") },
            ));
        }
        if let Some((table, leaves)) = &parent_leaves {
            let (was, gone) = (table.staging("was"), value("w", &parent));
            let row =
                child.patch.as_ref().map_or("NULL".into(), |(child, _)| child.digest("t", child.layout.identifying()));
            statements.extend([
                format!("UPDATE {was} w STRAIGHT_JOIN {scratch} x ON x.value = {gone} SET x.has_parent = FALSE WHERE {leaves}"),
                format!(
                    "INSERT INTO {scratch} (number, shape, n, value, digest) SELECT {}, w.rowback_shape, w.rowback_n, {gone}, \
                     {row} FROM {was} w STRAIGHT_JOIN {} t ON {} WHERE {leaves}",
                    table.number,
                    quote_table(child.name),
                    refers("t", "w"),
                ),
            ]);
            statements.extend(child.patch.as_ref().and_then(|(child, positions)| {
                let (row, leaves) = (child.digest("w", child.layout.identifying()), child.leaves(positions)?);
                Some(format!(
                    "DELETE x FROM {} w STRAIGHT_JOIN {scratch} x ON x.digest = {row} WHERE {leaves}",
                    child.staging("was")
                ))
            }));
        }
        if statements.len() == 1 {
            return None;
        }
        statements.extend(parent.patch.as_ref().and_then(|(table, positions)| {
            let (back, comes) = (table.staging("back"), value("b", &parent));
            Some(format!(
                "DELETE x FROM {back} b STRAIGHT_JOIN {scratch} x ON x.value = {comes} WHERE {}",
                table.arrives(positions)?
            ))
        }));
        statements.extend(skipped_parent.map(|(table, _)| {
            format!(
                "UPDATE {} b STRAIGHT_JOIN {scratch} x ON x.value = {} SET x.has_parent = FALSE WHERE b.rowback_shape = {FORGONE}",
                table.staging("back"),
                value("b", &parent)
            )
        }));
        statements
            .push(self.blame(&format!("a row of {name} would have no parent in {}, by {}", key.parent, key.name)));
        Some(statements)
    }

    fn ends<'a>(&'a self, name: &'a TableName, def: &TableDef, key: &'a ForeignKey) -> Option<(End<'a>, End<'a>)> {
        let positions = key.columns.iter().map(|id| def.position(*id)).collect::<Option<Vec<_>>>()?;
        let names = |def: &TableDef, positions: &[usize]| {
            positions.iter().map(|it| quote_identifier(&def.columns[*it].name)).collect_vec()
        };
        let parent = self.table(&key.parent).map(|table| (table, referenced(&table.layout.def, key)));
        let parent_columns = match &key.parent_columns[..] {
            [] => self.relatives.get(&key.parent).map(|def| names(def, &referenced(def, key)))?,
            columns => columns.iter().map(|name| quote_identifier(name)).collect(),
        };
        let child =
            End { name, columns: names(def, &positions), patch: self.table(name).map(|table| (table, positions)) };
        Some((child, End { name: &key.parent, columns: parent_columns, patch: parent }))
    }

    fn blame(&self, cause: &str) -> String {
        let (faults, scratch) = (self.faults(), self.scratch());
        format!(
            "INSERT IGNORE INTO {faults} SELECT number, shape, n, {} FROM {scratch} WHERE NOT has_parent",
            quoted(cause)
        )
    }
}

impl TablePatch {
    /// Whether any update can take a unique value from a row that another is to have.
    pub(super) fn may_lift(&self) -> bool {
        let unique = self.layout.def.indexes.iter().filter(|index| index.kind == IndexKind::Unique);
        let positions = unique.flat_map(|index| sources_of_index(&self.layout.def, index)).collect_vec();
        let sets = |position: &usize| positions.contains(position) && !self.layout.is_in_key(*position);
        !self.layout.sends_events
            && self.shapes.iter().any(|(it, _)| it.action == Action::Update && it.columns.iter().any(sets))
    }

    /// Computes the generated columns that constraints use, in the rows as they are to be.
    fn generate(&self) -> Vec<String> {
        let def = &self.layout.def;
        let unique = def.indexes.iter().filter(|index| index.kind == IndexKind::Unique).flat_map(|index| &index.parts);
        let texts = unique.map(|part| part_text(def, part)).chain(checks(def).map(|(_, expression)| expression.into()));
        let compute = |position: usize| {
            let expression =
                &Some(self.column(position)).filter(|it| !it.is_period_bound())?.generated.as_ref()?.expression;
            let (name, arrives) = (self.list("", &[position]), self.arrives(&sources(def, expression))?);
            Some(format!("UPDATE {} b SET {name} = ({expression}) WHERE {arrives}", self.staging("back")))
        };
        texts.flat_map(|text| used(def, &text)).sorted().dedup().filter_map(compute).collect()
    }

    /// The condition on `b` for the changes that give a row values in these columns.
    fn arrives(&self, positions: &[usize]) -> Option<String> {
        let more = if self.layout.key.is_some() { "" } else { " AND b.rowback_wanted > b.rowback_copies" };
        Some(self.shapes_where("b", |shape| shape.action != Action::Delete && self.sets(shape, positions))? + more)
    }

    /// The condition on `w` for the changes that take a row's values in these columns away.
    fn leaves(&self, positions: &[usize]) -> Option<String> {
        self.shapes_where("w", |shape| shape.action != Action::Insert && self.sets(shape, positions))
    }

    fn sets(&self, shape: &Shape, positions: &[usize]) -> bool {
        let is_whole = matches!(shape.action, Action::Delete | Action::Insert);
        positions.iter().all(|it| shape.columns.contains(it))
            && (is_whole || !positions.iter().all(|it| self.layout.is_in_key(*it)))
    }

    fn shapes_where(&self, alias: &str, is_meant: impl Fn(&Shape) -> bool) -> Option<String> {
        let places = self.shapes.iter().positions(|(shape, _)| is_meant(shape)).join(", ");
        (!places.is_empty()).then(|| format!("{alias}.rowback_shape IN ({places})"))
    }
}

//! Applying the clauses of `CREATE TABLE` and `ALTER TABLE` to a definition, in the server's order.

mod algorithm;
mod column;
mod columns;
mod constraints;
mod indexes;
mod partitions;
mod versioning;
mod work;

pub use self::algorithm::{Algorithm, survive_copy};
use super::effect::{RowEffect, row_effect, unknown_columns};
use super::error::Result;
use super::syntax::{Change, CollationSpec, Constraint, ItemKind};
use super::{Context, DdlError};
use crate::schema::same_name;
use crate::{Collation, Column, ColumnId, ColumnType, Guess, TableDef, TableName};

/// Twice the most columns that a table can have: enough to drop them all and add as many.
const MAX_CLAUSES: usize = 8192;

/// The body of a `CREATE TABLE`.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub(super) changes: Vec<Change>,
}

/// The clauses of an `ALTER TABLE`.
#[derive(Clone, Debug, PartialEq)]
pub struct Alter {
    pub(super) changes: Result<Vec<Change>>,
    pub(super) rename_to: Option<TableName>,
    /// Its clauses then say only which partition goes or comes.
    pub conversion: Option<Conversion>,
}

/// MariaDB's `CONVERT PARTITION` and `CONVERT TABLE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conversion {
    /// A partition becomes the other table.
    ToTable,
    /// The other table becomes a partition.
    ToPartition,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Altered {
    pub def: TableDef,
    pub rows: RowEffect,
    /// The columns in which the rows now hold what the log does not tell, whatever `rows` says.
    pub unknown_columns: Vec<ColumnId>,
}

impl Definition {
    pub fn build(&self, name: &TableName, database_collation: &Collation, context: &Context) -> Result<TableDef> {
        let mut empty = TableDef::new(Vec::new(), database_collation.clone());
        empty.guess = if context.guesses_database_collation { Guess::Charset } else { Guess::Nothing };
        let editor = Editor { name, database: &name.database, old: &empty, database_collation, context };
        let mut def = editor.edit(&self.changes)?;
        def.columns.iter_mut().for_each(|column| column.fill = None);
        if context.is_servers_text {
            def.doubt_labels();
        }
        Ok(def)
    }
}

impl Alter {
    pub fn rename_to(&self) -> Option<&TableName> {
        self.rename_to.as_ref()
    }

    /// Fails also if the clauses were not understood. `name` is the table's name before the statement: `RENAME TO` is
    /// left to [`TableDef::renamed`].
    pub fn apply(
        &self,
        name: &TableName,
        def: &TableDef,
        database_collation: &Collation,
        context: &Context,
    ) -> Result<Altered> {
        let changes = self.changes.as_ref().map_err(Clone::clone)?;
        let database = &self.rename_to.as_ref().unwrap_or(name).database;
        let new = Editor { name, database, old: def, database_collation, context }.edit(changes)?;
        let unknown_columns = unknown_columns(def, &new, context);
        Ok(Altered { rows: row_effect(def, &new, &unknown_columns, changes), unknown_columns, def: new })
    }
}

/// One statement at work on one table. Its clauses name things as they are in `old`, whatever their order.
struct Editor<'a> {
    name: &'a TableName,
    /// Where the table is after the statement.
    database: &'a str,
    old: &'a TableDef,
    database_collation: &'a Collation,
    context: &'a Context,
}

impl Editor<'_> {
    fn edit(&self, changes: &[Change]) -> Result<TableDef> {
        if changes.len() > MAX_CLAUSES {
            return Err(DdlError::Unsupported(format!("a statement with over {MAX_CLAUSES} clauses")));
        }
        let mut def = self.old.clone();
        def.checks = self.old.named_checks(self.name, self.context.flavor);
        def.checks_are_copies = false;
        let convert_to = self.edit_options(&mut def, changes)?;
        if let Some(id) = def.collation.unknown_id() {
            return Err(DdlError::Unsupported(format!("the server's collation, of id {id},")));
        }
        let changes = self.effective(changes);
        self.edit_columns(&mut def, &changes, convert_to.as_ref())?;
        versioning::edit(&mut def, &changes);
        self.drop_constraints(&mut def, &changes)?;
        self.follow_renamed_columns(&mut def, &changes);
        let constraints = self.added_constraints(&def, &changes);
        self.edit_indexes(&mut def, &changes, &constraints)?;
        self.add_constraints(&mut def, &constraints)?;
        self.respell_expressions(&mut def);
        self.settle_fills(&mut def);
        partitions::edit(&mut def.partitioning, &changes)?;
        // It stores text: six digits of the one, and the other in the zone of whoever wrote it.
        let is_altered =
            |column: &Column| matches!(column.data_type, ColumnType::Float { .. } | ColumnType::Timestamp { .. });
        if def.engine == "CSV" && def.columns.iter().any(is_altered) {
            return Err(DdlError::Unsupported("a FLOAT or TIMESTAMP in the CSV engine, which alters them,".into()));
        }
        Ok(def)
    }

    /// Gives the collation that `CONVERT TO` names, if there is one.
    fn edit_options(&self, def: &mut TableDef, changes: &[Change]) -> Result<Option<Collation>> {
        let (mut default, mut converted) = (CollationSpec::default(), CollationSpec::default());
        for change in changes {
            match change {
                Change::Versioning(versioned) => def.versioned = *versioned,
                Change::Engine(engine) => def.engine.clone_from(engine),
                Change::Option { name, value: Some(value) } => drop(def.options.insert(name.clone(), value.clone())),
                Change::Option { name, value: None } => drop(def.options.remove(name)),
                Change::DefaultCollation(spec) => default.merge(spec),
                Change::ConvertText(spec) => converted.merge(spec),
                _ => {}
            }
        }
        let is_guess = |spec: &CollationSpec| {
            spec.database_charset && !spec.names_charset() && self.context.guesses_database_collation
        };
        if is_guess(&converted) {
            return Err(DdlError::Unsupported("converting to a database's character set that is not known".into()));
        }
        if is_guess(&default) {
            def.guess = Guess::Charset;
        } else if default.is_given() || converted.is_given() {
            def.guess = Guess::Nothing;
        }
        let resolve = |spec: &CollationSpec, inherited| spec.resolve(inherited, self.database_collation, self.context);
        let convert_to = converted.is_given().then(|| resolve(&converted, &self.old.collation)).transpose()?;
        def.collation = resolve(&default, convert_to.as_ref().unwrap_or(&self.old.collation))?;
        Ok(convert_to)
    }

    /// The clauses less those on columns that `IF EXISTS` or `IF NOT EXISTS` turns off.
    fn effective<'c>(&self, changes: &'c [Change]) -> Vec<&'c Change> {
        let mut effective: Vec<&Change> = Vec::new();
        for change in changes {
            let applies = match change {
                Change::AddColumn { column, if_not_exists: true, .. } => {
                    let is_same = |earlier: &&Change| {
                        earlier.column().is_some_and(|earlier| same_name(&earlier.name, &column.name))
                    };
                    self.old.column_named(&column.name).is_none() && !effective.iter().any(is_same)
                }
                Change::ReplaceColumn { name, if_exists: true, .. }
                | Change::AdjustColumn { name, if_exists: true, .. }
                | Change::Drop { kind: ItemKind::Column, name, if_exists: true } => {
                    self.old.column_named(name).is_some()
                }
                _ => true,
            };
            effective.extend(applies.then_some(change));
        }
        effective
    }

    /// The new constraints in the order written, those on columns included.
    fn added_constraints<'c>(&self, def: &TableDef, changes: &[&'c Change]) -> Vec<&'c Constraint> {
        let mut constraints = Vec::new();
        for change in changes {
            match change {
                Change::AddConstraint { constraint, if_not_exists: true } if constraints::exists(def, constraint) => {}
                Change::AddConstraint { constraint, .. } => constraints.push(constraint),
                _ => constraints.extend(change.column().iter().flat_map(|column| &column.attributes.constraints)),
            }
        }
        constraints
    }
}

fn missing(kind: &str, name: &str) -> DdlError {
    DdlError::Mismatch(format!("it has no {kind} named {name}"))
}

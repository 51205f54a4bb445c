//! Databases, tables and partitions.

use itertools::Itertools;
use rowback_engine::Stamp;
use rowback_formats::{ObjectKind, Partition, TableDef, TableName};

use super::{Binder, Row, Subject, row};
use crate::Result;

/// The table options that `CREATE_OPTIONS` leaves out.
const UNLISTED_OPTIONS: [&str; 3] = ["AUTO_INCREMENT", "COMMENT", "TABLESPACE"];

impl Binder {
    pub(super) fn schema_rows(&self, at: Stamp) -> Result<Vec<Row>> {
        let describe = |database: rowback_engine::Database| {
            row! {
                CATALOG_NAME: "def",
                SCHEMA_NAME: database.name,
                DEFAULT_CHARACTER_SET_NAME: database.collation.as_ref().map(|collation| collation.charset().name()),
                DEFAULT_COLLATION_NAME: database.collation.as_ref().map(|collation| collation.name()),
                DEFAULT_ENCRYPTION: false,
            }
        };
        Ok(self.source.databases(at)?.into_iter().map(describe).collect())
    }

    /// A table whose definition is not known is listed all the same.
    pub(super) fn table_rows(&self, subject: Subject, at: Stamp) -> Result<Vec<Row>> {
        let views = self.source.objects(at)?.into_iter().filter(|(kind, ..)| *kind == ObjectKind::View);
        let tables = self.source.table_names(at)?.into_iter().map(|name| (name, false));
        let names = tables.chain(views.map(|(_, name, _)| (name, true))).filter(|(name, _)| subject.covers(name));
        let describe = |(name, is_view): (TableName, bool)| {
            let details = match is_view {
                true => row! { TABLE_TYPE: "VIEW", TABLE_COMMENT: "VIEW" },
                false => {
                    let def = self.unless_unknown(&name, self.source.definition(&name, at));
                    [row! { TABLE_TYPE: "BASE TABLE" }, def.map(|def| options(&def)).unwrap_or_default()].concat()
                }
            };
            [row! { TABLE_SCHEMA: name.database, TABLE_NAME: name.table }, details].concat()
        };
        Ok(names.sorted().map(describe).collect())
    }
}

fn options(def: &TableDef) -> Row {
    let listed = def.options.iter().filter(|(name, _)| !UNLISTED_OPTIONS.contains(&name.as_str()));
    let listed = listed.map(|(name, value)| format!("{}={value}", name.to_lowercase()));
    let format = def.options.get("ROW_FORMAT").map(String::as_str).or((def.engine == "InnoDB").then_some("DYNAMIC"));
    row! {
        ENGINE: &def.engine,
        VERSION: 10_u64,
        ROW_FORMAT: format.and_then(|format| format.split_at_checked(1)).map(|(first, rest)| first.to_owned() + &rest.to_lowercase()),
        TABLE_COLLATION: def.collation.name(),
        CREATE_OPTIONS: listed.chain(def.partitioning.as_ref().map(|_| "partitioned".to_owned())).join(" "),
        TABLE_COMMENT: def.comment(),
    }
}

pub(super) fn partitions(name: &TableName, def: &TableDef) -> Vec<Row> {
    let table = row! { TABLE_SCHEMA: &name.database, TABLE_NAME: &name.table, PARTITION_COMMENT: "" };
    let Some(partitioning) = &def.partitioning else { return vec![table] };
    let (method, expression) = split_scheme(&partitioning.scheme);
    let inner = partitioning.subpartition_scheme.as_deref().map(split_scheme);
    let scheme = row! {
        PARTITION_METHOD: method,
        PARTITION_EXPRESSION: expression,
        SUBPARTITION_METHOD: inner.map(|(method, _)| method),
        SUBPARTITION_EXPRESSION: inner.and_then(|(_, expression)| expression),
    };
    let mut rows = Vec::new();
    for (index, partition) in listed(&partitioning.partitions, partitioning.count.unwrap_or(1), "p").iter().enumerate()
    {
        let bound = partition.values.as_deref().map(|values| split_scheme(values).1.unwrap_or("MAXVALUE"));
        let own = row! { PARTITION_NAME: &partition.name, PARTITION_ORDINAL_POSITION: index + 1, PARTITION_DESCRIPTION: bound };
        let own = [table.clone(), scheme.clone(), own].concat();
        let count = partitioning.subpartition_count.unwrap_or(inner.is_some().into());
        let parts = listed(&partition.subpartitions, count, &format!("{}sp", partition.name));
        let part = |(index, part): (usize, &Partition)| row! { SUBPARTITION_NAME: &part.name, SUBPARTITION_ORDINAL_POSITION: index + 1 };
        rows.extend(parts.iter().enumerate().map(|each| [own.clone(), part(each)].concat()));
        rows.extend(parts.is_empty().then_some(own));
    }
    rows
}

/// Those that are listed, or else as many as the server numbers.
fn listed(partitions: &[Partition], count: u32, prefix: &str) -> Vec<Partition> {
    const MAX_PARTITIONS: u32 = 8192;
    let numbered = |number| Partition {
        name: format!("{prefix}{number}"),
        values: None,
        options: Vec::new(),
        subpartitions: Vec::new(),
    };
    if partitions.is_empty() { (0..count.min(MAX_PARTITIONS)).map(numbered).collect() } else { partitions.to_vec() }
}

/// The words of `RANGE (id)`, and what is in its parentheses.
fn split_scheme(scheme: &str) -> (&str, Option<&str>) {
    let (words, rest) = scheme.split_once('(').unwrap_or((scheme, ""));
    (words.trim(), rest.strip_suffix(')').filter(|inside| !inside.is_empty()))
}

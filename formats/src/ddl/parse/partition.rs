//! `PARTITION BY`, and the clauses of `ALTER TABLE` that work on partitions and tablespaces.

use super::cursor::Cursor;
use crate::ddl::error::Result;
use crate::ddl::lexer::Kind;
use crate::ddl::quote::quote_text;
use crate::ddl::quote_identifier;
use crate::ddl::syntax::{Change, PartitionChange};
use crate::{Partition, Partitioning};

const UPKEEP: [&str; 4] = ["ANALYZE PARTITION", "CHECK PARTITION", "OPTIMIZE PARTITION", "REBUILD PARTITION"];
const UNLOGGED: [&str; 4] = ["DISCARD PARTITION", "IMPORT PARTITION", "DISCARD TABLESPACE", "IMPORT TABLESPACE"];
const OPTIONS: [&str; 7] =
    ["TABLESPACE", "NODEGROUP", "MAX_ROWS", "MIN_ROWS", "DATA DIRECTORY", "INDEX DIRECTORY", "COMMENT"];
const LOGGING_HINTS: [&str; 2] = ["NO_WRITE_TO_BINLOG", "LOCAL"];

impl Cursor<'_> {
    /// What follows `PARTITION BY`.
    pub(super) fn partitioning(&mut self) -> Result<Partitioning> {
        let scheme = self.partition_scheme()?;
        let count = self.eat("PARTITIONS").then(|| self.number()).transpose()?;
        let subpartition_scheme = self.eat("SUBPARTITION BY").then(|| self.partition_scheme()).transpose()?;
        let subpartition_count = self.eat("SUBPARTITIONS").then(|| self.number()).transpose()?;
        let mut partitions = if self.at("( PARTITION") { self.partitions()? } else { Vec::new() };
        if let Some(values) = partitions.last_mut().and_then(|last| last.values.as_mut())
            && values == "VALUES LESS THAN (MAXVALUE)"
            && !scheme.contains("  COLUMNS(")
        {
            *values = "VALUES LESS THAN MAXVALUE".into();
        }
        Ok(Partitioning {
            scheme,
            count: count.filter(|_| partitions.is_empty()),
            subpartition_scheme,
            subpartition_count: subpartition_count
                .filter(|_| partitions.iter().all(|one| one.subpartitions.is_empty())),
            partitions,
        })
    }

    fn partition_scheme(&mut self) -> Result<String> {
        if self.token.is("SYSTEM_TIME") {
            let start = *self;
            while !self.at_end() && !self.at("( PARTITION") && !self.token.is_any(&["PARTITIONS", "SUBPARTITION"]) {
                self.skip();
            }
            return Ok(start.text_before(self).to_uppercase());
        }
        let methods = ["RANGE", "LIST", "HASH", "LINEAR HASH", "KEY", "LINEAR KEY"];
        let method = self.eat_one_of(&methods).ok_or_else(|| self.expected("RANGE, LIST, HASH or KEY"))?;
        if method.ends_with("KEY") {
            let algorithm = self.eat("ALGORITHM =").then(|| self.number::<u8>()).transpose()?;
            let algorithm = if algorithm == Some(1) { "ALGORITHM = 1 " } else { "" };
            return Ok(format!("{method} {algorithm}({})", self.partition_columns()?));
        }
        if self.eat_any(&["COLUMNS", "FIELDS"]) {
            return Ok(format!("{method}  COLUMNS({})", self.partition_columns()?));
        }
        let mut ahead = *self;
        let expression = self.parenthesized_expression()?;
        Ok(format!("{method} ({})", ahead.parenthesized(Self::column_or_function_of_one).unwrap_or(expression)))
    }

    /// The usual partitioning expressions, spelled as the server shows them.
    fn column_or_function_of_one(&mut self) -> Result<String> {
        let name = self.name()?;
        if !self.token.is("(") {
            return Ok(quote_identifier(&name));
        }
        Ok(format!("{}({})", name.to_lowercase(), quote_identifier(&self.parenthesized(Self::name)?)))
    }

    fn partition_columns(&mut self) -> Result<String> {
        if self.eat("( )") {
            return Ok(String::new());
        }
        // MySQL quotes these names only where it must, and a name that was written bare needs no quotes.
        let names = self.parenthesized_list(|cursor| {
            let is_bare = cursor.token.kind == Kind::Word && !cursor.context.is_mariadb();
            cursor.name().map(|name| if is_bare { name } else { quote_identifier(&name) })
        })?;
        Ok(names.join(","))
    }

    fn partitions(&mut self) -> Result<Vec<Partition>> {
        self.parenthesized_list(|cursor| {
            let mut partition = cursor.partition("PARTITION")?;
            if cursor.token.is("(") {
                partition.subpartitions = cursor.parenthesized_list(|cursor| cursor.partition("SUBPARTITION"))?;
            }
            Ok(partition)
        })
    }

    fn partition(&mut self, keyword: &str) -> Result<Partition> {
        self.expect(keyword)?;
        let (name, values) = (self.name_or_text()?, self.partition_values()?);
        let mut options = Vec::new();
        loop {
            if self.eat_any(&["ENGINE", "STORAGE ENGINE"]) {
                self.engine()?;
            } else if let Some(option) = self.eat_one_of(&OPTIONS) {
                self.eat("=");
                let value = match self.token.kind {
                    Kind::Text => quote_text(&self.text()?),
                    Kind::Number => self.number::<u64>()?.to_string(),
                    _ => quote_identifier(&self.name()?),
                };
                options.push(format!("{option} = {value}"));
            } else {
                return Ok(Partition { name, values, options, subpartitions: Vec::new() });
            }
        }
    }

    fn partition_values(&mut self) -> Result<Option<String>> {
        if let Some(bound) = self.eat_one_of(&["VALUES LESS THAN MAXVALUE", "DEFAULT", "HISTORY", "CURRENT"]) {
            return Ok(Some(bound.into()));
        }
        if self.eat("VALUES IN ( DEFAULT )") {
            return Ok(Some("DEFAULT".into()));
        }
        let Some(relation) = self.eat_one_of(&["VALUES LESS THAN", "VALUES IN"]) else { return Ok(None) };
        let values = self.parenthesized_list(|cursor| {
            let mut ahead = *cursor;
            match ahead.parenthesized_list(Self::partition_value) {
                Ok(row) if row.len() > 1 => {
                    *cursor = ahead;
                    Ok(format!("({})", row.join(",")))
                }
                _ => cursor.partition_value(),
            }
        })?;
        Ok(Some(format!("{relation} ({})", values.join(","))))
    }

    fn partition_value(&mut self) -> Result<String> {
        if let Some(number) = self.computed_bound() {
            return Ok(number.to_string());
        }
        self.eat_one_of(&["MAXVALUE", "NULL"])
            .map_or_else(|| self.expression_until(&[",", ")"]), |word| Ok(word.into()))
    }

    pub(super) fn partition_clause(&mut self, changes: &mut Vec<Change>) -> Result<bool> {
        if self.eat("REPAIR PARTITION") {
            changes.push(Change::Repair);
            self.seek(&[]);
        } else if let Some(clause) = self.eat_one_of(&UNLOGGED) {
            changes.push(Change::UnloggedRows(clause));
            self.seek(&[]);
        } else if self.eat_any(&UPKEEP) {
            self.seek(&[]);
        } else if let Some(change) = self.partition_change()? {
            changes.push(Change::Partitions(change));
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn partition_change(&mut self) -> Result<Option<PartitionChange>> {
        Ok(Some(if self.eat("PARTITION BY") {
            PartitionChange::Replace(Some(self.partitioning()?))
        } else if self.eat("REMOVE PARTITIONING") {
            PartitionChange::Replace(None)
        } else if self.eat("ADD PARTITION") {
            self.eat("IF NOT EXISTS");
            self.eat_any(&LOGGING_HINTS);
            match self.eat("PARTITIONS") {
                true => PartitionChange::Resize(self.number::<u16>()?.into()),
                false => PartitionChange::Add(self.partitions()?),
            }
        } else if self.eat("COALESCE PARTITION") {
            self.eat_any(&LOGGING_HINTS);
            PartitionChange::Resize(-i64::from(self.number::<u16>()?))
        } else if self.eat("DROP PARTITION") {
            self.eat("IF EXISTS");
            PartitionChange::Drop(self.list(Self::name)?)
        } else if self.eat("CONVERT PARTITION") {
            let name = self.name()?;
            self.expect("TO TABLE")?;
            self.table_name()?;
            PartitionChange::Drop(vec![name])
        } else if self.eat("CONVERT TABLE") {
            self.table_name()?;
            self.expect("TO")?;
            let partition = self.partition("PARTITION")?;
            // `WITHOUT VALIDATION` would let in rows that belong elsewhere.
            self.eat("WITH VALIDATION");
            self.expect_end()?;
            PartitionChange::Add(vec![partition])
        } else if self.eat("TRUNCATE PARTITION") {
            PartitionChange::Truncate((!self.eat("ALL")).then(|| self.list(Self::name)).transpose()?)
        } else if self.eat("EXCHANGE PARTITION") {
            let name = self.name()?;
            self.expect("WITH TABLE")?;
            self.table_name()?;
            PartitionChange::Exchange(name)
        } else if self.eat("REORGANIZE PARTITION") {
            self.eat_any(&LOGGING_HINTS);
            let names = self.list(Self::name)?;
            self.expect("INTO")?;
            PartitionChange::Reorganize { names, into: self.partitions()? }
        } else {
            return Ok(None);
        }))
    }
}

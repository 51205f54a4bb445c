//! How a table is partitioned.

use serde::{Deserialize, Serialize};

use super::{is_default, same_name};

/// A `PARTITION BY` clause, in pieces of SQL text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Partitioning {
    /// Such as ``RANGE (`id`)``.
    pub scheme: String,
    /// The number after `PARTITIONS`, where they are not listed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub count: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub subpartition_scheme: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub subpartition_count: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub partitions: Vec<Partition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    pub name: String,
    /// Such as `VALUES LESS THAN (10)`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values: Option<String>,
    /// Such as `COMMENT = 'old'`; never the engine, which is the table's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub subpartitions: Vec<Partition>,
}

impl Partitioning {
    /// For messages.
    pub(crate) fn schemes(&self) -> String {
        self.subpartition_scheme.iter().fold(self.scheme.clone(), |scheme, within| format!("{scheme} and {within}"))
    }

    pub(crate) fn partition(&self, name: &str) -> Option<&Partition> {
        self.partitions.iter().find(|partition| same_name(&partition.name, name))
    }
}

impl Partition {
    /// Whether it takes the values that no other list has.
    pub(crate) fn is_default(&self) -> bool {
        self.values.as_deref() == Some("DEFAULT")
    }
}

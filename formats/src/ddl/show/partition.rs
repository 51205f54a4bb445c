//! The `PARTITION BY` clause of `SHOW CREATE TABLE`.

use super::join_words;
use crate::ddl::quote_identifier;
use crate::{Flavor, Partition, Partitioning};

pub(super) fn clause(partitioning: &Partitioning, engine: &str, flavor: Flavor) -> String {
    let partitions: Vec<_> =
        partitioning.partitions.iter().map(|it| partition("PARTITION", it, engine, flavor)).collect();
    let lines = [
        Some(format!("PARTITION BY {}", partitioning.scheme)),
        partitioning.count.map(|count| format!("PARTITIONS {count}")),
        partitioning.subpartition_scheme.as_ref().map(|scheme| format!("SUBPARTITION BY {scheme}")),
        partitioning.subpartition_count.map(|count| format!("SUBPARTITIONS {count}")),
        (!partitions.is_empty()).then(|| format!("({})", partitions.join(",\n "))),
    ];
    let clause = lines.into_iter().flatten().collect::<Vec<_>>().join("\n");
    match flavor {
        Flavor::MySql if partitioning.scheme.contains("  COLUMNS(") => format!("\n/*!50500 {clause} */"),
        Flavor::MySql => format!("\n/*!50100 {clause} */"),
        Flavor::MariaDb => format!("\n {clause}"),
    }
}

fn partition(keyword: &str, this: &Partition, engine: &str, flavor: Flavor) -> String {
    let name = if flavor == Flavor::MySql && is_never_a_keyword(&this.name) {
        this.name.clone()
    } else {
        quote_identifier(&this.name)
    };
    let heading = [Some(format!("{keyword} {name}")), this.values.clone()];
    if this.subpartitions.is_empty() {
        let options = this.options.iter().cloned().chain([format!("ENGINE = {engine}")]);
        return join_words(heading.into_iter().chain(options.map(Some)));
    }
    let subpartitions: Vec<_> =
        this.subpartitions.iter().map(|it| partition("SUBPARTITION", it, engine, flavor)).collect();
    format!("{}\n ({})", join_words(heading), subpartitions.join(",\n  "))
}

/// MySQL quotes a partition's name only where it must. This errs towards quoting, and knows the usual names: `p0`,
/// `p_2027`, `pmax`.
fn is_never_a_keyword(name: &str) -> bool {
    const RESERVED: [&str; 7] = ["parallel", "partition", "percent_rank", "precision", "primary", "procedure", "purge"];
    let name = name.to_ascii_lowercase();
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_numbered = name.starts_with('s') && name.ends_with(|last: char| last.is_ascii_digit());
    is_word && (is_numbered || (name.starts_with('p') && !RESERVED.contains(&name.as_str())))
}

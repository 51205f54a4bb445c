//! Keeping the list of partitions up to date.

use crate::ddl::DdlError;
use crate::ddl::error::Result;
use crate::ddl::syntax::{Change, PartitionChange};
use crate::schema::same_name;
use crate::{Partition, Partitioning};

const MAX_PARTITIONS: usize = 8192;

pub(super) fn edit(partitioning: &mut Option<Partitioning>, changes: &[&Change]) -> Result<()> {
    for change in changes {
        match (change, partitioning.as_mut()) {
            (Change::Partitions(PartitionChange::Replace(new)), _) => partitioning.clone_from(new),
            (Change::Partitions(PartitionChange::Truncate(_) | PartitionChange::Exchange(_)), Some(_)) => {}
            (Change::Partitions(change), Some(partitioning)) => edit_list(partitioning, change)?,
            (Change::Partitions(_), None) => return Err(DdlError::Mismatch("it is not partitioned".into())),
            _ => {}
        }
    }
    Ok(())
}

fn edit_list(partitioning: &mut Partitioning, change: &PartitionChange) -> Result<()> {
    let was_listed = !partitioning.partitions.is_empty();
    let partitions = &mut partitioning.partitions;
    if !was_listed {
        resize(partitions, partitioning.count.take().unwrap_or(1).into())?;
    }
    let is_among = |partition: &Partition, names: &[String]| names.iter().any(|name| same_name(name, &partition.name));
    match change {
        PartitionChange::Add(added) => {
            let names: Vec<_> = partitions.iter().map(|partition| partition.name.clone()).collect();
            partitions.extend(added.iter().filter(|partition| !is_among(partition, &names)).cloned());
        }
        PartitionChange::Resize(difference) => {
            resize(partitions, partitions.len() as i64 + difference)?;
            if !was_listed {
                partitioning.count = Some(std::mem::take(partitions).len() as u32);
            }
        }
        PartitionChange::Drop(names) => partitions.retain(|partition| !is_among(partition, names)),
        PartitionChange::Reorganize { names, into } => {
            let first = partitions.iter().take_while(|partition| !is_among(partition, names)).count();
            partitions.retain(|partition| !is_among(partition, names));
            partitions.splice(first..first, into.iter().cloned());
        }
        PartitionChange::Replace(_) | PartitionChange::Truncate(_) | PartitionChange::Exchange(_) => {}
    }
    Ok(())
}

/// New partitions get the names that the server gives them.
fn resize(partitions: &mut Vec<Partition>, count: i64) -> Result<()> {
    let count = usize::try_from(count).ok().filter(|count| (1..=MAX_PARTITIONS).contains(count));
    let count = count.ok_or_else(|| DdlError::Mismatch(format!("it must have 1 to {MAX_PARTITIONS} partitions")))?;
    partitions.truncate(count);
    let numbered =
        |number| Partition { name: format!("p{number}"), values: None, options: Vec::new(), subpartitions: Vec::new() };
    partitions.extend((partitions.len()..count).map(numbered));
    Ok(())
}

//! The order in which a patch changes its tables.

use std::collections::BTreeSet;

/// Positions in `parents`, each as early as it can be after those that it lists. In a cycle, the first goes first.
pub(super) fn parents_first(parents: &[Vec<usize>]) -> Vec<usize> {
    let mut children = vec![Vec::new(); parents.len()];
    let mut awaited = vec![0; parents.len()];
    for (child, parents) in parents.iter().enumerate() {
        for parent in parents.iter().filter(|parent| **parent != child) {
            children[*parent].push(child);
            awaited[child] += 1;
        }
    }
    let mut waiting: BTreeSet<_> = (0..parents.len()).map(|table| (awaited[table] > 0, table)).collect();
    let mut order = Vec::new();
    while let Some((_, table)) = waiting.pop_first() {
        order.push(table);
        for &child in &children[table] {
            awaited[child] -= 1;
            if awaited[child] == 0 && waiting.remove(&(true, child)) {
                waiting.insert((false, child));
            }
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_waits_for_its_parents_unless_they_wait_for_it() {
        assert_eq!(parents_first(&[vec![1, 1], vec![3], vec![2], vec![]]), [2, 3, 1, 0]);
        assert_eq!(parents_first(&[vec![1], vec![0], vec![1], vec![]]), [3, 0, 1, 2]);
    }
}

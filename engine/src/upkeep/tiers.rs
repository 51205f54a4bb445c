//! Choosing which of a sequence of files to merge, so that there are few and each byte is rewritten seldom.

use std::ops::Range;

/// So many files of like size are merged into one.
const FAN_IN: usize = 12;

/// Disjoint groups of neighbours, each at most `max_bytes`. If no more files are to come, any that fit are merged.
pub(super) fn groups(sizes: &[u64], max_bytes: u64, is_complete: bool) -> Vec<Range<usize>> {
    let (mut groups, mut start) = (Vec::new(), 0);
    while start < sizes.len() {
        let mut total = 0;
        let fitting = sizes[start..].iter().take_while(|size| {
            total += **size;
            total <= max_bytes
        });
        let group = start..start + fitting.count();
        let (total, largest) =
            (sizes[group.clone()].iter().sum::<u64>(), sizes[group.clone()].iter().max().unwrap_or(&0));
        let is_worth_it = match group.end < sizes.len() {
            _ if is_complete => true,
            true => largest * 2 <= total,
            false => group.len() >= FAN_IN && largest * 4 <= total,
        };
        if group.len() > 1 && is_worth_it {
            start = group.end;
            groups.push(group);
        } else {
            start += 1;
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn a_stream_of_small_files_stays_few_and_is_rewritten_seldom() {
        let (mut random, mut sizes, mut rewritten, mut written) = (StdRng::seed_from_u64(1), Vec::new(), 0, 0);
        for _ in 0..20_000 {
            sizes.push(1 << random.random_range(6..14));
            written += sizes[sizes.len() - 1];
            for group in groups(&sizes, 16 << 20, false).into_iter().rev() {
                let merged: u64 = sizes[group.clone()].iter().sum();
                sizes.splice(group, [merged]);
                rewritten += merged;
            }
            assert!(sizes.len() < 64, "{sizes:?}");
        }
        assert!(rewritten < 6 * written, "{rewritten} for {written}");
    }

    #[test]
    fn the_files_of_a_finished_log_are_merged_as_far_as_they_fit() {
        assert_eq!(groups(&[9, 1, 5, 20, 3, 3, 3], 10, true), [0..2, 4..7]);
        assert!(groups(&[10, 5, 20, 9], 10, true).is_empty());
    }
}

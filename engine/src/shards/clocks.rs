//! Setting right the times of a shard whose clock is plainly off.

use std::collections::HashMap;

use rowback_formats::temporal::MICROS_PER_SECOND;

use super::Shard;

/// Below this, a slow reply could pass for a skew.
const MIN_SKEW_SECONDS: i64 = 2;

/// By each shard's name, how far its clock is ahead of the global log's. `None` until every server has told its time.
pub(super) fn skews(shards: &[Shard]) -> Option<HashMap<&str, i64>> {
    let offsets = shards.iter().map(|shard| shard.monitor.health().clock_offset_micros).collect::<Option<Vec<_>>>()?;
    Some(shards.iter().map(|shard| shard.name.as_str()).zip(relative(&offsets)).collect())
}

/// The global log keeps to the shard whose clock is nearest to this machine's, which may itself be the odd one.
fn relative(offsets_micros: &[i64]) -> impl Iterator<Item = i64> {
    let reference = offsets_micros.iter().copied().min_by_key(|offset| offset.abs()).unwrap_or(0);
    offsets_micros.iter().map(move |offset| {
        let seconds = (offset - reference + MICROS_PER_SECOND / 2).div_euclid(MICROS_PER_SECOND);
        if seconds.abs() < MIN_SKEW_SECONDS { 0 } else { seconds * MICROS_PER_SECOND }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_seconds_between_the_shards_count() {
        let skews = |offsets: [i64; 3]| Vec::from_iter(relative(&offsets));
        assert_eq!(skews([300, -900_000, 3_600_000_700]), [0, 0, 3_600_000_000]);
        assert_eq!(skews([-60_000_000, -60_000_400, -65_000_100]), [0, 0, -5_000_000]);
    }
}

//! When a dump was completed. It says so to the second, in its client's zone, which it does not name.

use rowback_formats::TimeZone;
use rowback_formats::temporal::{DateTime, MICROS_PER_SECOND};

/// Every zone is a whole number of these from UTC, and at most [`MAX_OFFSET_SECONDS`].
const ZONE_STEP_SECONDS: i64 = 15 * 60;
const MAX_OFFSET_SECONDS: i64 = 14 * 60 * 60;
/// A file's time comes from a clock that moves in steps.
const FILE_CLOCK_STEP_MICROS: i64 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Completion {
    /// No row was read after this.
    pub micros: i64,
    /// That of the client's zone from UTC.
    pub offset_seconds: i64,
}

impl Completion {
    /// A file that was last written in that very second, in any zone, tells both the zone and the instant. A copy's time
    /// is later, and does no harm if it happens to fit. Otherwise the client's clock is taken to be in `zone`.
    pub(super) fn of(stated_seconds: i64, written_micros: Option<i64>, zone: TimeZone) -> Option<Self> {
        let by_file = written_micros.and_then(|micros| {
            let (seconds, fraction) = (micros.div_euclid(MICROS_PER_SECOND), micros.rem_euclid(MICROS_PER_SECOND));
            let mut offsets = [seconds, seconds - 1].into_iter().map(|seconds| stated_seconds - seconds);
            let offset_seconds =
                offsets.find(|offset| offset % ZONE_STEP_SECONDS == 0 && offset.abs() <= MAX_OFFSET_SECONDS)?;
            // Some ways of copying keep only the second.
            let margin = if fraction == 0 { MICROS_PER_SECOND - 1 } else { FILE_CLOCK_STEP_MICROS };
            Some(Self { micros: micros + margin, offset_seconds })
        });
        by_file.or_else(|| {
            let start = zone.to_utc(DateTime::decode(stated_seconds * MICROS_PER_SECOND)).ok()?;
            Some(Self {
                micros: start + MICROS_PER_SECOND - 1,
                offset_seconds: stated_seconds - start / MICROS_PER_SECOND,
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_time_counts_only_if_it_is_the_stated_one_in_some_zone() {
        let (stated, hour) = (1_800_000_000, 3600);
        let of = |written: i64| {
            Completion::of(stated, Some(written), TimeZone::UTC).map(|it| (it.micros, it.offset_seconds))
        };
        let west = (stated + 5 * hour) * MICROS_PER_SECOND;
        assert_eq!(of(west + 250_000), Some((west + 260_000, -5 * hour)));
        assert_eq!(of(west), Some((west + 999_999, -5 * hour)));
        assert_eq!(of(west + 7 * MICROS_PER_SECOND), Some((stated * MICROS_PER_SECOND + 999_999, 0)));
    }
}

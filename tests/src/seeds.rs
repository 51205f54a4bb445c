//! The seeds that a run of the random tests was asked for.

use std::ops::Range;

use anyhow::{Context, Result};

/// `$ROWBACK_SEEDS`, if it is set.
pub fn chosen_seeds() -> Result<Option<Range<u64>>> {
    let parse = |text: String| {
        let (first, end) = text.split_once("..")?;
        Some(first.parse().ok()?..end.parse().ok()?)
    };
    std::env::var("ROWBACK_SEEDS").ok().map(|text| parse(text).context("ROWBACK_SEEDS is like 100..500")).transpose()
}

//! The engine against a simple model: seeded histories, ingested in random ways, and read back in every way.
//!
//! `ROWBACK_SEEDS=100..500` runs other seeds than the usual few.

// Only `#[test]` functions are exempt by themselves, and their helpers fail in the same way.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod binlog;
mod check;
mod delivery;
mod dump;
mod intervals;
mod model;
mod story;

use std::thread;

use rand::prelude::*;

use crate::check::Check;
use crate::delivery::{Given, Site, random_deliveries};
use crate::story::{Size, Story};

#[test]
fn inputs_in_any_order_give_the_model_as_soon_as_they_can() {
    for_seeds([0, 1, 2, 3, 4, 5, 18, 23], |random| {
        let story = Story::new(random, Size::SMALL);
        for _ in 0..2 {
            deliver_and_check(&story, random);
        }
    });
}

#[test]
fn statements_larger_than_memory_give_the_model() {
    for_seeds(0..1, |random| deliver_and_check(&Story::new(random, Size::LARGE), random));
}

#[test]
fn two_handles_that_ingest_and_compact_at_once_give_the_model() {
    for_seeds(0..2, |random| {
        let story = Story::new(random, Size::SMALL);
        let site = Site::new(random);
        thread::scope(|scope| {
            for _ in 0..2 {
                let (story, site, mut random) = (&story, &site, StdRng::from_rng(random));
                scope.spawn(move || {
                    let (archive, mut given) = (site.open(), Given::default());
                    for delivery in random_deliveries(story, &mut random) {
                        delivery.ingest(story, &archive);
                        given.add(&delivery);
                        site.compact_shared(&archive, story.size.tile_rows(&mut random));
                        Check::new(story, &archive, &given).some(&mut random);
                    }
                });
            }
        });
        Check::new(&story, &site.open(), &Given::everything(&story)).all(random);
    });
}

fn deliver_and_check(story: &Story, random: &mut StdRng) {
    let site = Site::new(random);
    let (mut archive, mut given) = (site.open(), Given::default());
    for delivery in random_deliveries(story, random) {
        delivery.ingest(story, &archive);
        given.add(&delivery);
        if random.random_bool(0.3) {
            let objects = site.objects();
            assert!(delivery.ingest(story, &archive).unchanged, "a repeated ingest says that it brought news");
            assert_eq!(site.objects(), objects, "a repeated ingest wrote to the archive");
        }
        if random.random_bool(0.3) {
            site.compact_alone(&archive, story.size.tile_rows(random));
        }
        if random.random_bool(0.15) {
            drop(archive);
            site.delete_index();
            archive = site.open();
        }
        Check::new(story, &archive, &given).some(random);
    }
    Check::new(story, &archive, &given).all(random);
    site.compact_alone(&archive, story.size.tile_rows(random));
    Check::new(story, &archive, &given).all(random);
}

/// The runner shows what a test printed only if it fails: then the last seed printed is the one at fault.
fn for_seeds(usual: impl IntoIterator<Item = u64>, test: impl Fn(&mut StdRng)) {
    let chosen = rowback_tests::chosen_seeds().unwrap();
    for seed in chosen.map_or_else(|| usual.into_iter().collect(), Vec::from_iter) {
        println!("ROWBACK_SEEDS={seed}..{}", seed + 1);
        test(&mut StdRng::seed_from_u64(seed));
    }
}

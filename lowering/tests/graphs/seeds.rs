//! `HDLGEN_SEEDS=100..900` runs other seeds than a test's own, and `7..8` runs one again.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rayon::prelude::*;

pub fn for_each_seed(default: Range<u64>, test: impl Fn(u64) + Sync) {
    let seeds = std::env::var("HDLGEN_SEEDS").map_or(default, |text| {
        let (first, end) = text.split_once("..").expect("HDLGEN_SEEDS looks like 100..900");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let fails = |&seed: &u64| {
        catch_unwind(AssertUnwindSafe(|| test(seed)))
            .inspect_err(|_| eprintln!("seed {seed} failed\n"))
            .is_err()
    };
    let failed: Vec<u64> = seeds.into_par_iter().filter(fails).collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

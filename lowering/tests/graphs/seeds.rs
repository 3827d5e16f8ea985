//! `HDLGEN_SEEDS=100..900` runs other seeds than a test's own, and `7..8` runs one again.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;

pub fn for_each_seed(default: Range<u64>, test: impl Fn(u64) + Sync) {
    let seeds = Mutex::new(std::env::var("HDLGEN_SEEDS").map_or(default, |text| {
        let (first, end) = text.split_once("..").expect("HDLGEN_SEEDS looks like 100..900");
        first.parse().unwrap()..end.parse().unwrap()
    }));
    let failed = Mutex::new(Vec::new());
    let work = || {
        for seed in std::iter::from_fn(|| seeds.lock().unwrap().next()) {
            if catch_unwind(AssertUnwindSafe(|| test(seed))).is_err() {
                eprintln!("seed {seed} failed\n");
                failed.lock().unwrap().push(seed);
            }
        }
    };
    // Rayon's threads are shared, so what they print would go to another test's output.
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let failed = failed.into_inner().unwrap();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

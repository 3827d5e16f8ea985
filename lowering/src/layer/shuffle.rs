//! A reordering as the hardware sees it: runs of channels that move together.

use std::sync::OnceLock;

use itertools::Itertools;
use network::integer::{Reorder, Shape, factorise};
use num_integer::gcd;
use primitives::Route;

#[derive(Debug)]
pub struct Shuffle {
    input: Shape,
    /// The most channels that always stay together.
    pub run: usize,
    /// For each run of the result, the operand's.
    sources: Vec<Option<u32>>,
    /// If every pixel only takes channels of its own, and all take the same: which.
    pub picks: Option<Vec<Option<u32>>>,
    /// For each number of pixels in the operand's beats.
    routes: Vec<OnceLock<Route>>,
}

impl Shuffle {
    pub fn new(reorder: &Reorder, input: Shape) -> Self {
        let (places, output) = (reorder.places(), reorder.frame);
        let goes_on = |n: usize| n > 0 && places[n] == places[n - 1].map(|place| place + 1);
        let starts = (0..places.len()).filter(|&n| !goes_on(n));
        let run = starts.fold(gcd(input.channels, output.channels), |run, n| {
            gcd(gcd(run, n), places[n].unwrap_or(0) as usize)
        });
        let sources = places.iter().step_by(run).map(|place| place.map(|place| place / run as u32));

        let picks = &places[..output.channels];
        let takes_own = |(pixel, own): (usize, &[Option<u32>])| {
            let start = (pixel * input.channels) as u32;
            own.iter().copied().eq(picks.iter().map(|pick| pick.map(|channel| start + channel)))
        };
        let is_pixelwise = (input.rows, input.columns) == (output.rows, output.columns)
            && picks.iter().flatten().all(|&channel| (channel as usize) < input.channels)
            && places.chunks(output.channels).enumerate().all(takes_own);
        Self {
            input,
            run,
            sources: sources.collect(),
            picks: is_pixelwise.then(|| picks.to_vec()),
            routes: (0..input.columns).map(|_| OnceLock::new()).collect(),
        }
    }

    pub fn route(&self, pixel_lanes: usize) -> &Route {
        self.routes[pixel_lanes - 1].get_or_init(|| {
            let (columns, runs) = (self.input.columns, self.input.channels / self.run);
            let place = |source: u32| {
                let (pixel, run) = (source as usize / runs, source as usize % runs);
                let (row, column) = (pixel / columns, pixel % columns);
                let vector = row * columns.div_ceil(pixel_lanes) + column / pixel_lanes;
                ((vector * runs + run) << Route::pixel_bits(pixel_lanes) | (column % pixel_lanes))
                    as u32
            };
            let places = self.sources.iter().map(|source| source.map(place)).collect_vec();
            Route::new(&factorise(places), pixel_lanes)
        })
    }
}

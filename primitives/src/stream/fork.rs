//! One stream for several readers.

use hdl::{Expr, Module, Result};
use itertools::Itertools;

use crate::{Resources, Site};

/// Its outputs are `m0`, `m1` and so on.
#[derive(Clone, Copy, Debug)]
pub struct Fork {
    pub width: usize,
    pub branches: usize,
}

impl Fork {
    pub fn cost(self) -> Resources {
        Resources::logic(2 * self.branches + 2, self.branches)
    }

    pub fn build(self, site: &Site) -> Result<Module> {
        let mut m = site.module(
            "Fork: offers each beat to every branch, and takes it once all of them have. No branch \
             waits for another to be ready.",
            &[],
        );
        let input = m.input_stream("s", self.width);
        let outputs = (0..self.branches).map(|n| m.output_stream(&format!("m{n}"), self.width));
        let outputs = outputs.collect_vec();

        m.section("Which branches have taken the beat on offer.");
        let served = (0..self.branches).map(|n| m.net(&format!("served{n}"), 1)).collect_vec();
        let done = outputs.iter().zip(&served).map(|(output, served)| served | &output.ready);
        m.assign(&input.ready, Expr::all(done));
        for (output, served) in outputs.iter().zip(&served) {
            m.assign(&output.data, &input.data);
            m.assign(&output.valid, &input.valid & !served);
            m.register(served).reset(0).when(&input.moves(), 0).when(&output.moves(), 1);
        }
        m.finish()
    }
}

//! A seed's random network, with samples, a custom layer's hardware, and random parallelism.

use std::collections::BTreeMap;

use flow::{CustomLayer, Simulation, Simulator};
use itertools::Itertools;
use lowering::{Block, Datapath, Goal, LayerOptions, LayerSummary, MemoryKind, Request, Summary};
use network::Diagnostic;
use primitives::Resources;
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

use crate::graphs;
use crate::harness::{Case, ROUGH};

const FRAMES: usize = 6;
/// One of each kind of DSP block and memory, large enough for any of the networks.
const BOARDS: [&str; 4] = ["zc706", "zcu102", "vck190", "ulx3s-85f"];

pub struct Drawn {
    pub case: Case,
    pub rng: ChaCha8Rng,
}

impl Drawn {
    pub fn new(seed: u64) -> Self {
        let (mut case, mut rng) = (Case::of(graphs::drawn(seed)), ChaCha8Rng::seed_from_u64(seed));
        // Gains with no common unit are added in a ratio that is all but theirs.
        case.tolerance = 1e-8;
        case.options.board = BOARDS.choose(&mut rng).map(|&board| board.into());
        let block = Block::new(0, Resources::default(), difference::Difference::default);
        case.options.custom = vec![CustomLayer { operator: graphs::difference(), block }];
        Self { case, rng }
    }

    pub fn check(&mut self, simulator: Simulator) -> Simulation {
        let samples = graphs::samples(&self.case.network, &mut self.rng, FRAMES);
        self.case.check(&samples, simulator, ROUGH)
    }

    /// The plan for the case's board and layers, with no design written.
    pub fn plan(&self, goal: Goal) -> Result<Summary, Diagnostic> {
        let Case { graph, options, .. } = &self.case;
        let board = flow::find_board(options.board.as_deref()).unwrap();
        let (capacity, technology) = (board.capacity, board.family.technology());
        let layers = options.layers.clone();
        let request = Request { goal, budget: capacity, capacity, technology, layers };
        let blocks =
            options.custom.iter().map(|it| (it.operator.operator.clone(), it.block.clone()));
        lowering::plan_with(graph, &request, &blocks.collect()).map(|plan| plan.summary())
    }

    /// Gives every layer random options, and changes those that the planner's refusals point at.
    pub fn fix_parallelism(&mut self) {
        let slowest = Goal::Cycles(u64::MAX);
        let layers =
            self.plan(slowest).unwrap_or_else(|e| panic!("{e}\n{}", self.case.graph)).layers;
        let drawn = layers.iter().map(|layer| (layer.name.clone(), self.options(layer)));
        self.case.options.layers = drawn.collect::<BTreeMap<_, _>>();
        while let Err(refusal) = self.plan(slowest) {
            let is_named = |name: &&String| refusal.help.contains(&format!("[layers.{name}]"));
            // Options that outgrow the board are no one layer's fault.
            let is_set =
                |name: &&String| self.case.options.layers[*name] != LayerOptions::default();
            let names = || layers.iter().map(|layer| &layer.name);
            let name = names().find(is_named).or_else(|| names().find(is_set));
            let options = name.and_then(|name| self.case.options.layers.get_mut(name));
            let options = options.filter(|options| **options != LayerOptions::default());
            relax(options.unwrap_or_else(|| panic!("{refusal}\n{}", self.case.graph)), &refusal);
        }
    }

    fn options(&mut self, layer: &LayerSummary) -> LayerOptions {
        let board = flow::find_board(self.case.options.board.as_deref()).unwrap().capacity;
        let rng = &mut self.rng;
        let (has_weights, is_loop) = (!layer.datapath.is_empty(), layer.operation == "recurrence");
        let kernel = layer.operation.rsplit(' ').next().and_then(|last| {
            last.split('x').map(|size| size.parse::<usize>().ok()).collect_array::<2>()
        });
        let datapaths =
            &[Datapath::Dsp, Datapath::Dsp, Datapath::Lut][if board.dsp > 0.0 { 0 } else { 2 }..];
        LayerOptions {
            outputs: has_weights.then(|| rng.random_range(1..=6)),
            inputs: (!is_loop).then(|| rng.random_range(1..=9)),
            taps: kernel.and_then(|[rows, columns]| {
                Some([rows?, columns?].map(|size| rng.random_range(1..=size.min(3))))
            }),
            pixels: (!is_loop).then(|| *[1, 1, 2, 3, 4].choose(rng).unwrap()),
            datapath: (has_weights || layer.operation == "mul")
                .then(|| *datapaths.choose(rng).unwrap()),
            memory: (has_weights && board.bram > 0.0)
                .then(|| *[MemoryKind::Block, MemoryKind::Lut].choose(rng).unwrap()),
        }
    }
}

/// Lowers the count that a refusal names. If it names none, leaves one more choice to the planner.
fn relax(options: &mut LayerOptions, refusal: &Diagnostic) {
    let LayerOptions { outputs, inputs, pixels, .. } = options;
    let mut counts =
        [("`outputs` asks", outputs), ("`pixels` asks", pixels), ("`inputs` asks", inputs)];
    if let Some((_, Some(count))) = counts.iter_mut().find(|it| refusal.cause.starts_with(it.0)) {
        *count = *count * 2 / 3;
    } else if counts.iter_mut().all(|(_, count)| count.take().is_none()) {
        *options = LayerOptions::default();
    }
}

mod difference {
    use rust_hdl_core::prelude::*;

    /// The hardware of `graphs::difference`.
    #[derive(LogicBlock, Default)]
    pub struct Difference {
        pub codes: Signal<In, Bits<12>>,
        pub results: Signal<Out, Bits<8>>,
    }

    impl Logic for Difference {
        #[hdl_gen]
        fn update(&mut self) {
            self.results.next =
                self.codes.val().get_bits::<8>(0) ^ self.codes.val().get_bits::<8>(4);
        }
    }
}

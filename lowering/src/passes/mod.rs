//! From the source graph to the integer graph: one translation, then rewrites of its result.

mod edit;
mod forms;
mod hoist;
mod merge;
mod ports;
mod prune;
mod ranges;
mod runs;
mod straighten;
mod streamline;

use itertools::Itertools;
use network::integer::Graph;
use network::{Diagnostic, Diagnostics, Network};

pub use streamline::error_bound;

pub struct Pass {
    pub name: &'static str,
    pub description: &'static str,
    run: fn(&Network, &mut Graph) -> Result<(), Diagnostics>,
}

/// In the order in which they run. Range analysis and the verifier follow each.
///
/// Pruning and hoisting both leave new maps beside old ones, so merging comes last.
pub const PASSES: &[Pass] = &[
    Pass {
        name: "streamline",
        description: "turn all between a sum and the next quantiser into one map of integers",
        run: streamline::streamline,
    },
    Pass {
        name: "prune-channels",
        description: "remove channels that are constant or that nothing reads",
        run: |_, graph| Ok(prune::prune_channels(graph)?),
    },
    Pass {
        name: "hoist-maps",
        description: "quantise before a max pool, so that it compares narrow codes",
        run: |_, graph| Ok(hoist::hoist_maps(graph)?),
    },
    Pass {
        name: "merge-maps",
        description: "compose neighbouring maps, and drop those that change nothing",
        run: |_, graph| {
            merge::merge_maps(graph);
            Ok(())
        },
    },
];

/// The integer graph that computes what `network` does.
pub fn lower(network: &Network) -> Result<Graph, Diagnostics> {
    run(PASSES, network)
}

/// The integer graph as the pass of this name leaves it.
pub fn lower_through(network: &Network, pass: &str) -> Result<Graph, Diagnostics> {
    let Some(last) = PASSES.iter().position(|known| known.name == pass) else {
        let names = PASSES.iter().map(|known| known.name).join(", ");
        let cause = format!("there is no pass called {pass:?}");
        return Err(Diagnostic::new(cause, format!("the passes are {names}")).into());
    };
    run(&PASSES[..=last], network)
}

fn run(passes: &[Pass], network: &Network) -> Result<Graph, Diagnostics> {
    let mut graph = Graph::default();
    passes.iter().try_for_each(|pass| pass.apply(network, &mut graph))?;
    Ok(graph)
}

/// Applies every pass after the translation.
fn rewrite(network: &Network, graph: &mut Graph) -> Result<(), Diagnostics> {
    PASSES[1..].iter().try_for_each(|pass| pass.apply(network, graph))
}

impl Pass {
    fn apply(&self, network: &Network, graph: &mut Graph) -> Result<(), Diagnostics> {
        (self.run)(network, graph)?;
        for node in graph.dag.node_weights_mut() {
            node.sources = node.sources.drain(..).unique().collect();
        }
        let checked = ranges::analyse(graph).and_then(|()| graph.verify());
        Ok(checked.map_err(|broken| Diagnostic {
            node: broken.node,
            ..Diagnostic::internal(format!("after {}, {}", self.name, broken.cause))
        })?)
    }
}

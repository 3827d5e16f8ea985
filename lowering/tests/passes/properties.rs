//! Random graphs of every operation, lowered and compared with their source.

use network::integer::Map;
use network::scalar::Step;

use crate::graphs::{self, for_each_seed};
use crate::*;

const FRAMES: usize = 8;

/// Lowers a network, and checks it on random samples.
pub fn checked(network: &Network) -> Graph {
    let graph =
        hdlgen_lowering::lower(network).unwrap_or_else(|error| panic!("{error}\n{network}"));
    let error = hdlgen_lowering::error_bound(network);
    let samples = graphs::samples(network, &mut ChaCha8Rng::seed_from_u64(0), FRAMES);
    for frame in 0..FRAMES {
        let inputs = samples.iter().map(|rows| rows.row(frame).to_owned().into_dyn());
        // Gains with no common unit are added in a ratio that is all but theirs.
        assert_within(error + 1e-8, network, &graph, &inputs.collect_vec());
    }
    assert_buildable(&graph);
    graph
}

/// Each channel of each map is monotone, or a table.
fn assert_buildable(graph: &Graph) {
    for id in graph.order() {
        match &graph[id].op {
            Op::Recurrence(recurrence) => assert_buildable(&recurrence.body),
            Op::Map(map @ Map::Steps(channels)) => {
                for (channel, &range) in graph[graph.operands(id)[0]].ranges.iter().enumerate() {
                    let is_table =
                        range.span() < 1 << 16 || matches!(channels[channel][..], [Step::Table(_)]);
                    assert!(
                        is_table || map.is_monotone(channel, range),
                        "{}\n{graph}",
                        graph[id].name
                    );
                }
            }
            _ => {}
        }
    }
}

#[test]
fn random_graphs_keep_their_results() {
    for_each_seed(0..1500, |seed| {
        checked(&graphs::drawn(seed));
    });
}

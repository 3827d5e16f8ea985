//! Range analysis over the whole graph.

use network::Diagnostic;
use network::integer::{Graph, NodeId, Op, Reduce};

/// Derives every shape and range anew from the inputs, so that a rewrite need not maintain them.
pub fn analyse(graph: &mut Graph) -> Result<(), Diagnostic> {
    for id in graph.order() {
        let operands = graph.operands(id);
        let Some(&first) = operands.first() else { continue };
        // A max pool's padding must never win, and its least input is the narrowest such code.
        let least = feeds_pool(graph, id).then(|| graph[first].range().min);
        if let (Op::Window(window), Some(least)) = (&mut graph.dag[id].op, least) {
            window.fill = least;
        }
        let inferred = graph.infer(&graph[id].op, &operands);
        let node = &mut graph.dag[id];
        (node.shape, node.ranges) = inferred.map_err(|error| error.at(&node.name))?;
    }
    Ok(())
}

fn feeds_pool(graph: &Graph, id: NodeId) -> bool {
    graph.readers(id).iter().any(|&reader| matches!(graph[reader].op, Op::Reduce(Reduce::Max)))
}

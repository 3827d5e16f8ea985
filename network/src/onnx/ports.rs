//! Where a model starts and ends, given the user's settings.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::proto;
use crate::Diagnostics;
use crate::import::chosen_outputs;

/// An output's name, and its tensor.
pub type Output<'m> = (&'m str, &'m str);

/// The model's own outputs, unless others are `wanted`, by a tensor's or a node's name.
pub fn outputs<'m>(
    graph: &'m proto::Graph,
    wanted: &'m [String],
) -> Result<Vec<Output<'m>>, Diagnostics> {
    if wanted.is_empty() {
        return Ok(graph.output.iter().map(|output| (&*output.name, &*output.name)).collect());
    }
    let nodes = graph.node.iter().filter_map(|node| {
        Some((&*node.name, node.output.iter().find(|tensor| !tensor.is_empty())?.as_str()))
    });
    let tensors = graph.node.iter().flat_map(|node| &node.output);
    let tensors = tensors.chain(graph.input.iter().map(|input| &input.name));
    let known = tensors.map(|x| (&**x, &**x)).chain(nodes);
    chosen_outputs(wanted, known.filter(|(name, _)| !name.is_empty()))
}

/// The nodes and the tensors on which these tensors depend.
pub fn needed<'m>(
    graph: &'m proto::Graph,
    tensors: impl IntoIterator<Item = &'m str>,
) -> (Vec<&'m proto::Node>, HashSet<&'m str>) {
    needed_after(graph, tensors, &HashSet::new())
}

/// As `needed`, where some tensors are `given`, and so need no node.
pub fn needed_after<'m>(
    graph: &'m proto::Graph,
    tensors: impl IntoIterator<Item = &'m str>,
    given: &HashSet<&str>,
) -> (Vec<&'m proto::Node>, HashSet<&'m str>) {
    let producers: HashMap<&str, usize> = (graph.node.iter().enumerate())
        .flat_map(|(index, node)| node.output.iter().map(move |tensor| (tensor.as_str(), index)))
        .collect();
    let (mut pending, mut tensors) = (tensors.into_iter().collect_vec(), HashSet::new());
    let mut visited = HashSet::new();
    while let Some(tensor) = pending.pop() {
        if !tensor.is_empty() && !given.contains(tensor) && tensors.insert(tensor) {
            let producer = producers.get(tensor).filter(|&&index| visited.insert(index));
            pending.extend(producer.into_iter().flat_map(|&index| reads(&graph.node[index])));
        }
    }
    let is_needed = |node: &&proto::Node| node.output.iter().any(|x| tensors.contains(x.as_str()));
    (graph.node.iter().filter(is_needed).collect(), tensors)
}

/// A node's inputs, and every tensor that its subgraphs mention.
pub fn reads(node: &proto::Node) -> Vec<&str> {
    let inner =
        node.attribute.iter().filter_map(|attribute| attribute.g.as_ref()).flat_map(|graph| {
            graph.node.iter().flat_map(reads).chain(graph.output.iter().map(|output| &*output.name))
        });
    node.input.iter().map(String::as_str).chain(inner).collect()
}

//! Where a model starts and ends, given the user's settings.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;

use super::proto;
use crate::{Diagnostic, Diagnostics};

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
    let nodes = graph.node.iter().rev().filter_map(|node| {
        Some((&*node.name, node.output.iter().find(|tensor| !tensor.is_empty())?.as_str()))
    });
    let tensors = graph.node.iter().flat_map(|node| &node.output);
    let tensors = tensors.chain(graph.input.iter().map(|input| &input.name));
    let mut known: BTreeMap<_, _> = nodes.chain(tensors.map(|x| (&**x, &**x))).collect();
    known.remove("");
    let find = |name: &'m String| {
        let tensor = known.get(name.as_str()).ok_or_else(|| {
            let cause =
                format!("--outputs names {name:?}, but the model has no such tensor or node");
            Diagnostic::new(cause, nearest(name, known.keys().copied()))
        })?;
        Ok((name.as_str(), *tensor))
    };
    let (found, faults): (Vec<_>, Vec<_>) = wanted.iter().unique().map(find).partition_result();
    if faults.is_empty() { Ok(found) } else { Err(Diagnostics(faults)) }
}

fn nearest<'m>(name: &str, known: impl Iterator<Item = &'m str>) -> String {
    let distance = |other: &&str| (!other.contains(name), strsim::levenshtein(name, other));
    let near = known.map(|other| (distance(&other), other)).k_smallest(3);
    format!("the nearest names are {}", near.map(|(_, other)| format!("{other:?}")).join(", "))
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

/// The shape that the user gives for each input, by its name.
pub fn given_shapes<'m>(
    inputs: &[&'m proto::ValueInfo],
    given: &'m BTreeMap<String, Vec<usize>>,
) -> Result<HashMap<&'m str, &'m [usize]>, Diagnostic> {
    let find = |(name, shape): (&String, &'m Vec<usize>)| {
        let is_meant = |input: &&&proto::ValueInfo| {
            input.name == *name || name.is_empty() && inputs.len() == 1
        };
        let input = inputs.iter().find(is_meant).ok_or_else(|| {
            let names = inputs.iter().map(|input| format!("{:?}", input.name)).join(", ");
            let cause = match name.as_str() {
                "" => "--input-shape names no input, and the model has several".into(),
                name => format!("--input-shape names {name:?}, but the model has no such input"),
            };
            Diagnostic::new(cause, format!("its inputs are {names}"))
        })?;
        Ok((input.name.as_str(), &shape[..]))
    };
    given.iter().map(find).collect()
}

/// An input's shape. A dynamic batch is one, and a lone axis is no batch.
pub fn input_shape(
    name: &str,
    stated: Option<&proto::Shape>,
    given: Option<&[usize]>,
) -> Result<Vec<usize>, Diagnostic> {
    let fixed = |axis: &proto::Dimension| {
        axis.dim_value.and_then(|size| usize::try_from(size).ok()).filter(|&size| size > 0)
    };
    let Some(mut axes) = stated.map(|shape| shape.dim.iter().map(fixed).collect_vec()) else {
        let help = format!("give one with --input-shape, as in {name}=1,3,32,32");
        return match given.ok_or_else(|| Diagnostic::new("this input has no shape", help))? {
            whole @ [1, _, ..] => Ok(whole.to_vec()),
            sample => Ok([&[1], sample].concat()),
        };
    };
    let pattern = axes.iter().map(|size| size.map_or("?".into(), |n| n.to_string())).join(",");
    if let Some(given) = given {
        let first = axes.len().checked_sub(given.len()).filter(|&first| first <= 1);
        // A batch of one stands for any batch.
        let agrees = |(axis, &size): (usize, &usize)| {
            axes[axis].is_none_or(|own| own == size) || axis == 0 && size == 1 && axes.len() > 1
        };
        let Some(first) = first.filter(|&first| (first..).zip(given).all(agrees)) else {
            return Err(Diagnostic::new(
                format!(
                    "--input-shape gives {}, and this input is {pattern}",
                    given.iter().join(",")
                ),
                "give every axis, with or without the batch; only those marked ? can change",
            ));
        };
        for (axis, &size) in axes[first..].iter_mut().zip(given) {
            axis.get_or_insert(size);
        }
    }
    if let [batch, _, ..] = &mut axes[..] {
        batch.get_or_insert(1);
    }
    let size = |(axis, size): (usize, Option<usize>)| {
        size.ok_or_else(|| {
            Diagnostic::new(
                format!("axis {axis} of this input has no fixed size"),
                format!("pass --input-shape {name}={pattern}, with a size for each ?"),
            )
        })
    };
    axes.into_iter().enumerate().map(size).collect()
}

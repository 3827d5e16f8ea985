//! Which tensors each layer of a functional model is called with.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::Value;

use super::layer::Layer;
use super::{damaged, json};
use crate::Diagnostic;
use crate::source::NodeId;

/// An argument of a call, with its tensors as `T`.
#[derive(Clone, Debug)]
pub enum Argument<'f, T = NodeId> {
    Tensor(T),
    /// A list or a dictionary with tensors in it, in Keras's order.
    List(Vec<Self>),
    Plain(&'f Value),
}

#[derive(Clone, Debug)]
pub struct Arguments<'f, T = NodeId> {
    pub positional: Vec<Argument<'f, T>>,
    pub named: Vec<(&'f str, Argument<'f, T>)>,
}

/// One result of one call of a layer.
#[derive(Clone, Copy, Debug)]
pub struct Link<'f> {
    pub layer: &'f str,
    pub call: usize,
    pub result: usize,
}

pub struct Wiring<'f> {
    /// Each after those that it reads: the layer's place, the call's number, and its arguments.
    pub calls: Vec<(usize, usize, Arguments<'f, Link<'f>>)>,
    pub inputs: Vec<Link<'f>>,
    /// With their keys, if they are a dictionary.
    pub outputs: Vec<(Option<&'f str>, Link<'f>)>,
}

impl<'f, T: Copy> Argument<'f, T> {
    pub fn tensors(&self) -> Vec<T> {
        match self {
            Self::Tensor(x) => vec![*x],
            Self::List(list) => list.iter().flat_map(Self::tensors).collect(),
            Self::Plain(_) => Vec::new(),
        }
    }

    /// Whether it is anything but `False`, `None` or a list of those.
    pub fn is_set(&self) -> bool {
        let is_unset = |value: &Value| value.is_null() || *value == false;
        !matches!(self, Self::Plain(value) if json::entries(value).iter().all(is_unset))
    }

    fn map<U>(&self, change: &mut impl FnMut(T) -> U) -> Argument<'f, U> {
        match self {
            Self::Tensor(x) => Argument::Tensor(change(*x)),
            Self::List(list) => Argument::List(list.iter().map(|x| x.map(change)).collect()),
            Self::Plain(value) => Argument::Plain(value),
        }
    }
}

impl<'f, T: Copy> Arguments<'f, T> {
    /// Of a layer that gets these tensors and nothing else.
    pub fn of(tensors: &[T]) -> Self {
        let first = match tensors {
            [only] => Argument::Tensor(*only),
            _ => Argument::List(tensors.iter().copied().map(Argument::Tensor).collect()),
        };
        Self { positional: vec![first], named: Vec::new() }
    }

    pub fn tensors(&self) -> Vec<T> {
        let named = self.named.iter().map(|(_, argument)| argument);
        self.positional.iter().chain(named).flat_map(Argument::tensors).collect()
    }

    pub fn map<U>(&self, mut change: impl FnMut(T) -> U) -> Arguments<'f, U> {
        Arguments {
            positional: self.positional.iter().map(|x| x.map(&mut change)).collect(),
            named: self.named.iter().map(|(name, x)| (*name, x.map(&mut change))).collect(),
        }
    }
}

impl<'f> Link<'f> {
    fn parse(value: &'f Value) -> Option<Self> {
        let history = value.pointer("/config/keras_history").unwrap_or(value);
        let number = |at: usize| usize::try_from(history[at].as_u64()?).ok();
        Some(Self { layer: history[0].as_str()?, call: number(1)?, result: number(2)? })
    }
}

fn argument(value: &Value) -> Argument<'_, Link<'_>> {
    let parts = match (Link::parse(value), value) {
        (Some(link), _) => return Argument::Tensor(link),
        (_, Value::Array(list)) if value[0] == "_CONSTANT_VALUE" && list.len() > 2 => {
            return Argument::Plain(&list[2]);
        }
        (_, Value::Array(list)) => list.iter().map(argument).collect(),
        (_, Value::Object(map)) => map.values().map(argument).collect(),
        _ => Vec::new(),
    };
    let is_plain = parts.iter().all(|part| matches!(part, Argument::Plain(_)));
    if is_plain { Argument::Plain(value) } else { Argument::List(parts) }
}

/// Keras 3 stores a call's arguments. Keras 2 stores the first, with the named ones in each of its
/// tensors, and a lone tensor in a list.
fn arguments<'f>(call: &'f Value, layer: &Layer<'f>) -> Arguments<'f, Link<'f>> {
    let (mut positional, named): (Vec<_>, _) = match call["args"].as_array() {
        Some(list) => (list.iter().map(argument).collect(), &call["kwargs"]),
        None => {
            let is_leaf = |value: &Value| value[0].is_string();
            let first = std::iter::successors(Some(call), |value| match value {
                Value::Array(list) if !is_leaf(value) => list.first(),
                Value::Object(map) => map.values().next(),
                _ => None,
            });
            let named = first.last().map_or(&Value::Null, |leaf| &leaf[3]);
            let is_lone = call.as_array().is_some_and(|list| list.len() == 1) && is_leaf(&call[0]);
            (vec![argument(if is_lone { &call[0] } else { call })], named)
        }
    };
    if let (Some(first), Some(inputs)) = (positional.first_mut(), by_input_names(call, layer)) {
        *first = Argument::List(inputs);
    }
    let named = named.as_object().into_iter().flatten();
    Arguments { positional, named: named.map(|(name, x)| (name.as_str(), argument(x))).collect() }
}

/// A model that lists its inputs, and is called with a dictionary, takes each by its name.
fn by_input_names<'f>(call: &'f Value, model: &Layer<'f>) -> Option<Vec<Argument<'f, Link<'f>>>> {
    let given = call.pointer("/args/0").unwrap_or(call).as_object()?;
    let listed = model.config.get("input_layers").filter(|inputs| inputs.is_array())?;
    argument(listed).tensors().iter().map(|input| given.get(input.layer).map(argument)).collect()
}

impl<'f> Wiring<'f> {
    pub fn of(model: &Layer<'f>, is_keras_3: bool) -> Result<Self, Diagnostic> {
        let config = &model.entry["config"];
        let mut calls = Vec::new();
        for (place, layer) in model.inner.iter().enumerate() {
            let list = layer.entry["inbound_nodes"].as_array().into_iter().flatten();
            calls.extend(
                list.enumerate().map(|(number, call)| (place, number, arguments(call, layer))),
            );
        }
        let mut outputs = match &config["output_layers"] {
            Value::Object(map) => map.iter().map(|(key, x)| (Some(key.as_str()), x)).collect(),
            others => vec![(None, others)],
        }
        .into_iter()
        .flat_map(|(key, value)| argument(value).tensors().into_iter().map(move |x| (key, x)))
        .collect_vec();

        // A nested model's calls may count from 1: in Keras 3 only where they are outputs, and in
        // Keras 2 wherever it has an input layer of its own. Something reads each call.
        if is_keras_3 {
            let nested = model.inner.iter().filter(|x| x.is_model() && x.class != "Sequential");
            let nested: Vec<_> = nested.map(|layer| layer.name).sorted().collect();
            for (_, link) in outputs.iter_mut().filter(|x| nested.binary_search(&x.1.layer).is_ok())
            {
                link.call = link.call.saturating_sub(1);
            }
        } else {
            let links = calls.iter().flat_map(|call| call.2.tensors());
            let links = links.chain(outputs.iter().map(|output| output.1));
            let first = links.map(|link| (link.layer, link.call)).into_grouping_map().min();
            let renumber = |link: Link<'f>| Link { call: link.call - first[link.layer], ..link };
            calls.iter_mut().for_each(|call| call.2 = call.2.map(renumber));
            outputs.iter_mut().for_each(|output| output.1 = renumber(output.1));
        }
        let inputs = argument(&config["input_layers"]).tensors();
        Ok(Self { calls: sorted(model, calls)?, inputs, outputs })
    }
}

/// A shared layer's calls are stored together, whatever lies between them.
fn sorted<'f>(
    model: &Layer<'f>,
    calls: Vec<(usize, usize, Arguments<'f, Link<'f>>)>,
) -> Result<Vec<(usize, usize, Arguments<'f, Link<'f>>)>, Diagnostic> {
    let key = |call: &(usize, usize, _)| (model.inner[call.0].name, call.1);
    let places: HashMap<_, _> = calls.iter().map(key).zip(0..).collect();
    let mut depths = vec![0; calls.len()];
    let mut graph = petgraph::graphmap::DiGraphMap::<usize, ()>::new();
    for (reader, call) in calls.iter().enumerate() {
        graph.add_node(reader);
        let sources = call.2.tensors().into_iter().filter_map(|x| places.get(&(x.layer, x.call)));
        graph.extend(sources.map(|&source| (source, reader)));
    }
    let order = petgraph::algo::toposort(&graph, None).map_err(|_| damaged("it has a cycle"))?;
    for source in order {
        for reader in graph.neighbors(source) {
            depths[reader] = depths[reader].max(depths[source] + 1);
        }
    }
    Ok(calls.into_iter().zip(depths).sorted_by_key(|pair| pair.1).map(|pair| pair.0).collect())
}

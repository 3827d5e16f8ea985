//! The walk over a model, which imports every layer that it can. It reports the others if an
//! output needs them.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::call::{Call, Context};
use super::layer::Layer;
use super::wiring::{Arguments, Link, Wiring};
use super::{damaged, layers};
use crate::integer::Range;
use crate::source::compose::{Composed, Composer};
use crate::source::{NodeId, Op};
use crate::tensorflow::{self, Names};
use crate::{Diagnostic, Diagnostics, Format, ImportSettings, Network, limits};

/// More are of no help to a reader.
const MOST_FAULTS: usize = 32;

/// What a call yields, or else the places of the faults that it depends on.
type Outcome<T = Vec<NodeId>> = Result<T, BTreeSet<usize>>;

/// A model's output, by its name.
type Port = (String, Outcome<NodeId>);

struct Walk<'c> {
    context: &'c Context<'c>,
    network: Network,
    names: Names,
    faults: Vec<Diagnostic>,
    /// The first result of each call, for `--outputs`.
    known: Vec<Port>,
}

pub fn import(
    model: &Layer,
    is_keras_3: bool,
    settings: &ImportSettings,
) -> Result<Network, Diagnostics> {
    let context = &Context { is_keras_3, settings, budget: Default::default() };
    let (network, names, faults, known) = Default::default();
    let mut walk = Walk { context, network, names, faults, known };
    let ports = input_layers(model, is_keras_3)?;
    settings.check_input_names(&ports.iter().map(|port| port.name).collect_vec())?;
    let inputs = ports.iter().map(|port| {
        let x = walk.input(port);
        walk.noted(port.name, x)
    });
    let inputs = inputs.collect_vec();
    let mut outputs = walk.model(model, "", inputs)?;
    if !settings.outputs.is_empty() {
        let known = || outputs.iter().chain(&walk.known);
        // A layer of a nested model also goes by its own name.
        let short = known().filter_map(|(name, x)| Some((name.rsplit_once('/')?.1, x)));
        let known = known().map(|(name, x)| (name.as_str(), x)).chain(short);
        let chosen = crate::import::chosen_outputs(&settings.outputs, known)?;
        outputs = chosen.into_iter().map(|(name, x)| (name.to_owned(), x.clone())).collect();
    }
    let tensors = all(outputs.iter().map(|(_, x)| x.clone())).map_err(|faults| {
        Diagnostics(faults.iter().map(|&at| walk.faults[at].clone()).collect())
    })?;
    for ((name, _), x) in outputs.iter().zip(tensors) {
        walk.network.push(name, "Output", Op::Output, &[x])?;
    }
    Ok(tensorflow::finish(walk.network, settings)?)
}

fn input_layers<'l, 'f>(
    model: &'l Layer<'f>,
    is_keras_3: bool,
) -> Result<Vec<&'l Layer<'f>>, Diagnostic> {
    if model.class == "Sequential" {
        let first = model.inner.first().filter(|layer| layer.class == "InputLayer");
        return Ok(vec![first.unwrap_or(model)]);
    }
    let layers: HashMap<_, _> = model.inner.iter().map(|layer| (layer.name, layer)).collect();
    let find = |link: &Link| layers.get(link.layer).copied().ok_or_else(|| absent(link));
    Wiring::of(model, is_keras_3)?.inputs.iter().map(find).collect()
}

fn absent(link: &Link) -> Diagnostic {
    damaged(format!("it lacks a result of the layer {:?}", link.layer))
}

fn all<T>(outcomes: impl IntoIterator<Item = Outcome<T>>) -> Outcome<Vec<T>> {
    let (values, faults): (_, Vec<_>) = outcomes.into_iter().partition_result();
    let faults: BTreeSet<_> = faults.into_iter().flatten().collect();
    if faults.is_empty() { Ok(values) } else { Err(faults.into_iter().take(MOST_FAULTS).collect()) }
}

impl Walk<'_> {
    fn noted<T>(&mut self, name: &str, result: Result<T, Diagnostic>) -> Outcome<T> {
        result.map_err(|fault| {
            self.faults.push(fault.at(name));
            [self.faults.len() - 1].into()
        })
    }

    /// From an `InputLayer`, or from a sequential model that has none.
    fn input(&mut self, layer: &Layer) -> Composed {
        let places = [
            "/config/batch_shape",
            "/config/batch_input_shape",
            "/config/layers/0/config/batch_input_shape",
            "/config/build_input_shape",
            "/build_config/input_shape",
        ];
        let stated = places.iter().find_map(|place| layer.entry.pointer(place)?.as_array());
        // The samples of a fixed batch never meet either.
        let size = |(axis, size): (usize, &serde_json::Value)| {
            size.as_u64().filter(|_| axis > 0).map(|size| size as usize)
        };
        let mut stated = stated.map(|sizes| sizes.iter().enumerate().map(size).collect_vec());
        if let Some([batch]) = stated.as_deref_mut() {
            *batch = Some(1);
        }
        let mut shape = self.context.settings.input_shape(layer.name, stated)?;
        shape.iter_mut().take(1).for_each(|batch| *batch = 1);
        let dtype = layer.entry["config"]["dtype"].as_str().filter(|_| !layer.is_model());
        let codes = match dtype.unwrap_or("float32") {
            "float16" | "bfloat16" | "float32" | "float64" => None,
            "bool" => Some(Range::of_width(1, false)),
            "int8" => Some(Range::of_width(8, true)),
            "uint8" => Some(Range::of_width(8, false)),
            "int16" => Some(Range::of_width(16, true)),
            "uint16" => Some(Range::of_width(16, false)),
            "int32" | "int64" => Some(Range::of_width(32, true)),
            other => {
                let cause = format!("this input is of the type {other:?}");
                return Err(Diagnostic::new(cause, "start the model where its data are numbers"));
            }
        };
        let op = Op::Input { shape, format: codes.map(Format::Integer) };
        self.network.push(&self.names.unique(layer.name), "Input", op, &[])
    }

    /// `scope` goes before the names of its layers.
    fn model(
        &mut self,
        model: &Layer,
        scope: &str,
        inputs: Vec<Outcome<NodeId>>,
    ) -> Result<Vec<Port>, Diagnostic> {
        let (mut tensors, mut last) = (inputs, model.name);
        if model.class != "Sequential" {
            return self.graph(model, scope, tensors);
        }
        for layer in model.inner.iter().filter(|layer| layer.class != "InputLayer") {
            let results = self.call(layer, scope, &Arguments::of(&tensors.iter().collect_vec()))?;
            (tensors, last) = (results, layer.name);
        }
        Ok(numbered(tensors.into_iter().map(|x| (last, x))))
    }

    fn graph(
        &mut self,
        model: &Layer,
        scope: &str,
        inputs: Vec<Outcome<NodeId>>,
    ) -> Result<Vec<Port>, Diagnostic> {
        let wiring = Wiring::of(model, self.context.is_keras_3)?;
        if wiring.inputs.len() != inputs.len() {
            return Err(damaged(format!("{:?} gets {} inputs", model.name, inputs.len())));
        }
        let inputs = wiring.inputs.iter().zip(inputs);
        let mut values: HashMap<_, _> =
            inputs.map(|(x, value)| ((x.layer, 0), vec![value])).collect();
        for (place, number, arguments) in &wiring.calls {
            arguments.tensors().into_iter().try_for_each(|link| find(&values, link).map(drop))?;
            let arguments =
                arguments.map(|link| find(&values, link).expect("a link that is valid"));
            let results = self.call(&model.inner[*place], scope, &arguments)?;
            values.insert((model.inner[*place].name, *number), results);
        }
        let outputs = wiring.outputs.iter().map(|&(key, link)| {
            find(&values, link).map(|x| (key.unwrap_or(link.layer), x.clone()))
        });
        Ok(numbered(outputs.collect::<Result<Vec<_>, _>>()?))
    }

    fn view(
        &mut self,
        name: &str,
        x: &Outcome<NodeId>,
        view: impl Fn(&mut Composer, NodeId) -> Composed,
    ) -> Outcome<NodeId> {
        let y = view(&mut Composer::new(&mut self.network, name, "TimeDistributed"), x.clone()?);
        self.noted(name, y)
    }

    /// A layer that fails yields one fault, which stands for any of its results.
    fn call(
        &mut self,
        layer: &Layer,
        scope: &str,
        arguments: &Arguments<&Outcome<NodeId>>,
    ) -> Result<Vec<Outcome<NodeId>>, Diagnostic> {
        if self.known.len() >= limits::NODES {
            return Err(limits::exceeded("the model", limits::NODES, "nodes"));
        }
        let name = self.names.unique(&format!("{scope}{}", layer.name));
        let tensors = arguments.tensors().into_iter().cloned();
        let is_trained =
            arguments.named.iter().any(|(key, value)| *key == "training" && value.is_set());
        let results = if layer.is_model() && !is_trained {
            let first = arguments.positional.iter().take(1).flat_map(|x| x.tensors()).cloned();
            let ports = self.model(layer, &format!("{name}/"), first.collect())?;
            ports.into_iter().map(|(_, x)| x).collect()
        } else if let ("TimeDistributed", [inner], [x]) =
            (layer.class, &layer.inner[..], &arguments.tensors()[..])
            && !is_trained
        {
            // The steps become the batch of the layer inside.
            let steps = self.view(&name, x, |c, x| c.squeeze(x, &[0]));
            let results = self.call(inner, &format!("{name}/"), &Arguments::of(&[&steps]))?;
            let restore = |c: &mut Composer, y| c.reshape(y, &[&[1], &c.shape(y)[..]].concat());
            results.iter().map(|y| self.view(&name, y, restore)).collect()
        } else {
            let import = self.noted(&name, layers::find(layer, self.context).map(drop));
            let outcome = all([import, all(tensors).map(drop)]).and_then(|_| {
                let arguments = arguments.map(|x| x.clone().expect("a tensor with no fault"));
                let earlier = self.network.order().len();
                let c = &mut Composer::new(&mut self.network, &name, layer.class);
                let results = Call::import(layer, arguments, self.context, c);
                let spent = self.context.budget.spend_on(&self.network, earlier);
                self.noted(&name, spent.and(results))
            });
            match outcome {
                Ok(results) => results.into_iter().map(Ok).collect(),
                Err(faults) => vec![Err(faults)],
            }
        };
        if self.context.budget.is_spent() {
            return Err(self.faults.pop().expect("the fault of the layer that spent it"));
        }
        let first = results.first().ok_or_else(|| damaged("a layer yields nothing"))?;
        self.known.push((name, first.clone()));
        Ok(results)
    }
}

fn find<'v, 'f>(
    values: &'v HashMap<(&'f str, usize), Vec<Outcome<NodeId>>>,
    link: Link<'f>,
) -> Result<&'v Outcome<NodeId>, Diagnostic> {
    let results = values.get(&(link.layer, link.call)).ok_or_else(|| absent(&link))?;
    results.get(link.result).or(results.first().filter(|x| x.is_err())).ok_or_else(|| absent(&link))
}

/// Of outputs with one name, all but the first get their place among the outputs too.
fn numbered<'n>(outputs: impl IntoIterator<Item = (&'n str, Outcome<NodeId>)>) -> Vec<Port> {
    let mut seen = BTreeSet::new();
    let port = |(place, (name, x)): (usize, (&'n str, _))| {
        (if seen.insert(name) { name.into() } else { format!("{name}:{place}") }, x)
    };
    outputs.into_iter().enumerate().map(port).collect()
}

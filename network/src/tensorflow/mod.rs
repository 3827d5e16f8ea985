//! What TFLite and Keras have in common: TensorFlow's layouts, padding and indexing.

pub mod axes;
pub mod images;
mod operand;
mod pads;

pub use operand::{Operand, arithmetic, concat, per_element};

use crate::source::NodeId;
use crate::{Diagnostic, ImportSettings, Network, limits};

/// What any node counts as, which bounds their number too.
const NODE_ELEMENTS: usize = 256;

pub fn finish(network: Network, settings: &ImportSettings) -> Result<Network, Diagnostic> {
    settings.finish(pads::after_views(network)?)
}

/// Counts the weights that an importer has decoded, at each use, since a file can use one often.
#[derive(Default)]
pub struct Budget(std::cell::Cell<usize>);

impl Budget {
    /// Returns the number of elements.
    pub fn spend(&self, shape: &[usize]) -> Result<usize, Diagnostic> {
        let elements = limits::elements(shape)?;
        self.add(elements).map(|()| elements)
    }

    /// On what the nodes from `first` on hold: a small file can ask for far more than it has.
    pub fn spend_on(&self, network: &Network, first: usize) -> Result<(), Diagnostic> {
        let added = (first..network.order().len()).map(NodeId::new);
        self.add(added.map(|id| network[id].op.held_elements() + NODE_ELEMENTS).sum())
    }

    fn add(&self, elements: usize) -> Result<(), Diagnostic> {
        self.0.set(self.0.get() + elements);
        if self.is_spent() {
            let limit = limits::CONSTANT_ELEMENTS;
            return Err(limits::exceeded("the sum of constants", limit, "elements"));
        }
        Ok(())
    }

    pub fn is_spent(&self) -> bool {
        self.0.get() > limits::CONSTANT_ELEMENTS
    }
}

/// Tells apart the nodes that would have one name.
#[derive(Default)]
pub struct Names(std::collections::HashMap<String, usize>);

impl Names {
    pub fn unique(&mut self, name: &str) -> String {
        let uses = self.0.entry(name.into()).or_default();
        *uses += 1;
        if *uses == 1 { name.into() } else { format!("{name}#{uses}") }
    }
}

pub fn finite<'v>(weights: impl IntoIterator<Item = &'v f64>) -> Result<(), Diagnostic> {
    match weights.into_iter().find(|weight| !weight.is_finite()) {
        Some(weight) => Err(Diagnostic::new(
            format!("its weights include {weight}"),
            "train the model again: it has diverged",
        )),
        None => Ok(()),
    }
}

//! What a tensor's name stands for during import, and the folding of constants.

use super::constant::Constant;
use super::proto::DataType;
use crate::source::compose::{Composed, Composer};
use crate::source::{NodeId, Op};
use crate::{Diagnostic, Network, limits};

/// Multiply-accumulates that the folding of one node may take.
const FOLDED_MACS: usize = 1 << 32;

#[derive(Clone, Debug)]
pub enum Value {
    Constant(Constant),
    /// Computed from the model's inputs.
    Stream(NodeId, DataType),
}

impl Value {
    pub fn is_computed(&self) -> bool {
        matches!(self, Self::Stream(..))
    }

    pub fn data_type(&self) -> DataType {
        match self {
            Self::Constant(constant) => constant.data_type,
            Self::Stream(_, data_type) => *data_type,
        }
    }

    /// The same numbers, as elements of another type.
    pub fn typed(self, data_type: DataType) -> Self {
        match self {
            Self::Constant(constant) => Self::Constant(Constant { data_type, ..constant }),
            Self::Stream(id, _) => Self::Stream(id, data_type),
        }
    }
}

/// A tensor whose producer was refused. `computed` says that it would have been a stream.
#[derive(Clone, Copy, Debug)]
pub struct Failed {
    pub computed: bool,
}

pub type Slot = Result<Value, Failed>;

pub fn is_computed(slot: &Slot) -> bool {
    slot.as_ref().map_or_else(|failed| failed.computed, Value::is_computed)
}

pub enum Failure {
    Refused(Diagnostic),
    /// An earlier node was refused, and has been reported.
    Upstream,
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Refused(diagnostic)
    }
}

impl From<Failed> for Failure {
    fn from(_: Failed) -> Self {
        Self::Upstream
    }
}

pub type Imported<T = Value> = Result<T, Failure>;

/// Runs on a constant the layer that `build` composes.
pub fn fold(
    x: &Constant,
    build: impl FnOnce(&mut Composer, NodeId) -> Composed,
) -> Result<Constant, Diagnostic> {
    let mut network = Network::default();
    let mut composer = Composer::new(&mut network, "", "");
    let input = composer.push(Op::Input { shape: x.shape().to_vec(), format: None }, &[])?;
    let result = build(&mut composer, input)?;
    let shape = composer.shape(result);
    composer.push(Op::Output, &[result])?;
    if network.layers().iter().map(|layer| layer.macs).sum::<u64>() > FOLDED_MACS as u64 {
        return Err(limits::exceeded("a product of constants", FOLDED_MACS, "multiplications"));
    }
    let run = |values| {
        let flat = network.evaluate(&[values]).remove(0);
        flat.to_shape(shape).expect("the result's own shape").into_owned()
    };
    let only_moves = network.order().all(|id| {
        use Op::{Input, Output, Reshape, Select, Transpose};
        matches!(network[id].op, Input { .. } | Output | Reshape(_) | Transpose(_) | Select { .. })
    });
    Ok(if only_moves {
        x.rearranged(run(x.values.to_owned()))
    } else {
        Constant::new(run(x.stored()), x.data_type)
    })
}

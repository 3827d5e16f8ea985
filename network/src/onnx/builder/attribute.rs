//! The values of attributes.

use super::Model;
use crate::onnx::proto::{self, AttributeType};

/// An attribute's value: an integer, a float or a string, or a list of them.
#[derive(Clone, Debug)]
pub struct Attribute(pub(super) proto::Attribute);

impl Attribute {
    fn of(kind: AttributeType, fill: impl FnOnce(&mut proto::Attribute)) -> Self {
        let mut attribute = proto::Attribute { r#type: kind.into(), ..Default::default() };
        fill(&mut attribute);
        Self(attribute)
    }
}

impl From<i64> for Attribute {
    fn from(value: i64) -> Self {
        Self::of(AttributeType::Int, |attribute| attribute.i = Some(value))
    }
}

impl From<f32> for Attribute {
    fn from(value: f32) -> Self {
        Self::of(AttributeType::Float, |attribute| attribute.f = Some(value))
    }
}

impl From<&str> for Attribute {
    fn from(value: &str) -> Self {
        Self::of(AttributeType::String, |attribute| attribute.s = Some(value.into()))
    }
}

impl From<Vec<i64>> for Attribute {
    fn from(values: Vec<i64>) -> Self {
        Self::of(AttributeType::Ints, |attribute| attribute.ints = values)
    }
}

impl<const N: usize> From<[i64; N]> for Attribute {
    fn from(values: [i64; N]) -> Self {
        values.to_vec().into()
    }
}

impl<const N: usize> From<[f32; N]> for Attribute {
    fn from(values: [f32; N]) -> Self {
        Self::of(AttributeType::Floats, |attribute| attribute.floats = values.into())
    }
}

impl<const N: usize> From<[&str; N]> for Attribute {
    fn from(values: [&str; N]) -> Self {
        Self::of(AttributeType::Strings, |attribute| {
            attribute.strings = values.map(Vec::from).into()
        })
    }
}

/// A subgraph. Its own tensors hide those of the same names around it.
impl From<&Model> for Attribute {
    fn from(model: &Model) -> Self {
        Self::of(AttributeType::Graph, |attribute| attribute.g = Some(model.graph.borrow().clone()))
    }
}

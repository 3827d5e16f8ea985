//! Writes small ONNX models, for tests and examples.
//!
//! ```
//! use hdlgen_network::onnx::builder::{Model, Quant};
//!
//! let model = Model::new();
//! let x = model.input("x", &[1, 8, 8]).quant(Quant::unsigned(8, 1.0));
//! let weights = model.floats(&[2, 1, 3, 3], [0.5; 18]).quant(Quant::signed(4, 0.25));
//! x.op("Conv", &[weights]).with("pads", [1, 1, 1, 1]).named("conv").output("y");
//!
//! let network = hdlgen_network::onnx::import(&model.to_bytes()).unwrap();
//! assert_eq!(network.layers().last().unwrap().shape, [2, 8, 8]);
//! ```

mod attribute;

use std::cell::RefCell;

use prost::Message;

use super::datatype::FINN_DATATYPE;
use super::ops::{QONNX_DOMAINS, domain};
use super::proto;
pub use super::proto::DataType;
pub use attribute::Attribute;

/// A model under construction. It checks nothing, so that tests can write faulty ones.
#[derive(Default)]
pub struct Model {
    graph: RefCell<proto::Graph>,
    opset: Option<i64>,
}

/// A tensor of a model: an input, a constant or a node's result.
#[derive(Clone, Copy)]
pub struct Tensor<'m> {
    model: &'m Model,
    origin: Origin,
}

/// An index into one of the graph's lists.
#[derive(Clone, Copy)]
enum Origin {
    Input(usize),
    Initialiser(usize),
    /// And which of its outputs.
    Node(usize, usize),
    /// Of the graph around this one.
    Outer(&'static str),
}

impl Model {
    pub fn new() -> Self {
        Self::default()
    }

    /// In place of opset 13.
    pub fn with_opset(opset: i64) -> Self {
        Self { opset: Some(opset), ..Self::default() }
    }

    /// A float32 input of this shape, after a batch axis of one.
    pub fn input(&self, name: &str, shape: &[usize]) -> Tensor<'_> {
        let sizes = [1].iter().chain(shape).map(|&size| Some(size as i64));
        self.input_with_axes(name, &sizes.collect::<Vec<_>>())
    }

    /// A float32 input with exactly these axes; `None` is a dynamic one.
    pub fn input_with_axes(&self, name: &str, axes: &[Option<i64>]) -> Tensor<'_> {
        let dim = axes.iter().map(|&dim_value| proto::Dimension { dim_value }).collect();
        let inputs = &mut self.graph.borrow_mut().input;
        inputs.push(value_info(name, Some(proto::Shape { dim })));
        Tensor { model: self, origin: Origin::Input(inputs.len() - 1) }
    }

    /// A float32 constant, row-major.
    pub fn floats(&self, shape: &[usize], values: impl IntoIterator<Item = f32>) -> Tensor<'_> {
        self.initialiser(shape, DataType::Float, values.into_iter().flat_map(f32::to_le_bytes))
    }

    pub fn scalar(&self, value: f32) -> Tensor<'_> {
        self.floats(&[], [value])
    }

    /// An int64 list.
    pub fn ints(&self, values: &[i64]) -> Tensor<'_> {
        self.integers(DataType::Int64, &[values.len()], values.iter().copied())
    }

    /// A constant of an integer type of 8 bits or more, row-major.
    pub fn integers(
        &self,
        data_type: DataType,
        shape: &[usize],
        values: impl IntoIterator<Item = i64>,
    ) -> Tensor<'_> {
        let bytes =
            |value: i64| value.to_le_bytes().into_iter().take(data_type.bits() as usize / 8);
        self.initialiser(shape, data_type, values.into_iter().flat_map(bytes))
    }

    /// Stands for an optional input that is left out.
    pub fn absent(&self) -> Tensor<'_> {
        self.outer("")
    }

    /// In a subgraph: a tensor of the graph around it.
    pub fn outer(&self, name: &'static str) -> Tensor<'_> {
        Tensor { model: self, origin: Origin::Outer(name) }
    }

    /// A node, named after its operator and its place. It gets that operator's domain.
    pub fn op(&self, operator: &str, inputs: &[Tensor]) -> Tensor<'_> {
        let input = inputs.iter().map(|tensor| tensor.name()).collect();
        let nodes = &mut self.graph.borrow_mut().node;
        let name = format!("{operator}_{}", nodes.len());
        nodes.push(proto::Node {
            input,
            output: vec![format!("{name}_out")],
            name,
            op_type: operator.into(),
            domain: domain(operator).into(),
            ..proto::Node::default()
        });
        Tensor { model: self, origin: Origin::Node(nodes.len() - 1, 0) }
    }

    /// The contents of an `.onnx` file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let graph = proto::Graph { name: "model".into(), ..self.graph.borrow().clone() };
        let opset_import = [("", self.opset.unwrap_or(13)), (QONNX_DOMAINS[0], 2)]
            .map(|(domain, version)| proto::OperatorSet { domain: domain.into(), version });
        let (graph, opset_import) = (Some(graph), opset_import.into());
        proto::Model { ir_version: 8, graph, opset_import, functions: Vec::new() }.encode_to_vec()
    }

    fn initialiser(
        &self,
        shape: &[usize],
        data_type: DataType,
        bytes: impl Iterator<Item = u8>,
    ) -> Tensor<'_> {
        let tensors = &mut self.graph.borrow_mut().initializer;
        tensors.push(proto::Tensor {
            name: format!("constant_{}", tensors.len()),
            dims: shape.iter().map(|&size| size as i64).collect(),
            data_type: data_type.into(),
            raw_data: bytes.collect(),
            ..proto::Tensor::default()
        });
        Tensor { model: self, origin: Origin::Initialiser(tensors.len() - 1) }
    }
}

impl<'m> Tensor<'m> {
    /// A node whose first input is this tensor.
    pub fn op(self, operator: &str, others: &[Tensor<'m>]) -> Self {
        self.model.op(operator, &[&[self], others].concat())
    }

    /// A `Quant` node with one scale and one zero point.
    pub fn quant(self, quant: Quant) -> Self {
        let Quant { bits, signed, narrow, scale, zero_point, rounding } = quant;
        self.op("Quant", &[scale, zero_point, bits as f32].map(|x| self.model.scalar(x)))
            .with("signed", i64::from(signed))
            .with("narrow", i64::from(narrow))
            .with("rounding_mode", rounding)
    }

    /// A `QuantizeLinear` and a `DequantizeLinear`, with one scale and one zero point.
    pub fn qdq(self, data_type: DataType, scale: f32, zero_point: i64) -> Self {
        let grid = [self.model.scalar(scale), self.model.integers(data_type, &[], [zero_point])];
        self.op("QuantizeLinear", &grid).op("DequantizeLinear", &grid)
    }

    /// Gives the node that yields this tensor `N` outputs.
    pub fn results<const N: usize>(self) -> [Self; N] {
        let Origin::Node(node, _) = self.origin else { panic!("no node yields this tensor") };
        let first = self.name();
        self.edit_node(|node| node.output.extend((1..N).map(|index| format!("{first}{index}"))));
        std::array::from_fn(|index| Self { origin: Origin::Node(node, index), ..self })
    }

    /// Gives an input another element type.
    pub fn of_type(self, data_type: DataType) -> Self {
        let Origin::Input(index) = self.origin else { panic!("this tensor is no input") };
        let kind = &mut self.model.graph.borrow_mut().input[index].r#type;
        kind.get_or_insert_default().tensor_type.get_or_insert_default().elem_type =
            data_type.into();
        self
    }

    /// Sets an attribute of the node that yields this tensor.
    pub fn with(self, name: &str, value: impl Into<Attribute>) -> Self {
        self.edit_node(|node| {
            node.attribute.retain(|attribute| attribute.name != name);
            node.attribute.push(proto::Attribute { name: name.into(), ..value.into().0 });
        })
    }

    /// Names the node that yields this tensor.
    pub fn named(self, name: &str) -> Self {
        self.edit_node(|node| node.name = name.into())
    }

    /// Sets the domain of the node that yields this tensor.
    pub fn in_domain(self, domain: &str) -> Self {
        self.edit_node(|node| node.domain = domain.into())
    }

    /// Annotates it with a FINN datatype, such as `BIPOLAR` or `INT4`.
    pub fn datatype(self, datatype: &str) -> Self {
        let entry = proto::Entry { key: FINN_DATATYPE.into(), value: datatype.into() };
        let annotation = proto::Annotation { tensor_name: self.name(), entries: vec![entry] };
        self.model.graph.borrow_mut().quantization_annotation.push(annotation);
        self
    }

    /// Lists a constant among the model's inputs too, as older exporters do.
    pub fn listed_as_input(self) -> Self {
        let input = value_info(&self.name(), None);
        self.model.graph.borrow_mut().input.push(input);
        self
    }

    /// Makes it an output of the model, through an `Identity` that gives it this name.
    pub fn output(self, name: &str) {
        self.op("Identity", &[]).edit_node(|node| node.output = vec![name.into()]);
        self.model.graph.borrow_mut().output.push(value_info(name, None));
    }

    fn name(self) -> String {
        let graph = self.model.graph.borrow();
        match self.origin {
            Origin::Input(index) => graph.input[index].name.clone(),
            Origin::Initialiser(index) => graph.initializer[index].name.clone(),
            Origin::Node(index, output) => graph.node[index].output[output].clone(),
            Origin::Outer(name) => name.into(),
        }
    }

    fn edit_node(self, edit: impl FnOnce(&mut proto::Node)) -> Self {
        let Origin::Node(index, _) = self.origin else { panic!("no node yields this tensor") };
        edit(&mut self.model.graph.borrow_mut().node[index]);
        self
    }
}

fn value_info(name: &str, shape: Option<proto::Shape>) -> proto::ValueInfo {
    let tensor_type = Some(proto::TensorType { elem_type: DataType::Float.into(), shape });
    proto::ValueInfo { name: name.into(), r#type: Some(proto::Type { tensor_type }) }
}

/// The parameters of a `Quant` node.
#[derive(Clone, Copy, Debug)]
pub struct Quant {
    pub bits: u32,
    pub signed: bool,
    pub narrow: bool,
    pub scale: f32,
    pub zero_point: f32,
    /// QONNX's name for the mode, such as `ROUND` or `FLOOR`.
    pub rounding: &'static str,
}

impl Quant {
    pub fn signed(bits: u32, scale: f32) -> Self {
        Self { bits, signed: true, narrow: false, scale, zero_point: 0.0, rounding: "ROUND" }
    }

    pub fn unsigned(bits: u32, scale: f32) -> Self {
        Self { signed: false, ..Self::signed(bits, scale) }
    }
}

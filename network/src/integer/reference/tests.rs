use ndarray::{arr0, array};

use super::*;
use crate::integer::{Axis, Map, MatVec, Node, Port, Range, Shape, Window};
use crate::scalar::Rounding;

fn port(shape: &[usize], order: &[usize]) -> Port {
    Port {
        name: "x".into(),
        model_shape: shape.to_vec(),
        shape: shape.into(),
        order: order.into(),
        scale: arr0(1.0).into_dyn(),
        offset: arr0(0.0).into_dyn(),
        rounding: Rounding::HalfEven,
    }
}

fn add(graph: &mut Graph, op: Op, shape: [usize; 3], operands: &[NodeId]) -> NodeId {
    let [rows, columns, channels] = shape;
    let shape = Shape { rows, columns, channels };
    let node = Node { name: String::new(), sources: vec![], op, shape, ranges: vec![] };
    let id = graph.dag.add_node(node);
    for (position, &operand) in operands.iter().enumerate() {
        graph.dag.add_edge(operand, id, position);
    }
    id
}

fn start(shape: [usize; 3]) -> (Graph, NodeId) {
    let mut graph = Graph::default();
    let input = add(&mut graph, Op::Input(port(&shape, &[0, 1, 2])), shape, &[]);
    graph.inputs.push(input);
    (graph, input)
}

#[test]
fn a_padded_strided_dilated_pool_sees_the_right_taps() {
    let (mut graph, input) = start([1, 5, 2]);
    let columns = Axis { kernel: 2, stride: 2, dilation: 2, pad_before: 1, pad_after: 1 };
    let window = Op::Window(Window { rows: Axis::POINT, columns, fill: -9 });
    let taps = add(&mut graph, window, [1, 3, 4], &[input]);
    let pool = add(&mut graph, Op::Reduce(Reduce::Max), [1, 3, 2], &[taps]);
    let tensors = Reference::new(&graph).trace(&[vec![0, 0, 1, -1, 2, -2, 3, -3, 4, -4]]);
    assert_eq!(tensors[&taps], [-9, -9, 1, -1, 1, -1, 3, -3, 3, -3, -9, -9]);
    assert_eq!(tensors[&pool], [1, -1, 3, -1, 3, -3]);
}

#[test]
fn a_tensor_outlives_all_its_readers() {
    let shape = [1, 1, 2];
    let (mut graph, input) = start(shape);
    let doubled = add(&mut graph, Op::Combine(Combine::Add), shape, &[input, input]);
    let affine = Op::Map(Map::Affine { gain: vec![10, -1], offset: vec![0, 100] });
    let mapped = add(&mut graph, affine, shape, &[doubled]);
    let sum = add(&mut graph, Op::Combine(Combine::Add), shape, &[mapped, input]);
    for source in [sum, doubled] {
        let output = add(&mut graph, Op::Output(port(&[2], &[0])), shape, &[source]);
        graph.outputs.push(output);
    }
    assert_eq!(Reference::new(&graph).run(&[vec![1, 2]]), [[21, 98], [2, 4]]);
}

#[test]
fn sums_are_exact_on_both_sides_of_32_bits() {
    let (mut graph, input) = start([1, 1, 3]);
    let weights = array![[-32768, -32768, -32768], [1, 0, 0]];
    let product = add(&mut graph, Op::MatVec(MatVec::dense(weights)), [1, 1, 2], &[input]);
    let reference = Reference::new(&graph);
    for x in [21845, -21845, 21846, -21846, 32768, 1 << 40] {
        assert_eq!(reference.trace(&[vec![x; 3]])[&product], [-3 * 32768 * x, x]);
    }
}

#[test]
fn encoding_transposes_rounds_and_clamps() {
    let port = Port { scale: array![[0.5], [2.0]].into_dyn(), ..port(&[2, 3], &[1, 0]) };
    let codes = port.encode(&[0.25, 0.75, 99.0, -2.0, 5.0, f64::MIN], Range::between(-8, 7));
    assert_eq!(codes, [0, -1, 2, 2, 7, -8]);
}

#[test]
fn decoding_undoes_an_order_that_is_not_its_own_inverse() {
    let offset = array![1.0, 2.0, 3.0, 4.0, 5.0].into_dyn();
    let port = Port { offset, ..port(&[2, 3, 5], &[1, 2, 0]) };
    let values: Vec<f64> = (0..30).map(f64::from).collect();
    let codes = port.encode(&values, Range::between(-99, 99));
    assert_eq!(codes[..4], [-1, 14, -1, 14]);
    assert_eq!(port.decode(&codes), values);
}

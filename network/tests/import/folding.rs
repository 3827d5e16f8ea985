//! Subgraphs that do not depend on the values of an input.

use hdlgen_network::onnx::builder::{Model, Quant, Tensor};

use crate::{network, ramp, run};

/// The elements of a constant subgraph, of which there are `length`.
fn folded(length: usize, body: impl for<'m> FnOnce(&'m Model) -> Tensor<'m>) -> Vec<f64> {
    run(&[length], &vec![0.0; length], |m, x| {
        x.op("Add", &[body(m).op("Cast", &[]).with("to", 1).op("Reshape", &[m.ints(&[-1])])])
    })
}

fn matrix(model: &Model) -> Tensor<'_> {
    model.floats(&[2, 3], ramp(6))
}

#[test]
fn a_shape_chain_becomes_a_reshape() {
    let network = network(&[2, 3, 5], |m, x| {
        let batch = x.op("Shape", &[]).op("Gather", &[m.op("Constant", &[]).with("value_int", 0)]);
        let batch = batch.op("Unsqueeze", &[m.ints(&[0])]);
        let last = x.op("Shape", &[]).with("start", -1);
        x.op("Reshape", &[m.op("Concat", &[batch, last, m.ints(&[-1])]).with("axis", 0)])
    });
    assert_eq!(network.unwrap().layers().last().unwrap().shape, [5, 6]);
}

#[test]
fn a_weight_gets_the_code_that_float32_gives_it() {
    // In float32 the quotient is exactly 2.5, which goes to 2; in float64 it is a little more.
    let (weight, scale) = (1.75_f32, 0.7_f32);
    assert!(weight / scale == 2.5 && f64::from(weight) / f64::from(scale) > 2.5);
    let quant = Quant::signed(4, scale);
    assert_eq!(folded(1, |m| m.scalar(weight).quant(quant)), [2.0 * f64::from(scale)]);
    assert_eq!(run(&[1], &[weight.into()], |_, x| x.quant(quant)), [3.0 * f64::from(scale)]);
}

#[test]
fn indexing_follows_python() {
    let slice = |length, [start, end, step]: [i64; 3]| {
        folded(length, |m| matrix(m).op("Slice", &[start, end, -1, step].map(|x| m.ints(&[x]))))
    };
    assert_eq!(slice(4, [1, i64::MAX, 1]), [2.0, 3.0, 5.0, 6.0]);
    assert_eq!(slice(4, [-1, i64::MIN, -2]), [3.0, 1.0, 6.0, 4.0]);
    assert_eq!(slice(2, [1, 0, -1]), [2.0, 5.0]);
    let gathered = folded(4, |m| matrix(m).op("Gather", &[m.ints(&[-1, 0])]).with("axis", 1));
    assert_eq!(gathered, [3.0, 1.0, 6.0, 4.0]);
}

#[test]
fn tensors_can_be_made_and_repeated() {
    assert_eq!(folded(3, |m| m.op("Range", &[7, 0, -3].map(|x| m.ints(&[x])))), [7.0, 4.0, 1.0]);
    assert_eq!(folded(2, |m| m.ints(&[1, 2]).op("ConstantOfShape", &[])), [0.0; 2]);
    assert_eq!(folded(4, |m| m.ints(&[1, 2]).op("Tile", &[m.ints(&[2])])), [1.0, 2.0, 1.0, 2.0]);
    let expanded = folded(4, |m| m.floats(&[2, 1], ramp(2)).op("Expand", &[m.ints(&[2])]));
    assert_eq!(expanded, [1.0, 1.0, 2.0, 2.0]);
}

#[test]
fn arithmetic_keeps_the_element_type() {
    assert_eq!(folded(2, |m| m.ints(&[7, -7]).op("Div", &[m.ints(&[2])])), [3.0, -3.0]);
    assert_eq!(folded(2, |m| m.ints(&[7, -7]).op("Mod", &[m.ints(&[3])])), [1.0, 2.0]);
    assert_eq!(folded(1, |m| m.scalar(2.0).op("Pow", &[m.scalar(0.5)])), [f64::from(2_f32.sqrt())]);
    let chosen = folded(2, |m| {
        let list = m.ints(&[-1, 4]);
        list.op("Equal", &[m.ints(&[-1])]).op("Where", &[m.ints(&[9]), list])
    });
    assert_eq!(chosen, [9.0, 4.0]);
}

#[test]
fn reductions_and_products_fold() {
    assert_eq!(folded(3, |m| matrix(m).op("ReduceMean", &[]).with("axes", [0])), [2.5, 3.5, 4.5]);
    assert_eq!(folded(2, |m| matrix(m).op("ReduceSum", &[m.ints(&[-1])])), [6.0, 15.0]);
    assert_eq!(folded(1, |m| matrix(m).op("ReduceProd", &[]).with("keepdims", 0)), [720.0]);
    let square = folded(4, |m| matrix(m).op("MatMul", &[matrix(m).op("Transpose", &[])]));
    assert_eq!(square, [14.0, 32.0, 32.0, 77.0]);
}

//! Kinds of fault that users of other network compilers have met, each as its smallest case. Every
//! case runs with random stalls, resets in mid-frame and garbage in unused bits.

mod arithmetic;
mod branches;
mod framing;
mod geometry;
mod streams;

use network::onnx::builder::{Model, Quant, Tensor};

/// An input of whole numbers.
fn integers<'m>(model: &'m Model, shape: &[usize], bits: u32) -> Tensor<'m> {
    model.input("x", shape).quant(Quant::signed(bits, 1.0))
}

/// Whole numbers of `bits` signed bits, with no pattern that a wrong order would keep.
fn scattered(count: usize, bits: u32, salt: u64) -> impl Iterator<Item = i64> {
    (1..=count as u64).map(move |n| {
        let mixed = (n * n + salt * 977).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        mixed as i64 >> (64 - bits)
    })
}

fn weights<'m>(model: &'m Model, shape: &[usize], bits: u32) -> Tensor<'m> {
    let values = scattered(shape.iter().product(), bits, 5).map(|weight| weight as f32);
    model.floats(shape, values).quant(Quant::signed(bits, 1.0))
}

fn frames(count: usize, elements: usize, bits: u32) -> Vec<Vec<f64>> {
    (0..count as u64)
        .map(|frame| scattered(elements, bits, frame).map(|x| x as f64).collect())
        .collect()
}

/// A dense layer named `name`, and a quantiser of four bits.
fn dense<'m>(model: &'m Model, input: Tensor<'m>, shape: [usize; 2], name: &str) -> Tensor<'m> {
    let sums = input.op("MatMul", &[weights(model, &shape, 4)]).named(name);
    sums.quant(Quant::signed(4, 4.0 * (shape[0] as f32).sqrt().round()))
}

//! The C header.

use itertools::Itertools;
use minijinja::context;
use minijinja::value::Serde;
use ndarray::ArrayD;
use network::integer::Port;
use serde::Serialize;

use super::{Description, Frame};
use crate::design::GENERATOR;
use crate::{Result, template};

/// What C needs of a tensor besides its entry in `driver.json`.
#[derive(Serialize)]
struct Tables {
    /// A string literal.
    name: String,
    /// Each axis's size, and its steps through the codes, the scales and the offsets.
    axes: Vec<[usize; 4]>,
    scales: String,
    offsets: String,
}

impl Tables {
    fn of(port: &Port) -> Self {
        let mut code_steps = vec![0; port.shape.len()];
        let mut step = 1;
        for &axis in port.order.iter().rev() {
            code_steps[axis] = step;
            step *= port.shape[axis];
        }
        let (scales, scale_steps) = table(&port.scale, &port.shape);
        let (offsets, offset_steps) = table(&port.offset, &port.shape);
        let axes = (0..port.shape.len()).map(|axis| {
            [port.shape[axis], code_steps[axis], scale_steps[axis], offset_steps[axis]]
        });
        // C has no empty array, so a scalar gets an axis.
        let axes = axes.pad_using(1, |_| [1, 0, 0, 0]).collect();
        Self { name: string_literal(&port.name), axes, scales, offsets }
    }
}

/// An array's initialiser, and the steps that broadcast it to `shape`.
fn table(array: &ArrayD<f64>, shape: &[usize]) -> (String, Vec<usize>) {
    let array = array.as_standard_layout();
    let spread = array.broadcast(shape).expect("a verified port broadcasts to its shape");
    let (count, steps) = match array.iter().all_equal() {
        true => (1, vec![0; shape.len()]),
        false => (array.len(), spread.strides().iter().map(|step| step.unsigned_abs()).collect()),
    };
    let lines = array.iter().take(count).map(|value| format!("{value:?}")).chunks(3);
    (lines.into_iter().map(|mut line| line.join(", ")).join(",\n    "), steps)
}

/// Octal escapes end after three digits, and leave no quote, trigraph or comment to misread.
fn string_literal(text: &str) -> String {
    // The longest that every C99 compiler takes.
    let escaped = text.bytes().take(4095).map(|byte| match byte {
        _ if byte.is_ascii_alphanumeric() || b" _.:/-".contains(&byte) => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

pub fn render(description: &Description) -> Result<String> {
    let tables =
        |frame: &Frame| frame.tensors.iter().map(|it| Tables::of(it.stream.tensor)).collect_vec();
    let variables = context! {
        generator => GENERATOR,
        design => Serde(description),
        hash => format!("{:#010x}", description.hash),
        tables => context! {
            input => Serde(tables(&description.input)),
            output => Serde(tables(&description.output)),
        },
    };
    template::render(include_str!("header.h.j2"), variables)
}

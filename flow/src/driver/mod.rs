//! `driver/`: a Python package for PYNQ, and a C header for bare metal.

mod header;

use boards::{CorePort, Dma, Register};
use serde::Serialize;

use crate::design::{Contents, Interface, Stream, format};
use crate::{Design, Platform, Result};

macro_rules! python {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../python/driver/", $name)))),*]
    };
}

/// The same for every design. All that differs is data, so no name from a model becomes code.
const PACKAGE: [(&str, &str); 6] =
    python!["__init__.py", "accelerator.py", "clock.py", "dma.py", "errors.py", "frames.py"];

/// `driver.json`, which is also what the header is made from.
#[derive(Serialize)]
struct Description<'a> {
    top: &'a str,
    hash: u32,
    clock_mhz: f64,
    interval: u64,
    latency: u64,
    registers: &'static [Register],
    input: Frame<'a>,
    output: Frame<'a>,
}

#[derive(Serialize)]
struct Frame<'a> {
    bytes: usize,
    tensors: Vec<Tensor<'a>>,
}

#[derive(Serialize)]
struct Tensor<'a> {
    #[serde(flatten)]
    stream: Stream<'a>,
    model_shape: &'a [usize],
    first_byte: usize,
}

impl<'a> Frame<'a> {
    fn new(streams: Vec<Stream<'a>>, ports: &[CorePort], word_bits: usize) -> Self {
        let mut bytes = 0;
        let tensors = streams.into_iter().zip(ports).map(|(stream, port)| {
            let first_byte = bytes;
            bytes += port.words(word_bits) * word_bits / 8;
            Tensor { model_shape: &stream.tensor.model_shape, stream, first_byte }
        });
        Self { tensors: tensors.collect(), bytes }
    }
}

pub(crate) fn files(design: &Design, platform: &Platform) -> Result<Contents> {
    let core = design.core(platform);
    let dma = Dma::of(&core);
    let Interface { inputs, outputs, .. } = Interface::of(design);
    let description = Description {
        top: &design.top,
        hash: platform.hash,
        clock_mhz: platform.clock_mhz,
        interval: dma.interval(),
        latency: design.estimate.latency,
        registers: &Register::ALL,
        input: Frame::new(inputs, &core.inputs, dma.input_bits),
        output: Frame::new(outputs, &core.outputs, dma.output_bits),
    };
    let own = [
        ("driver.json".to_owned(), format::pretty(&description)?),
        (format!("{}_driver.h", design.top), header::render(&description)?),
    ];
    let package = PACKAGE.map(|(name, text)| (name.to_owned(), text.to_owned()));
    Ok(own
        .into_iter()
        .chain(package)
        .map(|(name, text)| (format!("driver/{name}"), text))
        .collect())
}

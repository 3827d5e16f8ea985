//! Tensors that are known at compile time, and their decoding from a file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use ndarray::{ArcArray, ArrayD, ArrayViewD, IxDyn, Zip};

use super::proto::{self, DataType};
use crate::scalar::{self, Rounding, Step};
use crate::source::Quantiser;
use crate::{Diagnostic, limits};

#[derive(Clone, Debug)]
pub struct Constant {
    pub values: ArcArray<f64, IxDyn>,
    pub data_type: DataType,
    /// A quantiser or an annotation vouches that the values are codes times a scale. A quantiser's
    /// products are kept exact, not rounded to `data_type`, so that the codes can be recovered.
    pub quantised: bool,
}

impl Constant {
    /// Rounds `values` to the element type, as the source runtime does with every result.
    pub fn new(values: ArrayD<f64>, data_type: DataType) -> Self {
        let values = values.mapv_into(|x| data_type.store(x)).into_shared();
        Self { values, data_type, quantised: false }
    }

    pub fn scalar(value: f64, data_type: DataType) -> Self {
        Self::new(ndarray::arr0(value).into_dyn(), data_type)
    }

    pub fn vector(values: impl IntoIterator<Item = f64>, data_type: DataType) -> Self {
        Self::new(ndarray::Array::from_iter(values).into_dyn(), data_type)
    }

    /// Some of the same elements, arranged anew.
    pub fn rearranged(&self, values: ArrayD<f64>) -> Self {
        Self { values: values.into_shared(), ..*self }
    }

    /// The values as the source runtime holds them.
    pub fn stored(&self) -> ArrayD<f64> {
        self.values.mapv(|x| self.data_type.store(x))
    }

    pub fn view(&self) -> ArrayViewD<'_, f64> {
        self.values.view()
    }

    pub fn shape(&self) -> &[usize] {
        self.values.shape()
    }

    /// Finds the codes in the element type's own arithmetic, because a weight on a rounding
    /// boundary must get the code that it has in the source runtime.
    pub fn quantise(&self, quantiser: &Quantiser) -> Self {
        let float =
            if self.data_type == DataType::Double { DataType::Double } else { DataType::Float };
        let step = |x: f64, step: &Step| {
            float.store(match step {
                // The source shifts by a half and then truncates, and the shift itself can round.
                Step::Round(Rounding::HalfAway) => float.store(x.abs() + 0.5).floor().copysign(x),
                Step::Round(Rounding::HalfTowardZero) => {
                    float.store(x.abs() - 0.5).ceil().copysign(x)
                }
                _ => step.apply(x),
            })
        };
        let values = Zip::from(&self.values)
            .and_broadcast(&quantiser.encode)
            .and_broadcast(&quantiser.decode)
            .map_collect(|&x, encode, decode| {
                scalar::evaluate(decode, encode.iter().fold(float.store(x), step))
            });
        Self { values: values.into_shared(), data_type: float, quantised: true }
    }

    /// External data is read from inside `folder`, and from nowhere without one.
    pub fn decode(tensor: &proto::Tensor, folder: Option<&Path>) -> Result<Self, Diagnostic> {
        let data_type = DataType::from_code(tensor.data_type.into())?;
        let shape = sizes(&tensor.dims)?;
        let count = limits::elements(&shape)?;
        let values = if !tensor.external_data.is_empty() {
            let length = (count * data_type.bits() as usize).div_ceil(8);
            unpack(&read_external(&tensor.external_data, length, folder)?, data_type, count)
        } else if !tensor.raw_data.is_empty() {
            unpack(&tensor.raw_data, data_type, count)
        } else {
            typed_values(tensor, data_type, count)
        };
        let found = values.len();
        let values = ArcArray::from_shape_vec(&shape[..], values).map_err(|_| {
            Diagnostic::new(
                format!("a tensor of shape {shape:?} holds {found} values"),
                "the file is damaged; export the model again",
            )
        })?;
        Ok(Self { values, data_type, quantised: false })
    }
}

/// Sizes as a file states them, which may be negative.
pub fn sizes(stated: &[i64]) -> Result<Vec<usize>, Diagnostic> {
    stated.iter().map(|&size| usize::try_from(size)).collect::<Result<_, _>>().map_err(|_| {
        Diagnostic::new(
            format!("{stated:?} holds a negative number, where none can be"),
            "check that the model runs in its own framework, and export it again",
        )
    })
}

fn typed_values(tensor: &proto::Tensor, data_type: DataType, count: usize) -> Vec<f64> {
    let words = tensor.int32_data.iter();
    match data_type {
        DataType::Float => tensor.float_data.iter().map(|&x| x.into()).collect(),
        DataType::Double => tensor.double_data.clone(),
        DataType::Int64 => tensor.int64_data.iter().map(|&x| x as f64).collect(),
        DataType::Uint32 | DataType::Uint64 => {
            tensor.uint64_data.iter().map(|&x| x as f64).collect()
        }
        _ if data_type.bits() < 8 => {
            unpack(&words.map(|&byte| byte as u8).collect::<Vec<_>>(), data_type, count)
        }
        _ => words.map(|&word| data_type.decode(word as u64)).collect(),
    }
}

/// Little-endian elements. `count` tells how much of the last byte holds any.
fn unpack(bytes: &[u8], data_type: DataType, count: usize) -> Vec<f64> {
    if let bits @ ..8 = data_type.bits() as usize {
        let fields = bytes.iter().flat_map(|byte| (0..8).step_by(bits).map(move |low| byte >> low));
        let spare = count.next_multiple_of(8 / bits) - count;
        let elements = fields.take((bytes.len() * 8 / bits).saturating_sub(spare));
        return elements.map(|field| data_type.decode(field.into())).collect();
    }
    let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
    let elements = bytes.chunks_exact(data_type.bits() as usize / 8);
    elements.map(|bytes| data_type.decode(word(bytes))).collect()
}

fn read_external(
    entries: &[proto::Entry],
    length: usize,
    folder: Option<&Path>,
) -> Result<Vec<u8>, Diagnostic> {
    let location = proto::entry(entries, "location").unwrap_or_default();
    let read = || {
        let folder = folder.ok_or_else(|| io::Error::other("the model has no folder"))?;
        // Resolving links first leaves no way out through `..`, a root or a link.
        let path = folder.join(location).canonicalize()?;
        if !path.starts_with(folder.canonicalize()?) || !path.is_file() {
            return Err(io::Error::other("it is not a file inside the model's folder"));
        }
        let offset = proto::entry(entries, "offset").map_or(Ok(0), str::parse);
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(offset.map_err(io::Error::other)?))?;
        let mut bytes = Vec::new();
        file.take(length as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    read().map_err(|error| {
        Diagnostic::new(
            format!("cannot read the external data {location:?}: {error}"),
            "keep the data file in the same folder as the model",
        )
    })
}

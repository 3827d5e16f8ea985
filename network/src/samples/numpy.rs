//! NumPy's .npy arrays and .npz archives.

use std::fmt::Display;
use std::io::{self, Cursor, Read, Write};

use itertools::Itertools;
use ndarray::{Array2, ArrayD, IxDyn, ShapeBuilder};
use npyz::{DType, Deserialize, NpyFile, NpyHeader, Order, TypeChar, WriterBuilder};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::{Column, Samples, Tensor, names, rows};
use crate::Diagnostic;

fn damaged(error: &dyn Display) -> Diagnostic {
    Diagnostic::new(
        format!("not a whole .npy array ({error})"),
        "save the samples again with numpy.save",
    )
}

/// Labels or groups, which may be text, for `count` samples.
pub fn read_column(bytes: &[u8], count: usize) -> Result<Column, Diagnostic> {
    let file = NpyFile::new(bytes).map_err(|error| damaged(&error))?;
    let DType::Plain(kind) = file.dtype() else {
        return Column::of_array(&read_array(bytes)?, count);
    };
    let is_text = matches!(kind.type_char(), TypeChar::UnicodeStr | TypeChar::ByteStr);
    match kind.type_char() {
        // The header alone must not decide how much is allocated.
        _ if is_text && !(1..=bytes.len() as u64).contains(&kind.size_field()) => {
            Err(damaged(&"its text has no length"))
        }
        _ if is_text => file.into_vec().map(Column::Text).map_err(|error| damaged(&error)),
        TypeChar::Object => Err(Diagnostic::new(
            "expected numbers or text, found Python objects",
            "convert the array with .astype(str) before saving it",
        )),
        _ => Column::of_array(&read_array(bytes)?, count),
    }
}

pub fn read_array(mut bytes: &[u8]) -> Result<ArrayD<f64>, Diagnostic> {
    let header = NpyHeader::from_reader(&mut bytes).map_err(|error| damaged(&error))?;
    let not_numbers = || {
        Diagnostic::new(
            format!(
                "expected real numbers of up to 64 bits, found the dtype {}",
                header.dtype().descr()
            ),
            "convert the array with .astype('float32') before saving it",
        )
    };
    let DType::Plain(kind) = header.dtype() else { return Err(not_numbers()) };
    let file = NpyFile::with_header(header.clone(), bytes);
    let values = match (kind.type_char(), kind.size_field()) {
        (TypeChar::Float, 2) => widen(file, half::f16::to_f64),
        (TypeChar::Float, 4) => widen::<f32>(file, f64::from),
        (TypeChar::Float, 8) => file.into_vec(),
        (TypeChar::Int, 1) => widen::<i8>(file, f64::from),
        (TypeChar::Int, 2) => widen::<i16>(file, f64::from),
        (TypeChar::Int, 4) => widen::<i32>(file, f64::from),
        (TypeChar::Int, 8) => widen(file, |value: i64| value as f64),
        (TypeChar::Uint, 1) => widen::<u8>(file, f64::from),
        (TypeChar::Uint, 2) => widen::<u16>(file, f64::from),
        (TypeChar::Uint, 4) => widen::<u32>(file, f64::from),
        (TypeChar::Uint, 8) => widen(file, |value: u64| value as f64),
        (TypeChar::Bool, 1) => widen::<bool>(file, f64::from),
        _ => return Err(not_numbers()),
    };
    let values = values.map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => damaged(&format!(
            "expected {} values, found {}",
            header.len(),
            bytes.len() as u64 / kind.size_field()
        )),
        _ => damaged(&error),
    })?;
    let shape = header.shape().iter().map(|&size| size as usize).collect_vec();
    ArrayD::from_shape_vec(IxDyn(&shape).set_f(header.order() == Order::Fortran), values)
        .map_err(|error| damaged(&error))
}

fn widen<T: Deserialize>(file: NpyFile<&[u8]>, to_f64: fn(T) -> f64) -> io::Result<Vec<f64>> {
    Ok(file.into_vec()?.into_iter().map(to_f64).collect())
}

pub struct Archive<'b> {
    members: ZipArchive<Cursor<&'b [u8]>>,
    pub keys: Vec<String>,
}

impl<'b> Archive<'b> {
    pub fn open(bytes: &'b [u8]) -> Result<Self, Diagnostic> {
        let members = ZipArchive::new(Cursor::new(bytes)).map_err(Self::damaged)?;
        let names: Vec<_> = members.file_names().try_collect().map_err(Self::damaged)?;
        let keys = names.iter().map(|name| name.trim_end_matches(".npy").to_owned()).collect();
        Ok(Self { members, keys })
    }

    pub fn member(&mut self, index: usize) -> Result<Vec<u8>, Diagnostic> {
        let mut contents = Vec::new();
        let mut member = self.members.by_index(index).map_err(Self::damaged)?;
        member.read_to_end(&mut contents).map_err(Self::damaged)?;
        Ok(contents)
    }

    /// By name. A model's only tensor may also be `x` or `x_test`, the only array, or the only one of its shape.
    pub fn tensors(&mut self, tensors: &[Tensor]) -> Result<Vec<ArrayD<f64>>, Diagnostic> {
        let keys = self.keys.clone();
        let position = |wanted: &str| keys.iter().position(|key| key == wanted);
        let named = ["x", "x_test"]
            .into_iter()
            .find_map(|name| keys.iter().position(|key| key.eq_ignore_ascii_case(name)));
        let customary = position("x").or(named).or((keys.len() == 1).then_some(0));
        let arrays = tensors.iter().map(|tensor| {
            if let Some(index) = position(tensor.name).or(customary.filter(|_| tensors.len() == 1))
            {
                return read_array(&self.member(index)?);
            }
            let all =
                (0..keys.len()).filter_map(|index| read_array(&self.member(index).ok()?).ok());
            let all = all.filter(|_| tensors.len() == 1);
            let (suited, others): (Vec<_>, Vec<_>) = all.partition(|it| rows(it, tensor).is_ok());
            // One with the right number of values gets the message about its axes.
            let is_near = |array: &ArrayD<f64>| {
                array.shape().iter().skip(1).product::<usize>() == tensor.elements()
            };
            let near = others.into_iter().filter(is_near).collect();
            (if suited.is_empty() { near } else { suited }).into_iter().exactly_one().map_err(
                |_| {
                    Diagnostic::new(
                        format!("expected arrays named {}, found {keys:?}", names(tensors)),
                        "key each array by the name of its tensor in the model",
                    )
                },
            )
        });
        arrays.collect()
    }

    fn damaged(error: impl Display) -> Diagnostic {
        Diagnostic::new(
            format!("not a whole .npz archive ({error})"),
            "save the samples again with numpy.savez",
        )
    }
}

pub fn write_array(tensor: &Tensor, rows: &Array2<f64>) -> io::Result<Vec<u8>> {
    let shape = [&[rows.nrows()], tensor.shape].concat();
    let shape = shape.into_iter().map(|size| size as u64).collect_vec();
    let mut bytes = Vec::new();
    let options = npyz::WriteOptions::<f64>::new().default_dtype().shape(&shape);
    let mut writer = options.writer(&mut bytes).begin_nd()?;
    writer.extend(rows.iter().copied())?;
    writer.finish()?;
    Ok(bytes)
}

pub fn write_archive(tensors: &[Tensor], samples: &Samples) -> io::Result<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (tensor, rows) in tensors.iter().zip(samples) {
        archive.start_file(format!("{}.npy", tensor.name), SimpleFileOptions::default())?;
        archive.write_all(&write_array(tensor, rows)?)?;
    }
    Ok(archive.finish()?.into_inner())
}

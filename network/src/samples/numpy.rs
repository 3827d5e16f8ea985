//! NumPy's .npy arrays and .npz archives.

use std::fmt::Display;
use std::io::{self, Cursor, Read, Write};

use itertools::Itertools;
use ndarray::{Array2, ArrayD, IxDyn, ShapeBuilder};
use npyz::{DType, Deserialize, NpyFile, NpyHeader, Order, TypeChar, WriterBuilder};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::{Samples, Tensor, names};
use crate::Diagnostic;

pub fn read_array(mut bytes: &[u8]) -> Result<ArrayD<f64>, Diagnostic> {
    let damaged = |error: &dyn Display| {
        Diagnostic::new(
            format!("not a whole .npy array ({error})"),
            "save the samples again with numpy.save",
        )
    };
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

pub fn read_archive(bytes: &[u8], tensors: &[Tensor]) -> Result<Vec<ArrayD<f64>>, Diagnostic> {
    let damaged = |error: &dyn Display| {
        Diagnostic::new(
            format!("not a whole .npz archive ({error})"),
            "save the samples again with numpy.savez",
        )
    };
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(|error| damaged(&error))?;
    let members: Vec<_> = archive.file_names().try_collect().map_err(|error| damaged(&error))?;
    let keys = members.iter().map(|name| name.trim_end_matches(".npy").to_owned()).collect_vec();
    let position = |wanted: &str| keys.iter().position(|key| key == wanted);
    let customary = position("x").or((keys.len() == 1).then_some(0)).filter(|_| tensors.len() == 1);
    let arrays = tensors.iter().map(|tensor| {
        let index = position(tensor.name).or(customary).ok_or_else(|| {
            Diagnostic::new(
                format!("expected arrays named {}, found {keys:?}", names(tensors)),
                "key each array by the name of its tensor in the model",
            )
        })?;
        let mut member = archive.by_index(index).map_err(|error| damaged(&error))?;
        let mut contents = Vec::new();
        member.read_to_end(&mut contents).map_err(|error| damaged(&error))?;
        read_array(&contents)
    });
    arrays.collect()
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

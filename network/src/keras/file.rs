//! The two containers: a zip archive with the weights as one member, and one HDF5 file.

use std::io::{Cursor, Read};

use hdf5_reader::group::Group;
use hdf5_reader::{Hdf5File, OpenOptions};
use serde_json::Value;
use zip::ZipArchive;

use super::{damaged, json};
use crate::{Diagnostic, limits};

/// Bytes in a model's description.
const CONFIG_BYTES: u64 = 1 << 25;

pub struct Saved {
    pub config: Value,
    pub is_keras_3: bool,
    /// The root of the HDF5 file.
    pub weights: Group,
    pub is_archive: bool,
}

pub fn read(bytes: &[u8]) -> Result<Saved, Diagnostic> {
    if bytes.starts_with(b"PK") { archive(bytes) } else { hdf5(bytes) }
}

fn archive(bytes: &[u8]) -> Result<Saved, Diagnostic> {
    let mut zip = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    if zip.index_for_name("config.json").is_none() {
        return Err(Diagnostic::new(
            "this zip archive is not a Keras model",
            "unpack the model from it; if it is a PyTorch file, export the model to ONNX",
        ));
    }
    let mut member = |name: &str, limit: u64| {
        let member = zip.by_name(name).map_err(|error| damaged(format!("{name}: {error}")))?;
        let (size, mut contents) = (member.size(), Vec::new());
        if size > limit {
            return Err(limits::exceeded(format!("its {name}"), limit, "bytes"));
        }
        // One more byte reaches the checksum, and a false size leads no further.
        match member.take(size + 1).read_to_end(&mut contents).map_err(damaged)? {
            read if read as u64 == size => Ok(contents),
            _ => Err(damaged(format!("{name} is not of its stated size"))),
        }
    };
    let metadata = json::parse(&member("metadata.json", CONFIG_BYTES)?)?;
    Ok(Saved {
        config: json::parse(&member("config.json", CONFIG_BYTES)?)?,
        is_keras_3: is_keras_3(metadata["keras_version"].as_str())?,
        weights: open(member("model.weights.h5", limits::FILE_BYTES)?)?,
        is_archive: true,
    })
}

fn hdf5(bytes: &[u8]) -> Result<Saved, Diagnostic> {
    let root = open(bytes.to_vec())?;
    let attributes = root.attributes().map_err(damaged)?;
    let text = |name: &str| {
        let attribute = attributes.iter().find(|attribute| attribute.name == name);
        attribute.map(|attribute| attribute.read_string().map_err(damaged)).transpose()
    };
    let Some(config) = text("model_config")? else {
        return Err(Diagnostic::new(
            "the file holds weights or other arrays, but no model",
            "build the model in Keras, load the weights, and call model.save(\"model.keras\")",
        ));
    };
    if config.len() as u64 > CONFIG_BYTES {
        return Err(limits::exceeded("its description", CONFIG_BYTES, "bytes"));
    }
    let is_keras_3 = is_keras_3(text("keras_version")?.as_deref())?;
    Ok(Saved {
        config: json::parse(config.as_bytes())?,
        is_keras_3,
        weights: root,
        is_archive: false,
    })
}

fn open(bytes: Vec<u8>) -> Result<Group, Diagnostic> {
    let most = limits::ELEMENTS * size_of::<f64>();
    let options = OpenOptions::default().with_max_chunk_bytes(most).with_max_read_bytes(most);
    Hdf5File::from_vec_with_options(bytes, options)
        .and_then(|file| file.root_group())
        .map_err(damaged)
}

/// The versions differ in `hard_sigmoid`, and in how they count calls and list weights.
fn is_keras_3(version: Option<&str>) -> Result<bool, Diagnostic> {
    let version = version.ok_or_else(|| damaged("it states no version"))?;
    match version.split('.').next() {
        Some("2") => Ok(false),
        Some("3") => Ok(true),
        _ => Err(Diagnostic::new(
            format!("the file is from Keras {version:?}"),
            "save the model with Keras 2 or 3",
        )),
    }
}

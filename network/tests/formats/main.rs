//! The TFLite and Keras importers, on files that the scripts in `tests/exports/` wrote.

mod cases;
mod damage;
mod refusals;
mod settings;

use std::io::{Cursor, Read, Write};

use hdlgen_network::{Diagnostics, ImportSettings, Network, keras, tflite};
use serde_json::Value;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

/// A folder for each case, with its model files, its inputs and its runtime's outputs.
const FIXTURES: &[u8] = include_bytes!("fixtures.zip");

fn member(archive: &[u8], name: &str) -> Vec<u8> {
    let mut contents = Vec::new();
    let mut archive = ZipArchive::new(Cursor::new(archive)).unwrap();
    archive.by_name(name).expect(name).read_to_end(&mut contents).unwrap();
    contents
}

fn fixture(name: &str) -> Vec<u8> {
    member(FIXTURES, name)
}

/// The importer for a fixture's kind of file.
fn importer(name: &str) -> fn(&[u8], &ImportSettings) -> Result<Network, Diagnostics> {
    if name.ends_with(".tflite") { tflite::import } else { keras::import }
}

fn zipped(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in members {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(contents).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A case's `.keras` file, with a change to its description.
fn edited(case: &str, edit: impl FnOnce(&mut Value)) -> Vec<u8> {
    let file = fixture(&format!("{case}/model.keras"));
    let mut config = serde_json::from_slice(&member(&file, "config.json")).unwrap();
    edit(&mut config);
    zipped(&[
        ("config.json", config.to_string().as_bytes()),
        ("metadata.json", &member(&file, "metadata.json")),
        ("model.weights.h5", &member(&file, "model.weights.h5")),
    ])
}

/// A model's first layer of this class.
fn layer<'m>(model: &'m mut Value, class: &str) -> &'m mut Value {
    let layers = model["config"]["layers"].as_array_mut().unwrap();
    layers.iter_mut().find(|layer| layer["class_name"] == class).expect(class)
}

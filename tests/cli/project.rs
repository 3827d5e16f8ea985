//! A scratch copy of the bundled example, to run commands in.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub struct Project(TempDir);

impl Project {
    /// Its path has a space in it, which every command must cope with.
    pub fn new() -> Self {
        let project = Self(TempDir::with_prefix("hdlgen project ").unwrap());
        let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/strokes");
        fs::create_dir(project.path("")).unwrap();
        for name in ["hdlgen.toml", "model.onnx", "input.csv", "expected.csv"] {
            fs::copy(example.join(name), project.path(name)).unwrap();
        }
        project
    }

    /// With a design in `design`.
    pub fn emitted() -> Self {
        let project = Self::new();
        project.succeeds("emit");
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("strokes").join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn document(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn edit(&self, name: &str, change: impl FnOnce(&str) -> String) {
        let before = self.read(name);
        let after = change(&before);
        assert!(before != after, "the edit leaves {name} as it was");
        self.write(name, after);
    }

    /// Everything under a folder, hidden files included.
    pub fn tree(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let mut tree = BTreeMap::new();
        for entry in fs::read_dir(self.path(folder)).unwrap().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            if entry.path().is_dir() {
                let inner = self.tree(&format!("{folder}/{name}")).into_iter();
                tree.extend(inner.map(|(path, bytes)| (format!("{name}/{path}"), bytes)));
            }
            tree.insert(name, fs::read(entry.path()).unwrap_or_default());
        }
        tree
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hdlgen"));
        command.args(arguments.split_whitespace()).current_dir(self.path(""));
        command
    }

    /// Its standard output.
    pub fn succeeds(&self, arguments: &str) -> String {
        let (output, errors) = finish(&mut self.command(arguments), 0);
        assert_eq!(errors, "", "hdlgen {arguments}");
        output
    }

    /// Its standard error.
    pub fn fails(&self, arguments: &str) -> String {
        finish(&mut self.command(arguments), 1).1
    }

    pub fn json(&self, arguments: &str, status: i32) -> Value {
        serde_json::from_str(&finish(self.command(arguments).arg("--json"), status).0).unwrap()
    }
}

/// Standard output and standard error of a command that must end with this status.
pub fn finish(command: &mut Command, expected: i32) -> (String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [output, errors] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(status.code(), Some(expected), "{command:?}\n{output}{errors}");
    (output, errors)
}

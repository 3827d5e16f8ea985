//! The driver's source and the manual.

use std::fs;
use std::process::Command;

use boards::Register;
use tempfile::TempDir;

use crate::harness::{repository, run};

#[test]
fn the_python_is_formatted_lint_clean_and_typed() {
    let folders = ["python/driver", "tests/dma/bench"].map(repository);
    run(Command::new("ruff").args(["format", "--no-cache", "--diff"]).args(&folders));
    run(Command::new("ruff").args(["check", "--no-cache"]).args(&folders));
    let cache = TempDir::new().unwrap();
    let mut mypy = Command::new("mypy");
    mypy.current_dir(repository("python")).args(["--strict", "driver", "--cache-dir"]);
    run(mypy.arg(cache.path()));
}

#[test]
fn the_manual_has_the_register_map() {
    let mut table = String::new();
    for Register { name, offset, writable, meaning, flags } in Register::ALL {
        let access = if writable { "read, write" } else { "read" };
        table += &format!("| `{offset:#04x}` | `{name}` | {access} | {meaning} |\n");
        for (bit, flag) in flags.iter().enumerate() {
            table += &format!("| | bit {bit}: `{}` | | {} |\n", flag.name, flag.meaning);
        }
    }
    let manual = fs::read_to_string(repository("docs/dma.md")).unwrap();
    assert!(manual.contains(&format!("--- |\n{table}\n")), "docs/dma.md needs:\n{table}");
}

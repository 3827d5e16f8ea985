//! The manual against the register map.

use std::fs;

use boards::Register;

use crate::harness::repository;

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

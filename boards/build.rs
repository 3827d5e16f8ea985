//! Cargo does not notice by itself when an embedded folder gains a file.

fn main() {
    println!("cargo::rerun-if-changed=boards");
    println!("cargo::rerun-if-changed=families");
}

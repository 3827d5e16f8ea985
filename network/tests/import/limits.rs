//! A model past a limit is refused at once, and one at the limit is taken.

use std::fs::File;
use std::time::{Duration, Instant};

use hdlgen_network::onnx::builder::Model;
use hdlgen_network::{Diagnostics, ImportSettings, Network, import, limits, onnx};

use crate::network;

/// Far more than a refusal takes on a busy machine, and far less than doing the work would.
const AT_ONCE: Duration = Duration::from_secs(5);

#[track_caller]
fn assert_refused(limit: &str, import: impl FnOnce() -> Result<Network, Diagnostics>) {
    let start = Instant::now();
    let refusal = import().map(drop).unwrap_err().to_string();
    assert!(refusal.contains(&format!("is over the limit of {limit}")), "{refusal}");
    assert!(start.elapsed() < AT_ONCE, "{refusal}");
}

#[test]
fn a_file_is_measured_before_it_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    File::create(&path).unwrap().set_len(limits::FILE_BYTES + 1).unwrap();
    assert_refused("1073741824 bytes", || import(&path, &ImportSettings::default()));
}

#[test]
fn nodes_are_counted_before_any_is_decoded() {
    let chain = |nodes| network(&[2], |_, x| (1..nodes).fold(x, |x, _| x.op("Identity", &[])));
    assert!(chain(limits::NODES).is_ok());
    assert_refused("65536 nodes", || chain(limits::NODES + 1));

    // A second graph field adds its 2^24 empty nodes to the first. Decoded, they are gigabytes.
    let mut bytes = Model::new().to_bytes();
    bytes.extend([0x3a, 0x80, 0x80, 0x80, 0x10]);
    bytes.extend([0x0a, 0].repeat(1 << 24));
    assert_refused("65536 nodes", || onnx::import(&bytes));
}

#[test]
fn a_tensor_has_at_most_so_many_axes_and_elements() {
    assert!(network(&[1; limits::RANK - 1], |_, x| x).is_ok());
    assert_refused("8 axes", || network(&[1; limits::RANK], |_, x| x));
    assert!(network(&[limits::ELEMENTS], |_, x| x).is_ok());
    assert_refused("33554432 elements", || network(&[limits::ELEMENTS + 1], |_, x| x));
    for (operator, sizes) in [("Tile", [1 << 20, 1 << 20]), ("Expand", [1 << 40, 2])] {
        let grown = || network(&[2], |m, x| x.op(operator, &[m.ints(&sizes)]));
        assert_refused("33554432 elements", grown);
    }
}

#[test]
fn windows_and_parameters_have_limits_of_their_own() {
    assert_refused("268435456 values", || {
        network(&[1, 4096, 4096], |_, x| x.op("MaxPool", &[]).with("kernel_shape", [9, 9]))
    });
    let count = limits::CHANNELS + 1;
    assert_refused("1048576 elements", || {
        network(&[count], |m, x| x.op("Add", &[m.floats(&[count], (0..count).map(|n| n as f32))]))
    });
}

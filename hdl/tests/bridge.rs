//! rust-hdl blocks in a design.

use hdlgen_hdl::{Builder, bridge, print};
use itertools::Itertools;
use rust_hdl_core::prelude::*;
use rust_hdl_widgets::prelude::*;

#[test]
fn a_block_of_rust_hdls_own_library_is_instantiated_like_any_module() {
    let detector = bridge("top_edges", "Finds rising edges.", EdgeDetector::new(true)).unwrap();
    let ports = detector.ports().iter().map(|port| (port.name, port.is_output)).collect_vec();
    assert_eq!(ports, [("input_signal", false), ("edge_signal", true), ("clock", false)]);

    let mut m = Builder::new("top", "");
    let pins = [
        ("input_signal", m.input("level", 1)),
        ("edge_signal", m.output("rose", 1)),
        ("clock", m.clock()),
    ];
    m.instance("edges", &detector, pins);
    let files = print(&m.finish().unwrap()).unwrap();
    assert!(files[0].text.contains("input  wire aclk") && files[0].text.contains(".clock(aclk)"));
    assert_eq!(files[1].name, "top_edges.v");
    let mut modules = files[1].text.lines().filter_map(|line| line.strip_prefix("module "));
    assert!(modules.clone().count() > 1 && modules.all(|name| name.starts_with("top_edges")));
}

#[derive(LogicBlock, Default)]
struct Undriven {
    pub result: Signal<Out, Bit>,
}

impl Logic for Undriven {
    fn update(&mut self) {}
}

#[derive(LogicBlock, Default)]
struct Reserved {
    pub begin: Signal<In, Bit>,
}

impl Logic for Reserved {
    fn update(&mut self) {}
}

#[test]
fn a_block_that_would_not_be_verilog_is_refused() {
    assert!(bridge("a", "", Undriven::default()).unwrap_err().mistake.contains("result"));
    assert_eq!(
        bridge("a", "", Reserved::default()).unwrap_err().mistake,
        "begin is a Verilog keyword"
    );
}

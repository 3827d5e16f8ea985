//! The planner's goals, overrides and refusals, and snapshots of what it builds.

use hdlgen_lowering::{Datapath, Goal, LayerOptions, MemoryKind, Request, Summary, lower, plan};
use network::integer::Graph;
use network::onnx::builder::{Model, Quant};
use primitives::{BlockRam, Dsp, LutRam, Resources, Technology};

const CAPACITY: Resources = Resources { lut: 50_000.0, ff: 100_000.0, dsp: 200.0, bram: 100.0 };

fn request(goal: Goal) -> Request {
    let technology = Technology {
        lut_inputs: 6,
        lut_ram: Some(LutRam { depth: 32, width: 6, luts: 4 }),
        lut_shift_registers: true,
        block_ram: BlockRam { shapes: vec![[2048, 9], [1024, 18], [512, 36]], counts_as: 0.5 },
        dsp: Dsp { ports: [25, 18], adder: Some(48), isolated: false },
    };
    Request { goal, budget: CAPACITY, capacity: CAPACITY, technology, layers: Default::default() }
}

/// A convolution to `channels`, a pool and a dense layer, on 2 x 6 x 6 inputs.
fn network(channels: usize) -> Graph {
    let model = Model::new();
    let weights = |shape: &[usize]| {
        let values =
            (0..shape.iter().product::<usize>()).map(|n| (n * n * 37 % 251) as f32 - 125.0);
        model.floats(shape, values).quant(Quant::signed(8, 1.0))
    };
    let x = model.input("image", &[2, 6, 6]).quant(Quant::unsigned(4, 1.0));
    let sums =
        x.op("Conv", &[weights(&[channels, 2, 3, 3])]).with("pads", [1; 4]).named("/net/Conv");
    let pool = sums.quant(Quant::unsigned(2, 900.0)).op("MaxPool", &[]).named("pool");
    let pooled = pool.with("kernel_shape", [2, 2]).with("strides", [2, 2]).op("Flatten", &[]);
    pooled.op("MatMul", &[weights(&[9 * channels, 3])]).named("head").output("scores");
    lower(&network::onnx::import(&model.to_bytes()).unwrap()).unwrap()
}

fn summary(graph: &Graph, request: &Request) -> Summary {
    let summary = plan(graph, request).unwrap().summary();
    assert!(summary.estimate.resources.fits(request.budget));
    summary
}

fn with_conv(mut request: Request, options: LayerOptions) -> Request {
    request.layers.insert("net_conv".into(), options);
    request
}

#[test]
fn a_softmax_of_any_size_takes_little_memory() {
    for classes in [15, 16, 17, 100, 1000] {
        let model = Model::new();
        model.input("x", &[classes]).quant(Quant::signed(8, 0.1)).op("Softmax", &[]).output("y");
        let graph = lower(&network::onnx::import(&model.to_bytes()).unwrap()).unwrap();
        let used = summary(&graph, &request(Goal::Balanced)).estimate.resources;
        assert!(used.bram <= 8.0 && used.lut < 2000.0, "{classes}: {used:?}");
    }
}

#[test]
fn a_looser_goal_takes_fewer_multipliers() {
    let graph = network(16);
    let request = |cycles| {
        with_conv(
            request(Goal::Cycles(cycles)),
            LayerOptions { datapath: Some(Datapath::Dsp), ..Default::default() },
        )
    };
    let estimates = [72, 288, 1296].map(|cycles| summary(&graph, &request(cycles)).estimate);
    assert_eq!(estimates.map(|estimate| estimate.interval), [72, 288, 1296]);
    assert!(estimates.is_sorted_by(|a, b| a.resources.dsp > b.resources.dsp));
}

#[test]
fn a_looser_goal_is_never_much_larger_even_under_a_widely_dilated_kernel() {
    let model = Model::new();
    let weights = model
        .floats(&[4, 4, 3], (0..48).map(|n| (n * 5 - 120) as f32))
        .quant(Quant::signed(8, 1.0));
    let x = model.input("x", &[4, 4096]).quant(Quant::signed(8, 1.0));
    x.op("Conv", &[weights]).with("dilations", [512]).with("pads", [1024, 0]).output("y");
    let graph = lower(&network::onnx::import(&model.to_bytes()).unwrap()).unwrap();
    let sizes = [3072, 4096, 4098, 6144, 8192, 12288, 16384].map(|cycles| {
        let used = summary(&graph, &request(Goal::Cycles(cycles))).estimate.resources;
        used.lut / CAPACITY.lut + used.dsp / CAPACITY.dsp + used.bram / CAPACITY.bram
    });
    assert!(sizes.is_sorted_by(|tighter, looser| *looser <= 1.2 * tighter), "{sizes:?}");
}

#[test]
fn the_fastest_design_is_faster_than_any_other_that_fits() {
    let graph = network(16);
    let budget = Resources { lut: 4000.0, dsp: 20.0, ..CAPACITY };
    let interval = summary(&graph, &Request { budget, ..request(Goal::Fastest) }).estimate.interval;
    summary(&graph, &Request { budget, ..request(Goal::Cycles(interval)) });
    assert!(plan(&graph, &Request { budget, ..request(Goal::Cycles(interval - 2)) }).is_err());
}

#[test]
fn no_goal_means_an_element_a_clock_within_a_quarter_of_the_board() {
    let small = summary(&network(4), &request(Goal::Balanced)).estimate;
    assert!((37..=72).contains(&small.interval));
    let large = summary(&network(128), &request(Goal::Balanced)).estimate;
    assert!(large.interval > 72);
    assert!(large.resources.lut <= CAPACITY.lut / 4.0 && large.resources.dsp <= CAPACITY.dsp / 4.0);
    // Where not even the smallest design keeps to a quarter, it is still built.
    let capacity = Resources { lut: 800.0, ..CAPACITY };
    let smallest =
        summary(&network(4), &Request { capacity, budget: capacity, ..request(Goal::Balanced) });
    assert!(smallest.estimate.resources.lut > 200.0);
}

#[test]
fn a_budget_of_zero_moves_the_work_elsewhere() {
    let graph = network(64);
    let budget = Resources { lut: 10_000.0, ..CAPACITY };
    let free =
        summary(&graph, &Request { budget, ..request(Goal::Cycles(2000)) }).estimate.resources;
    assert!(free.dsp > 0.0 && free.bram > 0.0, "{free:?}");
    let budget = Resources { dsp: 0.0, bram: 0.0, ..budget };
    assert!(
        summary(&graph, &Request { budget, ..request(Goal::Cycles(2000)) }).estimate.resources.lut
            > free.lut
    );
}

#[test]
fn overrides_hold_though_nothing_divides() {
    let (outputs, inputs, taps, pixels) = (Some(5), Some(1), Some([2, 2]), Some(4));
    let options = LayerOptions {
        outputs,
        inputs,
        taps,
        pixels,
        datapath: Some(Datapath::Lut),
        memory: Some(MemoryKind::Block),
    };
    let conv =
        summary(&network(16), &with_conv(request(Goal::Fastest), options)).layers.swap_remove(1);
    let found = conv.parallelism;
    assert_eq!((found.outputs, found.inputs, found.taps, found.pixels), (5, 1, [2, 2], 4));
    assert_eq!((&*conv.datapath, conv.cycles), ("lut", 6 * 2 * 4 * 8));
    assert!(conv.parts["array"].bram > 0.0);
}

#[test]
fn refusals_say_what_would_work() {
    let graph = network(16);
    let tight =
        |lut, goal| Request { budget: Resources { lut, dsp: 4.0, ..CAPACITY }, ..request(goal) };
    let named = |name: &str, options| Request {
        layers: [(name.to_owned(), options)].into(),
        ..request(Goal::Cycles(100))
    };
    let none = LayerOptions::default;
    let requests = [
        tight(3000.0, Goal::Cycles(36)),
        tight(100.0, Goal::Fastest),
        request(Goal::Cycles(5)),
        named("net_cnov", none()),
        named("/net/Conv", LayerOptions { outputs: Some(17), ..none() }),
        named("net_conv", LayerOptions { outputs: Some(1), pixels: Some(1), ..none() }),
        named("pool", LayerOptions { datapath: Some(Datapath::Dsp), ..none() }),
        named("image", LayerOptions { inputs: Some(1), pixels: Some(4), ..none() }),
    ];
    insta::assert_snapshot!(
        requests.map(|request| plan(&graph, &request).unwrap_err().to_string()).join("\n")
    );
}

#[test]
fn a_small_design_as_a_plan_and_as_verilog() {
    let graph = network(4);
    let tile = |outputs, inputs, pixels, datapath| {
        let [outputs, inputs, pixels] = [outputs, inputs, pixels].map(Some);
        LayerOptions {
            outputs,
            inputs,
            pixels,
            taps: Some([1, 1]),
            datapath: Some(datapath),
            memory: None,
        }
    };
    let mut request = with_conv(request(Goal::Fastest), tile(2, 2, 2, Datapath::Dsp));
    request.layers.insert("head".into(), tile(1, 4, 1, Datapath::Lut));
    let plan = plan(&graph, &request).unwrap();
    insta::assert_snapshot!("plan", plan);
    let files = plan.build("tiny").unwrap().files;
    let text: Vec<_> =
        files.iter().map(|file| format!("==== {}\n{}", file.name, file.text)).collect();
    insta::assert_snapshot!("verilog", text.concat());
}

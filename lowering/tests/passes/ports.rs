//! What the host does, and in which order it sends and receives.

use itertools::iproduct;
use ndarray::ArrayD;
use network::integer::Range;
use network::onnx::builder::Quant;
use rand::seq::IndexedRandom;

use crate::*;

#[test]
fn the_first_quantiser_and_the_steps_before_it_need_no_hardware() {
    let modes = ["ROUND", "HALF_UP", "FLOOR", "CEIL"];
    for (rounding, scale, zero_point) in iproduct!(modes, [0.5, -0.25, 0.3], [0.0, 3.0]) {
        let quant = Quant { rounding, zero_point, ..Quant::signed(4, scale) };
        let graph = lowered(&model(&[2, 3], |m, x| {
            x.op("Mul", &[m.scalar(-2.0)]).op("Sub", &[m.floats(&[2, 1], [1.0, 0.25])]).quant(quant)
        }));
        assert_eq!(kinds(&graph), "in out");
        assert_eq!(graph.input_ports()[0].1, Range::between(-8, 7));
    }
}

#[test]
fn every_step_of_an_odd_scale_and_both_its_neighbours_agree() {
    let bodies: [for<'m> fn(&'m Model, Tensor<'m>) -> Tensor<'m>; 3] = [
        |_, x| x.quant(Quant::signed(8, 0.0123)),
        |m, x| {
            x.op("Mul", &[m.scalar(255.0)])
                .op("Sub", &[m.scalar(128.0)])
                .quant(Quant::signed(8, 1.0))
        },
        |m, x| {
            x.op("Sub", &[m.scalar(0.1307)])
                .op("Div", &[m.scalar(0.3081)])
                .quant(Quant::signed(8, 0.02))
        },
    ];
    for body in bodies {
        let network = import(&model(&[3], body));
        let graph = hdlgen_lowering::lower(&network).unwrap();
        let port = graph.input_ports()[0].0;
        for code in -129..129 {
            let step = ((f64::from(code) + 0.5) * port.scale.sum() + port.offset.sum()) as f32;
            let values = [step.next_down(), step, step.next_up()].map(f64::from);
            assert_agrees(
                &network,
                &graph,
                &[ArrayD::from_shape_vec(vec![3], values.into()).unwrap()],
            );
        }
    }
}

#[test]
fn unsigned_inputs_take_every_rounding_mode() {
    for rounding in ["UP", "DOWN", "HALF_DOWN", "DPU"] {
        let quant = Quant { rounding, ..Quant::unsigned(3, 0.5) };
        assert_eq!(kinds(&lowered(&model(&[4], |_, x| x.quant(quant)))), "in out");
    }
}

#[test]
fn a_bipolar_input_takes_zero_up_and_the_least_negative_float_down() {
    let values = [0.0, -0.0, -f64::from(f32::from_bits(1)), 1e-30, -1.0, 1e30];
    let graph = lowered_on(&model(&[4], bipolar), |rng| *values.choose(rng).unwrap());
    assert_eq!(graph.input_ports()[0].1, Range::between(0, 1));
}

#[test]
fn uneven_thresholds_get_a_finer_code_from_the_host() {
    let lower = |thresholds: [f32; 3]| {
        kinds(&lowered(&model(&[4], |m, x| {
            x.op("MultiThreshold", &[m.floats(&[1, 3], thresholds)])
        })))
    };
    assert_eq!(lower([-1.0, 0.5, 2.0]), "in out");
    assert_eq!(lower([-1.0, 0.25, 2.0]), "in map out");
}

#[test]
fn an_annotation_stands_in_for_a_quantiser() {
    let cases = [
        ("BIPOLAR", [-1.0, 1.0], [0, 1]),
        ("TERNARY", [-1.0, 0.0], [-1, 1]),
        ("UINT8", [0.0, 255.0], [0, 255]),
        ("FIXED<6,2>", [-2.0, 0.0625], [-32, 31]),
    ];
    for (datatype, values, [min, max]) in cases {
        let model = model(&[3], |m, x| x.datatype(datatype).op("MatMul", &[weights(m, &[3, 2])]));
        let graph = lowered_on(&model, |rng| *values.choose(rng).unwrap());
        assert_eq!(graph.input_ports()[0].1, Range { min, max });
    }
}

#[test]
fn an_input_streams_as_its_first_layer_needs() {
    let stream = |model: Model| {
        let graph = lowered(&model);
        format!("{} {:?}", graph[graph.inputs[0]].shape, graph.input_ports()[0].0.order)
    };
    let channels_last = model(&[4, 5, 2], |m, x| {
        int4(x)
            .op("Transpose", &[])
            .with("perm", [0, 3, 1, 2])
            .op("Conv", &[weights(m, &[1, 2, 2, 2])])
    });
    let column = model(&[2, 6, 1], |m, x| int4(x).op("Conv", &[weights(m, &[1, 2, 3, 1])]));
    let flat =
        model(&[2, 3], |m, x| int4(x).op("Flatten", &[]).op("MatMul", &[weights(m, &[6, 1])]));
    assert_eq!(stream(channels_last), "4x5x2 [0, 1, 2]");
    assert_eq!(stream(column), "1x6x2 [1, 0, 2]");
    assert_eq!(stream(flat), "1x1x6 [0, 1]");
}

#[test]
fn views_and_scales_before_an_output_need_no_hardware() {
    let graph = lowered(&model(&[1, 3, 5], |m, x| {
        let x = int4(x).op("Conv", &[weights(m, &[2, 1, 1, 1])]);
        x.op("Transpose", &[]).with("perm", [0, 3, 1, 2]).output("transposed");
        normalised(m, x.op("Flatten", &[]), &[0.5; 30])
    }));
    assert_eq!(kinds(&graph), "in matvec out out");
    let shapes: Vec<_> = graph.output_ports().iter().map(|(port, _)| port.shape.clone()).collect();
    assert_eq!(shapes, [vec![5, 2, 3], vec![2, 15]]);
}

#[test]
fn thresholds_that_float32_has_rounded_off_an_even_grid_are_the_hosts_quantiser() {
    // Each row's first threshold in steps, and its step. The second row has a threshold at zero.
    let rows = [(-127.5, 0.0237_f32), (-100.0, 0.1), (3.3, 0.417)];
    let rows =
        rows.map(|(first, step)| (0..255_u8).map(move |n| first * step + step * f32::from(n)));
    let rows = rows.map(Itertools::collect_vec);
    for shared in [true, false] {
        let rows = if shared { [0; 3] } else { [0, 1, 2] }.map(|row| &rows[row]);
        let model = model(&[3], |m, x| {
            let stated = &rows[..if shared { 1 } else { 3 }];
            let values = stated.iter().copied().flatten().copied();
            x.op("MultiThreshold", &[m.floats(&[stated.len(), 255], values)])
        });
        let (network, graph) =
            (import(&model), lowered_on(&model, |rng| rng.random_range(-9.0..9.0)));
        assert_eq!(kinds(&graph), "in out");
        assert_eq!(graph.input_ports()[0].1, Range::between(0, 255));
        for (n, below) in iproduct!(0..255, [0.0, 0.5_f64.powi(20)]) {
            let peak = |row: &[f32]| f64::from(row[254].max(-row[0]));
            let values = rows.map(|row| f64::from(row[n]) - below * peak(row));
            assert_agrees(&network, &graph, &[ndarray::arr1(&values).into_dyn()]);
        }
    }
}

#[test]
fn whole_thresholds_are_never_evened_out() {
    let thresholds = [0.0, 4e6, 8e6 + 1.0];
    let model = model(&[4], |m, x| x.op("MultiThreshold", &[m.floats(&[1, 3], thresholds)]));
    let values = [-0.25, 0.0, 4e6 - 0.25, 4e6, 8e6 + 0.5, 8e6 + 1.0];
    assert_eq!(kinds(&lowered_on(&model, |rng| *values.choose(rng).unwrap())), "in map out");
}

#[test]
fn a_final_clamp_on_no_grid_is_within_float32_rounding_and_keeps_its_zero() {
    for ceiling in [f32::INFINITY, 1.7] {
        let network = import(&model(&[3], |m, x| {
            let x = x.quant(Quant::signed(8, 1.0));
            normalised(m, x, &[0.37, -0.011, 0.0]).op("Clip", &[m.scalar(0.0), m.scalar(ceiling)])
        }));
        let graph = hdlgen_lowering::lower(&network).unwrap();
        let (port, range) = graph.output_ports()[0];
        assert!(range.width() <= 24);
        let expected = |code: i64| network.evaluate(&[ArrayD::from_elem(vec![3], code as f64)]);
        let spans = (&expected(127)[0] - &expected(-128)[0]).abs();
        for code in -128..128 {
            let found = port.decode(&Reference::new(&graph).run(&[vec![code; 3]])[0]);
            let expected = expected(code).remove(0);
            for (found, expected, span) in izip!(found, expected, &spans) {
                let bound = if expected == 0.0 { 0.0 } else { span * 0.5_f64.powi(24) };
                assert!((found - expected).abs() <= bound, "{found} is not {expected}");
            }
        }
    }
}

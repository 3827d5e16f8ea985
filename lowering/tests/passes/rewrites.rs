//! Pruning, hoisting and merging.

use itertools::iproduct;
use network::integer::{Op, Range};
use network::onnx::builder::Quant;

use crate::*;

fn sizes(graph: &Graph) -> Vec<(usize, usize)> {
    matrices(graph).iter().map(|matrix| matrix.dim()).collect()
}

fn pooled(x: Tensor) -> Tensor {
    let pool = x.op("MaxPool", &[]).with("kernel_shape", [3]).with("strides", [2]);
    pool.with("pads", [1, 0]).with("ceil_mode", 1)
}

#[test]
fn a_pool_compares_narrow_codes_whatever_the_signs_around_it() {
    for (before, after) in iproduct!([1.0, -1.0, 0.0], [1.0, -1.0, 0.0]) {
        let graph = lowered(&model(&[2, 7], |m, x| {
            let x = normalised(m, int4(x).op("Conv", &[weights(m, &[2, 2, 1])]), &[before, 1.0]);
            normalised(m, pooled(pooled(x)), &[after, 0.5]).quant(Quant::signed(3, 1.0))
        }));
        let windows = graph.dag.node_weights().filter(|node| matches!(node.op, Op::Window(_)));
        assert_eq!(windows.filter(|node| node.range().width() <= 3).count(), 2, "{graph}");
    }
}

#[test]
fn a_pool_that_others_read_keeps_its_codes() {
    let graph = lowered(&model(&[1, 6], |_, x| {
        let pool = pooled(int4(x));
        pool.output("wide");
        pool.quant(Quant::signed(2, 2.0))
    }));
    assert!(kinds(&graph).starts_with("in window max"), "{graph}");
}

#[test]
fn quantisers_in_a_row_become_one_map_or_none() {
    let after_sum = lowered(&model(&[3], |m, x| {
        let x = int4(x).op("MatMul", &[weights(m, &[3, 2])]).quant(Quant::signed(6, 0.25));
        x.op("Trunc", &[0.25, 0.0, 6.0, 1.0, 3.0].map(|parameter| m.scalar(parameter)))
    }));
    assert_eq!(kinds(&after_sum), "in matvec map out");
    assert_eq!(after_sum.output_ports()[0].1, Range::between(-4, 3));
    for bits in [4, 24] {
        let quant = Quant::signed(bits, 0.3);
        assert_eq!(kinds(&lowered(&model(&[3], |_, x| x.quant(quant).quant(quant)))), "in out");
    }
}

#[test]
fn constant_and_unread_channels_go_until_none_is_left() {
    let graph = lowered(&model(&[2], |m, x| {
        // Hidden channel 1 is always met, 2 never, and 3 feeds only a channel that nothing reads.
        let x = int4(x).op("MatMul", &[weights(m, &[2, 4])]);
        let x = int4(x.op("Add", &[m.floats(&[4], [0.0, 1e9, -1e9, 0.0])]));
        let x = int4(x.op("MatMul", &[m.floats(&[4, 2], [1., 1., 2., 1., 1., 1., 0., 1.])]));
        x.op("MatMul", &[m.floats(&[2, 2], [1.0, 3.0, 0.0, 0.0])])
    }));
    assert_eq!(sizes(&graph), [(1, 2), (1, 1), (2, 1)]);
    assert_eq!(kinds(&graph), "in matvec map matvec map matvec out");
}

#[test]
fn a_constant_channel_stays_where_padding_makes_it_vary() {
    let pruned = |pads: i64| {
        sizes(&lowered(&model(&[1, 4], |m, x| {
            let x = int4(normalised(m, int4(x).op("Conv", &[weights(m, &[2, 1, 1])]), &[1.0, 0.0]));
            x.op("Conv", &[weights(m, &[2, 2, 2])]).with("pads", [pads, 0])
        })))
    };
    assert_eq!(pruned(0), [(1, 1), (2, 2)]);
    assert_eq!(pruned(1), [(2, 1), (2, 4)]);
}

#[test]
fn a_channel_leaves_a_fork_only_if_no_branch_needs_it() {
    let graph = lowered(&model(&[2], |m, x| {
        let x = int4(x);
        let [a, b] = [1.0, -0.5].map(|scale| {
            int4(x.op("MatMul", &[weights(m, &[2, 3])]).op("Mul", &[m.scalar(scale)]))
        });
        a.op("MatMul", &[m.floats(&[3, 1], [1.0, 0.0, 0.0])]).output("first");
        a.op("Add", &[b]).op("MatMul", &[m.floats(&[3, 1], [0.0, 1.0, 0.0])])
    }));
    assert_eq!(sizes(&graph).into_iter().sorted().collect_vec(), [(1, 2), (1, 2), (2, 2), (2, 2)]);
}

#[test]
fn a_layer_of_zeros_keeps_one_channel_and_the_ports_keep_theirs() {
    let graph = lowered(&model(&[3], |m, x| {
        let x =
            int4(x).op("Gemm", &[m.floats(&[3, 4], [0.0; 12]), m.floats(&[4], [1., 2., 3., 4.])]);
        int4(x).op("MatMul", &[weights(m, &[4, 2])])
    }));
    assert_eq!(sizes(&graph), [(1, 3), (2, 1)]);
}

#[test]
fn the_longest_chains_of_steps_and_of_quantisers_lower_in_seconds() {
    type Link = for<'m> fn(&'m Model, Tensor<'m>) -> Tensor<'m>;
    let links: [Link; 2] = [
        |m, x| x.op("Add", &[m.scalar(0.01)]).op("Relu", &[]),
        |m, x| int4(x.op("Add", &[m.scalar(0.3)])),
    ];
    for link in links {
        let count = network::limits::NODES / 2 - 2;
        let network =
            import(&model(&[2], |m, x| int4((0..count).fold(int4(x), |x, _| link(m, x)))));
        let start = std::time::Instant::now();
        let graph = hdlgen_lowering::lower(&network).unwrap();
        // Quadratic time would be minutes.
        assert!(start.elapsed().as_secs() < 30);
        assert_agrees(&network, &graph, &[ndarray::arr1(&[-1.0, 2.0]).into_dyn()]);
    }
}

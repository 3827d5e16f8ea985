//! The seeds that every run of the property tests takes hold each operation of both graphs.

use itertools::Itertools;
use network::Network;
use network::integer::{self, Combine, Fold, Graph, Map, MatVec, Reduce};
use network::scalar::Step;
use network::source::{self, Weights};

use crate::graphs;
use crate::properties::SEEDS;

/// Fails unless each pattern matches some item. The patterns must be exhaustive, so a new
/// operation does not compile until it is listed, and then fails until it is drawn.
macro_rules! assert_each_occurs {
    ($items:expr, $($pattern:pat),+ $(,)?) => {
        let found = $items.map(|item| match item { $($pattern => stringify!($pattern)),+ });
        let found = found.collect_vec();
        let missing = [$(stringify!($pattern)),+].into_iter().filter(|kind| !found.contains(kind));
        assert_eq!(missing.collect_vec(), [""; 0], "no seed draws these");
    };
}

fn lowered() -> Vec<Graph> {
    SEEDS.map(|seed| lowering::lower(&graphs::drawn(seed)).unwrap()).collect()
}

#[test]
fn every_source_operation_is_drawn() {
    use source::Op;
    let networks = SEEDS.map(graphs::drawn).collect_vec();
    let ops = || networks.iter().flat_map(|it| it.order().map(move |id| &it[id].op));
    assert_each_occurs!(
        ops(),
        Op::Input { .. },
        Op::Output,
        Op::Pointwise(_),
        Op::Quantise(_),
        Op::Conv(source::Conv { groups: 1, .. }),
        Op::Conv(_),
        Op::Dense(_),
        Op::MaxPool(_),
        Op::SumPool(_),
        Op::Combine(Combine::Add),
        Op::Combine(Combine::Mul),
        Op::Combine(Combine::Max),
        Op::Fold { fold: Fold::Sum, .. },
        Op::Fold { fold: Fold::Greatest(_), .. },
        Op::Fold { fold: Fold::Places(_), .. },
        Op::Softmax(_),
        Op::Concat(_),
        Op::Select { .. },
        Op::Reshape(_),
        Op::Transpose(_),
        Op::Recurrence(_),
        Op::Custom(_),
    );
    let is_bipolar = |weights: &Weights| matches!(weights, Weights::Quantised { codes, .. } if codes.iter().all(|x| x.abs() == 1));
    assert!(ops().filter_map(Op::weights).any(is_bipolar));
    assert!(networks.iter().map(Network::inputs).any(|inputs| inputs.len() > 1));
    assert!(networks.iter().map(Network::outputs).any(|outputs| outputs.len() > 1));
}

#[test]
fn every_integer_operation_and_every_step_is_drawn() {
    use integer::Op;
    let graphs = lowered();
    let ops = || graphs.iter().flat_map(|graph| graph.dag.node_weights()).map(|node| &node.op);
    assert_each_occurs!(
        ops(),
        Op::Input(_),
        Op::Output(_),
        Op::Window(_),
        Op::Unflatten { .. },
        Op::MatVec(MatVec { groups: None, .. }),
        Op::MatVec(_),
        Op::Map(Map::Steps(_)),
        Op::Map(Map::Affine { .. }),
        Op::Reduce(Reduce::Max),
        Op::Reduce(Reduce::Sum),
        Op::Combine(Combine::Add),
        Op::Combine(Combine::Mul),
        Op::Combine(Combine::Max),
        Op::Fold(Fold::Sum),
        Op::Fold(Fold::Greatest(_)),
        Op::Fold(Fold::Places(1)),
        Op::Fold(Fold::Places(_)),
        Op::Concat,
        Op::Reorder(_),
        Op::Recurrence(_),
        Op::Custom(_),
    );
    let steps =
        ops().filter_map(|op| if let Op::Map(Map::Steps(it)) = op { Some(it) } else { None });
    assert_each_occurs!(
        steps.flatten().flatten(),
        Step::Add(_),
        Step::Mul(_),
        Step::Div(_),
        Step::AtLeast(_),
        Step::AtMost(_),
        Step::Round(_),
        Step::Count(_),
        Step::Curve(_),
        Step::Fixed(_),
        Step::Table(_),
        Step::Both(_),
    );
    let forks = |graph: &Graph| graph.order().into_iter().any(|id| graph.readers(id).len() > 2);
    assert!(graphs.iter().any(forks));
}

//! What a host does on either side of a design: values to codes, and codes to values.

use ndarray::{ArrayD, ArrayView1, ArrayViewD, IxDyn};

use super::Codes;
use crate::integer::{Graph, NodeId, Op, Port, Range};

impl Port {
    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    /// The codes of one sample, whose values lie row-major in the model's own shape.
    pub fn encode(&self, values: &[f64], range: Range) -> Codes {
        assert_eq!(values.len(), self.elements(), "one value for each element");
        let scaled = values.iter().zip(self.affine());
        let codes = scaled.map(|(value, (scale, offset))| {
            (self.rounding.apply((value - offset) / scale) as i64).clamp(range.min, range.max)
        });
        transposed(codes.collect(), &self.shape, &self.order)
    }

    /// How many of a sample's values lie farther outside the codes than those are wide.
    pub fn far_outside(&self, values: ArrayView1<f64>, range: Range) -> usize {
        let [min, max, span] = [range.min, range.max, range.max - range.min].map(|x| x as f64);
        let codes =
            values.iter().zip(self.affine()).map(|(x, (scale, offset))| (x - offset) / scale);
        codes.filter(|code| !(min - span..=max + span).contains(code)).count()
    }

    /// The values of one frame, row-major in the model's own shape.
    pub fn decode(&self, codes: &[i64]) -> Vec<f64> {
        let sent: Vec<_> = self.order.iter().map(|&axis| self.shape[axis]).collect();
        let mut inverse: Vec<_> = (0..self.order.len()).collect();
        inverse.sort_by_key(|&position| self.order[position]);
        let codes = transposed(codes.to_vec(), &sent, &inverse).into_iter();
        codes
            .zip(self.affine())
            .map(|(code, (scale, offset))| scale * code as f64 + offset)
            .collect()
    }

    /// Each element's scale and offset.
    fn affine(&self) -> impl Iterator<Item = (f64, f64)> {
        fn spread<'a>(array: &'a ArrayD<f64>, shape: &[usize]) -> ArrayViewD<'a, f64> {
            array.broadcast(shape).expect("a verified port broadcasts to its shape")
        }
        let pairs =
            spread(&self.scale, &self.shape).into_iter().zip(spread(&self.offset, &self.shape));
        pairs.map(|(&scale, &offset)| (scale, offset))
    }
}

fn transposed(codes: Codes, shape: &[usize], order: &[usize]) -> Codes {
    let tensor = ArrayD::from_shape_vec(IxDyn(shape), codes).expect("one code for each element");
    tensor.permuted_axes(order).iter().copied().collect()
}

impl Graph {
    /// Each input with the codes that it accepts.
    pub fn input_ports(&self) -> Vec<(&Port, Range)> {
        self.ports_of(&self.inputs)
    }

    /// Each output with the codes that it can yield.
    pub fn output_ports(&self) -> Vec<(&Port, Range)> {
        self.ports_of(&self.outputs)
    }

    fn ports_of(&self, nodes: &[NodeId]) -> Vec<(&Port, Range)> {
        let ports = nodes.iter().filter_map(|&id| match &self[id].op {
            Op::Input(port) | Op::Output(port) => Some((port, self[id].range())),
            _ => None,
        });
        ports.collect()
    }
}

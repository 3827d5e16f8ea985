//! A port's scales and offsets, from values in the order of its stream.

use itertools::Itertools;
use ndarray::{ArrayD, Axis};
use network::integer::Port;

/// The smallest array that broadcasts to the port's shape and gives code `i` of a frame the value
/// `period[i % period.len()]`.
pub fn spread(port: &Port, period: &[f64]) -> ArrayD<f64> {
    if period.iter().all_equal() {
        return ndarray::arr0(period[0]).into_dyn();
    }
    let sent = port.order.iter().map(|&axis| port.shape[axis]).collect_vec();
    let mut values = period.iter().copied().cycle();
    let array = ArrayD::from_shape_simple_fn(sent, || values.next().unwrap_or_default());
    let inverse = (0..port.order.len()).sorted_by_key(|&place| port.order[place]).collect_vec();
    let mut array = array.permuted_axes(inverse);
    for axis in (0..array.ndim()).map(Axis) {
        if array.axis_iter(axis).all_equal() {
            array.collapse_axis(axis, 0);
        }
    }
    array.as_standard_layout().into_owned()
}

/// Makes an output port read each code as if its channel's `bias` had been added to it.
pub fn add_bias(port: &mut Port, bias: &[i64]) {
    let bias = spread(port, &bias.iter().map(|&term| term as f64).collect_vec());
    port.offset = &port.offset + &(&port.scale * &bias);
}

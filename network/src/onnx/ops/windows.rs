//! Convolution and pooling.

use itertools::Itertools;

use super::geometry::{Geometry, size_list};
use super::{invalid, linear};
use crate::Diagnostic;
use crate::onnx::attributes::Attributes;
use crate::onnx::call::Call;
use crate::onnx::constant::Constant;
use crate::onnx::value::Imported;
use crate::scalar::Step;
use crate::source::{Conv, Op};

pub fn conv(mut node: Attributes) -> Imported {
    let (geometry, groups) = (Geometry::read(&mut node)?, node.count("group")?.unwrap_or(1));
    let call = node.finish()?;
    let (filters, [outputs, inputs], kernel) = filters(call, &geometry)?;
    let (bias, x) = (bias(call, outputs)?, call.value(0)?);
    let axes = geometry.axes(&kernel, &call.shape(&x))?;
    let rows = filters.values.to_shape((outputs, inputs * kernel.iter().product::<usize>()));
    let weights = linear::weights(rows.map_err(Diagnostic::internal)?.view(), &filters, &x);
    call.build(&x, |composer, x| {
        let y = composer.push(Op::Conv(Conv { axes, groups, weights }), &[x])?;
        composer.bias(y, 1, &bias)
    })
}

pub fn conv_transpose(mut node: Attributes) -> Imported {
    let (geometry, groups) = (Geometry::read(&mut node)?, node.count("group")?.unwrap_or(1));
    let (extra, lengths) =
        (size_list(&mut node, "output_padding")?, size_list(&mut node, "output_shape")?);
    let call = node.finish()?;
    let (filters, [inputs, outputs], kernel) = filters(call, &geometry)?;
    if inputs == 0 || !inputs.is_multiple_of(groups) {
        return Err(invalid(format!("{groups} groups do not divide {inputs} channels")).into());
    }
    let (bias, x) = (bias(call, groups * outputs)?, call.value(0)?);
    let axes = geometry.spreads(&kernel, &call.shape(&x), extra.as_deref(), lengths.as_deref())?;
    // ONNX has a row for each input channel.
    let (channels, taps) = (inputs / groups, kernel.iter().product());
    let grouped = filters.values.to_shape((groups, channels, outputs, taps));
    let grouped = grouped.map_err(Diagnostic::internal)?.permuted_axes([0, 2, 1, 3]);
    let rows =
        grouped.to_shape((groups * outputs, channels * taps)).map_err(Diagnostic::internal)?;
    let weights = linear::weights(rows.view(), &filters, &x);
    call.build(&x, |composer, x| {
        let y = composer.conv_transpose(x, &axes, groups, &weights)?;
        composer.bias(y, 1, &bias)
    })
}

/// A convolution's weights, their first two sizes and their kernel.
fn filters(call: &mut Call, geometry: &Geometry) -> Imported<(Constant, [usize; 2], Vec<usize>)> {
    let filters = call.constant(1)?;
    let &[first, second, ref kernel @ ..] = filters.shape() else {
        return Err(invalid(format!("its weights have the shape {:?}", filters.shape())).into());
    };
    let kernel = geometry.kernel(Some(kernel))?;
    Ok((filters, [first, second], kernel))
}

fn bias(call: &mut Call, outputs: usize) -> Imported<Vec<f64>> {
    match call.optional(2)? {
        None => Ok(vec![0.0]),
        Some(bias) if bias.shape() == [outputs] => Ok(bias.values.into_iter().collect()),
        Some(_) => Err(invalid(format!("its bias is not a list of {outputs} values")).into()),
    }
}

pub fn max_pool(mut node: Attributes) -> Imported {
    let (geometry, ceil_mode) = (Geometry::read(&mut node)?, node.flag("ceil_mode", false)?);
    // It numbers the positions in the second output, which nothing may read.
    node.irrelevant(&["storage_order"]);
    let call = node.finish()?;
    let (kernel, x) = (geometry.kernel(None)?, call.value(0)?);
    let shape = call.shape(&x);
    let axes = geometry.axes(&kernel, &shape)?;
    let axes = if ceil_mode { geometry.rounded_up(&axes, &shape)? } else { axes };
    call.apply(Op::MaxPool(axes), &x)
}

pub fn average_pool(mut node: Attributes) -> Imported {
    let (geometry, ceil_mode) = (Geometry::read(&mut node)?, node.flag("ceil_mode", false)?);
    let pads_count = node.flag("count_include_pad", false)?;
    let call = node.finish()?;
    let (kernel, x) = (geometry.kernel(None)?, call.value(0)?);
    let shape = call.shape(&x);
    let axes = geometry.axes(&kernel, &shape)?;
    // What ceil mode adds never counts.
    let counted = axes.iter().filter(|_| pads_count).map(|axis| [axis.pad_before, axis.pad_after]);
    let counted = counted.collect_vec();
    let axes = if ceil_mode { geometry.rounded_up(&axes, &shape)? } else { axes };
    call.build(&x, |composer, x| {
        composer.sum_pool(x, &axes, &counted, |count| vec![Step::Div(count as f64)])
    })
}

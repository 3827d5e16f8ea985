//! Pools, and changes of resolution.

use ndarray::Array2;

use crate::scalar::Step;
use crate::source::compose::{BlockOrder, Composed, Composer, invalid};
use crate::source::{NodeId, Op, Weights};
use crate::tensorflow::axes;
use crate::tensorflow::images::{Padding, Sampling, Window, channels_last};
use crate::tflite::call::{Call, Imported, one};
use crate::tflite::grid::{Bounds, ROUND};
use crate::tflite::options::{DepthToSpace, Pool, ResizeBilinear, ResizeNearest, SpaceToDepth};
use crate::tflite::{damaged, not_exact};
use crate::{Diagnostic, limits};

/// Each pair is rows, then columns.
pub fn window(
    kernel: [i32; 2],
    strides: [i32; 2],
    dilations: [i32; 2],
    padding: i8,
) -> Result<Window, Diagnostic> {
    let padding = [Padding::Same, Padding::Valid].get(padding as usize).copied();
    let sizes = |pair: [i32; 2]| axes::sizes(&pair.map(i64::from));
    let padding = padding.ok_or_else(|| damaged("an unknown kind of padding"))?;
    Window::new(&sizes(kernel)?, &sizes(strides)?, &sizes(dilations)?, padding)
}

/// The input, the window and the fused activation.
fn pool(call: &Call, c: &mut Composer) -> Result<(NodeId, Window, i8), Diagnostic> {
    let Pool { padding, stride_w, stride_h, width, height, activation } = call.options()?;
    let window = window([height, width], [stride_h, stride_w], [1, 1], padding)?;
    Ok((call.data(c, 0)?, window, activation))
}

pub fn max_pool(call: &Call, c: &mut Composer) -> Imported {
    let (x, window, activation) = pool(call, c)?;
    let y = channels_last(c, x, |c, x| c.push(Op::MaxPool(window.over(&c.shape(x))?), &[x]))?;
    one(call.clamp(c, y, activation)?)
}

pub fn average_pool(call: &Call, c: &mut Composer) -> Imported {
    let (x, window, activation) = pool(call, c)?;
    one(channels_last(c, x, |c, x| {
        let axes = window.over(&c.shape(x))?;
        let Some(grid) = call.result().grid()? else {
            let y = c.average_pool(x, &axes)?;
            return call.clamp(c, y, activation);
        };
        // The kernel averages the codes themselves, so a tie goes away from code 0.
        let zero = grid.zero as f64;
        let mean = |count: usize| vec![Step::Add(zero * count as f64), Step::Div(count as f64)];
        let y = c.sum_pool(x, &axes, &[], mean)?;
        grid.settle(c, y, vec![ROUND, Step::Add(-zero)], Bounds::fused(activation)?)
    })?)
}

pub fn depth_to_space(call: &Call, c: &mut Composer) -> Imported {
    let block = axes::size(call.options::<DepthToSpace>()?.block.into())?;
    let x = call.data(c, 0)?;
    one(channels_last(c, x, |c, x| c.depth_to_space(x, &[block; 2], BlockOrder::Dcr))?)
}

pub fn space_to_depth(call: &Call, c: &mut Composer) -> Imported {
    let block = axes::size(call.options::<SpaceToDepth>()?.block.into())?;
    let x = call.data(c, 0)?;
    one(channels_last(c, x, |c, x| c.space_to_depth(x, &[block; 2], BlockOrder::Dcr))?)
}

pub fn resize_nearest(call: &Call, c: &mut Composer) -> Imported {
    let ResizeNearest { align_corners, half_pixel } = call.options()?;
    let (x, lengths) = (call.data(c, 0)?, call.sizes(1)?);
    one(channels_last(c, x, |c, x| Sampling { align_corners, half_pixel }.nearest(c, x, &lengths))?)
}

/// The int8 kernel has places in these parts of a pixel.
const PIXEL: i64 = 1024;

pub fn resize_bilinear(call: &Call, c: &mut Composer) -> Imported {
    let ResizeBilinear { align_corners, half_pixel } = call.options()?;
    let sampling = Sampling { align_corners, half_pixel };
    let (x, lengths) = (call.data(c, 0)?, call.sizes(1)?);
    let Some(grid) = call.result().grid()? else {
        return one(channels_last(c, x, |c, x| sampling.bilinear(c, x, &lengths))?);
    };
    if grid.codes.min == 0 {
        return Err(not_exact("RESIZE_BILINEAR in uint8"));
    }
    let ([_, rows, columns, _], &[new_rows @ (1..), new_columns @ (1..)]) =
        (&c.shape(x)[..], &lengths[..])
    else {
        return Err(invalid(format!("it cannot resize {:?} to {lengths:?}", c.shape(x))));
    };
    let doubles = |old: usize, new: usize| {
        new.is_multiple_of(old) && (PIXEL as usize / 2).is_multiple_of(new / old)
    };
    let (y, divisor) =
        if !align_corners && doubles(*rows, new_rows) && doubles(*columns, new_columns) {
            // The places are exact, and a convolution is cheaper.
            (channels_last(c, x, |c, x| sampling.bilinear(c, x, &lengths))?, 1)
        } else {
            let y = interpolate(&mut c.part("columns"), x, 2, new_columns, sampling)?;
            (interpolate(c, y, 1, new_rows, sampling)?, PIXEL * PIXEL)
        };
    let zero = grid.zero as f64;
    let steps = vec![Step::Div(divisor as f64), Step::Add(zero), ROUND, Step::Add(-zero)];
    one(grid.settle(c, y, steps, Bounds::NONE)?)
}

/// Along one axis, with weights that add up to `PIXEL`.
fn interpolate(
    c: &mut Composer,
    x: NodeId,
    axis: usize,
    length: usize,
    sampling: Sampling,
) -> Composed {
    let old = c.shape(x)[axis];
    limits::elements(&[length, old])?;
    let ends = i64::from(sampling.align_corners && length > 1);
    let (span, gaps) = (old as i64 - ends, length as i64 - ends);
    let pitch = (PIXEL * span + gaps / 2) / gaps;
    let first = if sampling.half_pixel { pitch / 2 - PIXEL / 2 } else { 0 };
    let mut codes = Array2::zeros((length, old));
    for (mut row, place) in codes.rows_mut().into_iter().zip((0..).map(|new| first + new * pitch)) {
        let (below, past) = ((place / PIXEL) as usize, place.max(0) % PIXEL);
        if below >= old {
            return Err(not_exact("an enlargement at which the kernel reads past the image"));
        }
        row[below] += (PIXEL - past) as i32;
        row[(below + 1).min(old - 1)] += past as i32;
    }
    let x = c.move_axis(x, axis, 3)?;
    let y = c.push(Op::Dense(Weights::Quantised { codes, scales: vec![1.0; length] }), &[x])?;
    c.move_axis(y, 3, axis)
}

//! Makes a beat fit to compute on.

use hdl::{Builder, Expr, Size, cat};

use crate::{Format, Layout};

/// Widens each code of a beat to `format`. On a vector's `last` beat, lanes past the last channel
/// become `fill`: they arrive holding anything, and even a zero weight does not cancel an X.
pub fn conform(
    m: &mut Builder,
    beat: &Expr,
    layout: Layout,
    format: Format,
    fill: i128,
    last: &Expr,
) -> Expr {
    let mut beat = beat.clone();
    if format != layout.format {
        let lane = Size::index("lane", layout.lanes());
        let code = beat.lane(&lane, layout.format.bits).with_sign(layout.format.signed);
        beat = m.net("widened", layout.lanes() * format.bits);
        m.assign_each(&[&lane], &beat.lane(&lane, format.bits), code.resize(format.bits));
    }
    let spare_lanes = layout.channel_lanes - layout.last_lanes();
    if spare_lanes > 0 {
        let pixel = Size::index("pixel", layout.pixel_lanes);
        let pixel_bits = layout.channel_lanes * format.bits;
        let (codes, kept) = (beat.lane(&pixel, pixel_bits), layout.last_lanes() * format.bits);
        let filler = Expr::literal(format.ty(), fill).repeat(spare_lanes);
        let filled = cat([codes.slice(0, kept), last.select(&filler, codes.above(kept))]);
        beat = m.net("filled", beat.width());
        m.assign_each(&[&pixel], &beat.lane(&pixel, pixel_bits), filled);
    }
    beat
}

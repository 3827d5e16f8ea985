//! Makes a beat fit to compute on.

use hdl::{Builder, Expr, Size, cat};

use crate::{Format, Layout};

/// The same codes in another format, which must hold their values.
pub fn widen(m: &mut Builder, name: &str, codes: &Expr, from: Format, to: Format) -> Expr {
    if from.bits == to.bits {
        return codes.clone();
    }
    let lanes = codes.width() / from.bits;
    let (lane, widened) = (Size::index("lane", lanes), m.net(name, lanes * to.bits));
    let code = codes.lane(&lane, from.bits).with_sign(from.signed);
    m.assign_each(&[&lane], &widened.lane(&lane, to.bits), code.resize(to.bits));
    widened
}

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
    let mut beat = widen(m, "widened", beat, layout.format, format);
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

//! What synthesis makes of a `*`.

use hdl::{Builder, Expr};

use crate::{Resources, Technology};

/// Yosys leaves a product of under nine bits in LUTs.
pub fn is_for_dsp(a: usize, b: usize, product_bits: usize) -> bool {
    (a + b).min(product_bits) >= 9
}

/// Whether one DSP block takes signed factors of these widths.
pub fn fits_one_dsp(technology: &Technology, a: usize, b: usize) -> bool {
    let [wide, narrow] = technology.dsp.ports;
    a.max(b) <= wide && a.min(b) <= narrow
}

/// The registered product of signed factors, as `bits` bits. The register is no wider than the
/// product: with spare sign bits in it, Yosys may leave the adder behind it outside the DSP block.
pub fn product(m: &mut Builder, name: &str, a: &Expr, b: &Expr, bits: usize) -> Expr {
    m.reg(name, a.times(b, bits.min(a.width() + b.width()))).resize(bits)
}

/// A registered product of signed factors, and a registered sum of `sum_bits` behind it.
pub fn multiply_add_cost(
    technology: &Technology,
    a: usize,
    b: usize,
    sum_bits: usize,
) -> Resources {
    let fabric_adder = Resources::logic(sum_bits, 2 * sum_bits + a + b);
    if !is_for_dsp(a, b, sum_bits) {
        return fabric_adder + Resources::logic(a * b, 0);
    }
    // A factor that is too wide is cut into unsigned pieces that fit the narrow port.
    let [wide, narrow] = technology.dsp.ports;
    let pieces = |bits: usize, port: usize| 1 + bits.saturating_sub(port).div_ceil(narrow - 1);
    let blocks = pieces(a.max(b), wide) * pieces(a.min(b), narrow);
    let dsp = Resources { dsp: blocks as f64, ..Resources::default() };
    match technology.dsp.adder {
        Some(adder) if blocks == 1 && sum_bits <= adder => dsp,
        _ => dsp + fabric_adder + Resources::logic((blocks - 1) * sum_bits, 0),
    }
}

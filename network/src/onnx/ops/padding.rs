//! `Pad`, where it only adds to the padding of the convolutions that read it.

use crate::limits;
use crate::onnx::attributes::{Attributes, missing, unsupported};
use crate::onnx::call::{Imported, Value, lone_pad};

pub fn pad(mut node: Attributes) -> Imported {
    node.choice("mode", &[("constant", ())])?;
    let (pads, fill) = (node.ints("pads")?, node.float("value")?);
    let call = node.finish()?;
    let pads = call.ints(1, pads)?.ok_or_else(|| missing("pads"))?;
    let fill = if call.has(2) { call.scalar(2)? } else { fill.unwrap_or(0.0) };
    if fill != 0.0 {
        return Err(unsupported("constant_value", fill, "0").into());
    }
    let x = call.value(0)?;
    let Value::Stream(stream) = x else { return Err(lone_pad().into()) };
    let rank = call.shape(&x).len();
    let allowed = |(index, &pad): (usize, &i64)| {
        (0..=if index % rank < 2 { 0 } else { limits::ELEMENTS as i64 }).contains(&pad)
    };
    if pads.len() != 2 * rank || !pads.iter().enumerate().all(allowed) {
        let supported = "pads on the spatial axes only, and none that is negative";
        return Err(unsupported("pads", pads, supported).into());
    }
    let pads = (2..rank).map(|axis| [pads[axis], pads[rank + axis]].map(|pad| pad as usize));
    Ok(Value::Padded { stream, pads: pads.collect() })
}

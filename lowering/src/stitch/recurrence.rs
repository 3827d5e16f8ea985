//! Wires a loop: its body's stages, and the way of each state from their end to their start.

use hdl::{Result, Stream};
use primitives::widen;

use super::pipeline;
use super::stage::{Wiring, connect};
use crate::layer::Loop;

impl Wiring<'_> {
    /// Returns the stream of the state that the loop yields.
    pub fn recur(&mut self, cell: &Loop, design: usize, operands: &[Stream]) -> Result<Stream> {
        let Self { m, stage, site } = self;
        let stages = cell.stages(design, stage.target);
        let target = stages[0].target;
        let ends = pipeline(m, &stages, vec![Vec::new(); stages.len()], site)?;
        let end = |layer: usize| ends[layer].clone().expect("an input or an output has a stream");

        m.section("Each step takes one pixel of every operand.");
        for (n, (operand, &input)) in operands.iter().zip(&cell.inputs).enumerate() {
            let (from, to) = (stage.layer.operands[n].format, stages[input].output.format);
            let data = widen(m, &format!("operand{n}"), &operand.data, from, to);
            connect(m, &Stream { data, ..operand.clone() }, &end(input));
        }

        let (fork, outlet) = cell.outlet(&stages);
        let (leaving, result) = (m.stream("leaving", fork.width), m.stream("states", fork.width));
        for (n, ((input, output), initial)) in cell.states().zip(&cell.op.initial).enumerate() {
            m.section(format!("State {:?} goes round.", stages[input].layer.source));
            let mut next = end(output);
            if n == cell.op.yields {
                let staying = m.stream("staying", fork.width);
                let pins = [next.to("s"), staying.to("m0"), leaving.to("m1")].concat();
                m.instance("outlet_fork", &fork.build(&site.child("outlet_fork"))?, pins);
                next = staying;
            }
            let (from, to) = (stages[output].output.format, stages[input].output.format);
            next.data = widen(m, &format!("state{n}"), &next.data, from, to);
            let name = format!("feedback{n}");
            let feedback =
                cell.feedback(&stages[input]).build(&site.child(&name), target, initial)?;
            m.instance(&name, &feedback, [next.to("s"), end(input).to("m")].concat());
        }

        m.section("The loop need not wait for its reader.");
        m.instance(
            "outlet",
            &outlet.build(site, target)?,
            [leaving.to("s"), result.to("m")].concat(),
        );
        Ok(result)
    }
}

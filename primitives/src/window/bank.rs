//! One bank of a sliding window's buffer.

use hdl::{Builder, Expr, Module, Result, cat};

use super::Window;
use crate::{Site, Target};

impl Window {
    pub(super) fn bank(&self, site: &Site, target: Target) -> Result<Module> {
        let geometry = &self.geometry;
        let (bank_bits, groups) = (self.bank_bits(), geometry.input.beats_per_vector());
        let mut m = site.module(
            &match geometry.banks {
                1 => "The window's buffer: a ring of pixels for each group of channels.".to_owned(),
                banks => format!(
                    "One bank of the window's buffer: a ring of one position in {banks}, for each \
                     group of channels. Of the pixels written or read together, it handles its own."
                ),
            },
            &[("Latency", "1 clock".to_owned())],
        );
        let width = m.size("WIDTH", self.pixel_bits(), "");
        let depth = m.size("DEPTH", self.bank_shape().depth, "");
        let index = (bank_bits > 0).then(|| m.input("index", bank_bits));
        if let Some(index) = &index {
            m.note(index, "of this bank; a constant");
        }
        let address_ports = |m: &mut Builder, side: &str| {
            let position = m.input(&format!("{side}_position"), self.position_bits());
            m.note(&position, "of the first pixel");
            let name = format!("{side}_group");
            (
                position,
                if groups > 1 { m.input(&name, hdl::bits_for(groups - 1)) } else { Expr::zeros(0) },
            )
        };
        let mut write = m.input("write", 1);
        let (mut write_position, write_group) = address_ports(&mut m, "write");
        let write_data = m.input("write_data", &width);
        let (mut read_position, read_group) = address_ports(&mut m, "read");
        let read_data = m.output("read_data", &width);

        if let Some(index) = index {
            m.section("A lane is how far past the first pixel this bank's own lies.");
            let lanes = geometry.input.pixel_lanes;
            let grain = geometry.write_grain();
            let straddles = geometry.first() % grain + lanes > grain;
            if lanes == 1 {
                write = write & write_position.slice(0, bank_bits).equals(&index);
            } else if lanes < geometry.banks || straddles {
                let lane = m.wire("write_lane", &index - write_position.slice(0, bank_bits));
                if lanes < geometry.banks {
                    write = write & lane.less_than(lanes);
                }
                if straddles {
                    write_position =
                        m.wire("write_own", &write_position + lane.resize(self.position_bits()));
                }
            }
            let rows = geometry.row_starts();
            if rows.len() > 1 || geometry.banks_read() > geometry.read_grain() {
                let lane = m.wire("read_lane", &index - read_position.slice(0, bank_bits));
                let mut own = &read_position + lane.resize(self.position_bits());
                if rows.len() > 1 {
                    let skip = |(bank, distance): (usize, usize)| {
                        Expr::literal(
                            self.position_bits(),
                            ((distance - bank) % self.capacity) as i128,
                        )
                    };
                    let skips = rows[1..].iter().fold(skip(rows[0]), |earlier, &row| {
                        lane.at_least(row.0).select(&skip(row), earlier)
                    });
                    own = own + m.wire("row_skip", skips);
                }
                read_position = m.wire("read_own", own);
            }
        }

        m.section("");
        let pixels = m.ram("pixels", [&width, &depth], self.bank_shape().storage(target));
        m.write(&pixels, &write, &cat([write_position.above(bank_bits), write_group]), &write_data);
        m.register(&read_data)
            .otherwise(pixels.read(&cat([read_position.above(bank_bits), read_group])));
        m.finish()
    }
}

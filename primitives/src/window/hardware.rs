//! The sliding window's module: a writer, a reader, and the banks between them.

use hdl::{Builder, Expr, Module, Result, Size, Stream, Type, bits_for, cat};
use itertools::iproduct;

use super::{Geometry, Order, Sweep, Window};
use crate::parts::conform::conform;
use crate::parts::counter::{Counter, Raster};
use crate::{Site, Target, counted};

/// The reader's counters along one axis.
struct Progress {
    stop: Counter,
    pass: Counter,
}

impl Window {
    pub fn build(&self, site: &Site, target: Target) -> Result<Module> {
        let geometry = &self.geometry;
        let mut m = site.module(
            "Sliding window: buffers the input, and reads out the pixels under the kernel step by \
             step.\n\nEach pixel has a position. Rows and frames follow each other with gaps for \
             their padding, so writer and reader only ever move forward, and the distance between \
             them is all the flow control there is.",
            &self.facts(target),
        );
        let pixel_bits =
            m.size("PIXEL_BITS", self.pixel_bits(), "one pixel's channels in one step");
        let input = m.input_stream("s", geometry.input.beat_bits());
        let available = m.output("available", 1);
        m.note(&available, "the next step's pixels are in");
        let step = m.input("step", 1);
        let codes = m.output("codes", &pixel_bits * self.pixels_read());
        m.note(
            &codes,
            format!("[tap][pixel][channel], {} clocks after the step", self.latency(target)),
        );

        m.section("Flow control. The pointers wrap, but their distance does not.");
        let ty = Type::signed(self.pointer_bits());
        let reach =
            m.constant("REACH", ty.clone(), geometry.reach() as i128, "positions under the kernel");
        let limit = self.limit() as i128;
        let limit = m.constant("LIMIT", ty, limit, "the most that leaves room for a beat");
        let (written, origin) =
            (m.net("written", self.pointer_bits()), m.net("origin", self.pointer_bits()));
        m.note(&written, "position of the next pixel in");
        m.note(&origin, "position of the kernel's first pixel");
        let stored = m.wire("stored", (&written - &origin).with_sign(true));
        m.assign(&available, stored.at_least(reach));
        m.assign(&input.ready, !stored.greater_than(limit));

        let (mut pins, write_data) = self.writer(&mut m, &input, &written);
        let (rows, columns, read_position, read_group) = self.reader(&mut m, &step, &origin);
        pins.push(("read_position", read_position.clone()));
        pins.extend(read_group.map(|group| ("read_group", group)));

        m.section(if geometry.banks > 1 {
            "Position p lies in bank p modulo the number of banks."
        } else {
            ""
        });
        let lanes = geometry.input.pixel_lanes.next_power_of_two();
        let (set, lane) = (Size::index("n", geometry.banks / lanes), Size::index("k", lanes));
        let banks = m.net("banks", &pixel_bits * geometry.banks);
        if geometry.banks > 1 {
            let lane_bits = lanes.ilog2() as usize;
            let index = [Expr::of(&lane, lane_bits), Expr::of(&set, self.bank_bits() - lane_bits)];
            pins.push(("index", cat(index)));
        }
        pins.push(("write_data", write_data.lane(&lane, &pixel_bits)));
        pins.push(("read_data", banks.lane(&set * lanes + &lane, &pixel_bits)));
        m.instances("bank", &self.bank(&site.child("bank"), target)?, &[&set, &lane], pins);

        let rotation = self.read_rotation();
        m.section(if rotation.ranks() > 0 {
            "Turn the banks so that the step's first pixel is lowest."
        } else {
            ""
        });
        let banks = m.delay("banks_held", &banks, self.ram_registers(target));
        let turn = read_position.slice(geometry.read_grain().ilog2() as usize, rotation.ranks());
        let turn = m.delay("turn", &turn, 1 + self.ram_registers(target));
        let turned = rotation.build(&mut m, "turned", &banks, &turn);

        let wait = self.latency(target) - 2;
        let row_is_real =
            real_pixels(&mut m, "row", geometry.rows, geometry.input.rows, &rows, wait);
        let is_real =
            real_pixels(&mut m, "column", geometry.columns, geometry.input.columns, &columns, wait);

        m.section("Each tap of each pixel, or the fill where it is not in the frame.");
        let fill = m.constant("FILL", self.format.ty(), self.fill.into(), "the code of padding");
        let mut fill = fill.repeat(geometry.input.channel_lanes);
        if geometry.input.channel_lanes > 1
            && row_is_real.iter().chain(&is_real).any(|flag| flag.value().is_none())
        {
            fill = m.wire("fill", fill);
        }
        let Geometry { rows, columns, .. } = *geometry;
        for (n, (row, tap, pixel)) in
            iproduct!(0..rows.taps, 0..columns.taps, 0..columns.pixels).enumerate()
        {
            let bank = (rows.offset(0, row) * geometry.pitch + columns.offset(pixel, tap))
                % geometry.banks;
            let is_real = &row_is_real[row] & &is_real[tap * columns.pixels + pixel];
            let value = is_real.select(&turned.lane(bank, &pixel_bits), &fill);
            m.register(&codes.lane(n, &pixel_bits)).otherwise(value);
        }
        m.finish()
    }

    fn facts(&self, target: Target) -> Vec<(&'static str, String)> {
        let Geometry { input, rows, columns, banks, pitch, period } = self.geometry;
        let both = |of: fn(Sweep) -> usize| match input.rows * rows.kernel * rows.outputs {
            1 => of(columns).to_string(),
            _ => format!("{} x {}", of(rows), of(columns)),
        };
        let order = match self.order {
            Order { blocks: 1, replays } => {
                format!("channels within taps; each window {}", counted(replays, "time"))
            }
            Order { blocks, replays: 1 } => format!("taps within {blocks} blocks of channels"),
            Order { blocks, replays } => {
                format!("taps within {blocks} blocks of channels; each {replays} times")
            }
        };
        let step = [
            (rows.taps * columns.taps, "tap"),
            (columns.pixels, "pixel"),
            (input.channel_lanes, "channel"),
        ];
        vec![
            ("Input", input.to_string()),
            (
                "Kernel",
                format!(
                    "{}, stride {}, dilation {}, leading padding {}",
                    both(|sweep| sweep.kernel),
                    both(|sweep| sweep.stride),
                    both(|sweep| sweep.dilation),
                    both(|sweep| sweep.pad)
                ),
            ),
            ("Step", format!("{}; {order}", step.map(|(n, axis)| counted(n, axis)).join(" x "))),
            (
                "Buffer",
                format!(
                    "{} positions in {}; {pitch} a row, {period} a frame",
                    self.capacity,
                    counted(banks, "bank")
                ),
            ),
            ("Latency", format!("{} clocks from the step", self.latency(target))),
        ]
    }

    /// Returns the banks' write pins but for the data, and the data for each bank of a set.
    fn writer(
        &self,
        m: &mut Builder,
        input: &Stream,
        written: &Expr,
    ) -> (Vec<(&'static str, Expr)>, Expr) {
        let Geometry { input: layout, pitch, period, .. } = self.geometry;
        m.section("The writer's place in the frame.");
        let take = m.wire("take", input.moves());
        let group =
            Counter::new(m, "in_group", layout.beats_per_vector(), &take).ending(m, "pixel_in");
        let column = Counter::new(m, "in_column", layout.vectors_per_row(), &group.wraps);
        let row = Counter::new(m, "in_row", layout.rows, &column.wraps);
        let (columns, rows) = ((&column, layout.pixel_lanes), (&row, pitch));
        let start = m.constant(
            "FIRST_POSITION",
            written.width(),
            self.geometry.first() as i128,
            "past the leading padding",
        );
        Raster { start: &start, columns, rows, period }.drive(m, "written", written, &group.wraps);
        let data = conform(m, &input.data, layout, self.format, self.fill.into(), &group.last);

        m.section("A beat reaches the banks one clock after it is taken.");
        let position = m.reg("write_position", written.slice(0, self.position_bits()));
        let mut pins =
            vec![("write", m.delay_flag("write", &take, 1)), ("write_position", position)];
        pins.extend((group.turns > 1).then(|| ("write_group", m.reg("write_group", group.value))));
        let (rotation, grain) = (self.write_rotation(), self.geometry.write_grain());
        let data = m.reg("write_data", data).resize(rotation.input_bits);

        // Bank `b` takes pixel `b - position` of the beat. Below the grain, that turn never changes.
        let fixed = self.geometry.first().wrapping_neg() % grain * self.pixel_bits();
        let mut data = cat([data.above(fixed), data.slice(0, fixed)]);
        if fixed > 0 || rotation.ranks() > 0 {
            m.section("Turn the beat so that each pixel faces its bank.");
            data = m.wire("aligned", data);
        }
        if rotation.ranks() > 0 {
            let bits = grain.ilog2() as usize + rotation.ranks();
            let turn = m.reg("write_turn", Expr::zeros(bits) - written.slice(0, bits));
            data = rotation.build(m, "facing", &data, &turn.above(bits - rotation.ranks()));
        }
        (pins, data)
    }

    /// Returns the progress down the rows and along the columns and, a clock after the step, its
    /// first position and its group of channels.
    fn reader(
        &self,
        m: &mut Builder,
        step: &Expr,
        origin: &Expr,
    ) -> (Progress, Progress, Expr, Option<Expr>) {
        let Geometry { input, rows, columns, pitch, period, .. } = self.geometry;
        m.section("The reader's loops, innermost first.");
        let group = Counter::new(m, "group", self.block_beats(), step).ending(m, "groups_done");
        let next_tap = group.wraps.clone();
        let tap_column =
            Counter::strided(m, "tap_column", columns.passes(), columns.pass_distance(), &next_tap);
        let tap_column = tap_column.ending(m, "tap_row_done");
        let tap_row =
            Counter::strided(m, "tap_row", rows.passes(), rows.pass_distance(), &tap_column.wraps);
        let tap_row = tap_row.ending(m, "kernel_done");
        let replay =
            Counter::new(m, "replay", self.order.replays, &tap_row.wraps).ending(m, "replays_done");
        let block = Counter::strided(m, "block", self.order.blocks, group.turns, &replay.wraps);
        let block = block.ending(m, "blocks_done");
        let job_done = block.wraps.clone();
        let column =
            Counter::strided(m, "out_column", columns.stops(), columns.stop_distance(), &job_done);
        let row = Counter::strided(m, "out_row", rows.stops(), rows.stop_distance(), &column.wraps);

        m.section(
            "The step's first pixel lies under the kernel, whose origin moves with the output.",
        );
        let (along, down) = ((&column, columns.stop_distance()), (&row, rows.stride * pitch));
        Raster { start: &Expr::zeros(origin.size()), columns: along, rows: down, period }
            .drive(m, "origin", origin, &job_done);
        let mut position = origin.slice(0, self.position_bits());
        if rows.passes() * columns.passes() > 1 {
            let tap = m.net("tap", self.position_bits());
            m.note(&tap, "positions past the origin");
            let (along, down) =
                ((&tap_column, columns.pass_distance()), (&tap_row, rows.pass_distance() * pitch));
            Raster { start: &Expr::zeros(tap.size()), columns: along, rows: down, period: 0 }
                .drive(m, "tap", &tap, &next_tap);
            position = position + tap;
        }
        let position = m.reg("read_position", position);
        let counting = [block, group].into_iter().filter(|counter| counter.turns > 1);
        let bits = bits_for(input.beats_per_vector() - 1);
        let group = counting.map(|counter| counter.value.resize(bits)).reduce(|a, b| a + b);
        let group = group.map(|group| m.reg("read_group", group));
        (
            Progress { stop: row, pass: tap_row },
            Progress { stop: column, pass: tap_column },
            position,
            group,
        )
    }
}

/// For each `[tap][pixel]` of a step along one axis, whether it lies both within the kernel and
/// within the `size` pixels of the frame, `wait + 1` clocks after the step.
fn real_pixels(
    m: &mut Builder,
    axis: &str,
    sweep: Sweep,
    size: usize,
    at: &Progress,
    wait: usize,
) -> Vec<Expr> {
    let max = at.stop.max() + at.pass.max();
    let last_taps = sweep.kernel - (sweep.passes() - 1) * sweep.taps;
    let lanes = || iproduct!(0..sweep.taps, 0..sweep.pixels);
    let edges = [sweep.pad, sweep.pad + size];
    let farthest = sweep.offset(sweep.pixels - 1, sweep.taps - 1);
    let meets_edge = sweep.pad > 0 || edges[1] <= max + farthest;
    m.section(format!("Which {axis}s of the step are in the frame. They count from the padding."));
    let bits = bits_for(max.max(edges[1]));
    let place = match meets_edge && max > 0 {
        true => m.reg(axis, at.stop.value.resize(bits) + at.pass.value.resize(bits)),
        false => Expr::zeros(1),
    };
    let ends_kernel = (last_taps < sweep.taps)
        .then(|| m.reg(&format!("{axis}_ends_kernel"), at.pass.last.clone()));
    let [first, end] = [("FIRST", edges[0]), ("END", edges[1])].map(|(name, edge)| {
        (edge, m.constant(&format!("{name}_{}", axis.to_uppercase()), bits, edge as i128, ""))
    });
    let reaches = |(edge, named): &(usize, Expr), offset: usize| match edge.saturating_sub(offset) {
        0 => Expr::bool(true),
        distance if distance > max => Expr::bool(false),
        _ if offset == 0 => place.at_least(named),
        _ => place.at_least(named - offset),
    };
    let flags = lanes().enumerate().map(|(n, (tap, pixel))| {
        let offset = sweep.offset(pixel, tap);
        let past_kernel =
            ends_kernel.clone().filter(|_| tap >= last_taps).unwrap_or(Expr::bool(false));
        m.delay(
            &format!("real_{axis}{n}"),
            &(reaches(&first, offset) & !reaches(&end, offset) & !past_kernel),
            wait,
        )
    });
    flags.collect()
}

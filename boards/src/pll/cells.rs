//! Each family's PLL cell, with its dividers in the vendor's own encoding.

use hdl::{Builder, Expr, Setting};

use super::{Kind, Pll};

/// A Nexus PLL's loop filter, for a multiplier up to the first column: CRIPPLE, CSET, V2I_PP_RES,
/// IPP_CTRL, IPI_CMP and IPP_SEL. In LiteX's model of the loop, each row has 0.8 to 1.35 dB of
/// peaking, over 45 degrees of phase margin, and under a fifth of the phase detector's bandwidth.
const NEXUS_FILTERS: [(u32, [&str; 6]); 13] = [
    (8, ["1P", "8P", "10K", "0b0110", "0b1001", "0b0111"]),
    (11, ["3P", "8P", "10K", "0b0100", "0b0100", "0b1111"]),
    (14, ["3P", "20P", "9K", "0b0101", "0b0110", "0b0111"]),
    (18, ["3P", "8P", "11K", "0b0101", "0b0110", "0b0111"]),
    (23, ["3P", "20P", "10P7K", "0b0101", "0b1000", "0b1111"]),
    (29, ["5P", "20P", "10P7K", "0b0101", "0b0110", "0b0111"]),
    (37, ["9P", "8P", "10P7K", "0b0100", "0b0100", "0b1111"]),
    (46, ["5P", "8P", "11K", "0b0110", "0b1001", "0b0111"]),
    (57, ["7P", "8P", "9P7K", "0b0110", "0b1001", "0b0111"]),
    (71, ["9P", "8P", "10P3K", "0b0101", "0b1000", "0b1111"]),
    (89, ["9P", "8P", "11P3K", "0b0110", "0b1001", "0b0111"]),
    (106, ["11P", "8P", "11P3K", "0b0110", "0b1001", "0b0111"]),
    (128, ["11P", "8P", "10K", "0b0110", "0b1100", "0b1111"]),
];

/// One instance of a vendor's cell, with only the ports that it uses.
#[derive(Default)]
struct Cell<'a> {
    name: &'a str,
    settings: Vec<(&'a str, Setting)>,
    inputs: Vec<(&'a str, Expr)>,
    outputs: Vec<(&'a str, Expr)>,
}

impl Cell<'_> {
    fn place(self, m: &mut Builder, instance: &str) {
        let mut cell = Builder::new(self.name, "");
        self.inputs.iter().for_each(|(port, signal)| drop(cell.input(port, signal.width())));
        self.outputs.iter().for_each(|(port, signal)| drop(cell.output(port, signal.width())));
        m.instance(instance, &cell.cell(self.settings), [self.inputs, self.outputs].concat());
    }
}

fn text(value: impl ToString) -> Setting {
    Setting::Text(value.to_string())
}

fn low(port: &str, width: usize) -> (&str, Expr) {
    (port, Expr::zeros(width))
}

impl Pll {
    /// Returns the new clock, and the flag that says that it is steady.
    pub fn instantiate(self, m: &mut Builder, reference: &Expr) -> (Expr, Expr) {
        m.section(format!("{} MHz / {} * {} / {}", self.reference_mhz, self.r, self.m, self.d));
        let (clock, locked) = (m.net("pll_clock", 1), m.net("locked", 1));
        let mut output = clock.clone();
        let (mut cell, [from, to, lock]) = match self.kind {
            Kind::Ice40 { pad } => self.ice40(pad),
            Kind::Gowin => self.gowin(),
            Kind::Ecp5 => self.ecp5(m.net("feedback", 1)),
            Kind::Nexus => self.nexus(m.net("feedback", 1)),
            Kind::Mmcm => {
                output = m.net("unbuffered", 1);
                let (inputs, outputs) = (vec![("I", output.clone())], vec![("O", clock.clone())]);
                Cell { name: "BUFG", inputs, outputs, ..Cell::default() }.place(m, "buffer");
                self.mmcm(m.net("feedback", 1))
            }
        };
        cell.inputs.insert(0, (from, reference.clone()));
        cell.outputs.extend([(to, output), (lock, locked.clone())]);
        cell.place(m, "pll");
        (clock, locked)
    }

    /// Each family's cell comes with the names of its reference, its output and its lock flag.
    fn ice40(self, pad: bool) -> (Cell<'static>, [&'static str; 3]) {
        let detector = self.reference_mhz / f64::from(self.r);
        let filter = [0.0, 17.0, 26.0, 44.0, 66.0, 101.0].partition_point(|&from| from <= detector);
        let settings = vec![
            ("FEEDBACK_PATH", text("SIMPLE")),
            ("DIVR", Setting::Integer(self.r - 1)),
            ("DIVF", Setting::Integer(self.m - 1)),
            ("DIVQ", Setting::Integer(self.d.ilog2())),
            ("FILTER_RANGE", Setting::Integer(filter as u32)),
        ];
        let inputs = vec![("RESETB", Expr::bool(true)), low("BYPASS", 1)];
        let (name, reference) =
            if pad { ("SB_PLL40_PAD", "PACKAGEPIN") } else { ("SB_PLL40_CORE", "REFERENCECLK") };
        (Cell { name, settings, inputs, outputs: Vec::new() }, [reference, "PLLOUTGLOBAL", "LOCK"])
    }

    /// CLKOP closes the loop, which leaves the divider of CLKOS free.
    fn ecp5(self, feedback: Expr) -> (Cell<'static>, [&'static str; 3]) {
        let settings = vec![
            ("ICP_CURRENT", Setting::Attribute("12")),
            ("LPF_RESISTOR", Setting::Attribute("8")),
            ("MFG_ENABLE_FILTEROPAMP", Setting::Attribute("1")),
            ("MFG_GMCREF_SEL", Setting::Attribute("2")),
            ("CLKI_DIV", Setting::Integer(self.r)),
            ("CLKFB_DIV", Setting::Integer(1)),
            ("FEEDBK_PATH", text("CLKOP")),
            ("CLKOP_ENABLE", text("ENABLED")),
            ("CLKOP_DIV", Setting::Integer(self.m)),
            ("CLKOP_CPHASE", Setting::Integer(self.m - 1)),
            ("CLKOS_ENABLE", text("ENABLED")),
            ("CLKOS_DIV", Setting::Integer(self.d)),
            ("CLKOS_CPHASE", Setting::Integer(self.d - 1)),
        ];
        let inputs = vec![("CLKFB", feedback.clone()), low("RST", 1), low("STDBY", 1)];
        let outputs = vec![("CLKOP", feedback)];
        (Cell { name: "EHXPLLL", settings, inputs, outputs }, ["CLKI", "CLKOS", "LOCK"])
    }

    /// CLKOS5 closes the loop.
    fn nexus(self, feedback: Expr) -> (Cell<'static>, [&'static str; 3]) {
        let (_, filter) = NEXUS_FILTERS[NEXUS_FILTERS.partition_point(|&(most, _)| most < self.m)];
        let names = ["CRIPPLE", "CSET", "V2I_PP_RES", "IPP_CTRL", "IPI_CMP", "IPP_SEL"];
        let fixed = [
            ("BW_CTL_BIAS", "0b1111"),
            ("V2I_PP_ICTRL", "0b11111"),
            ("V2I_1V_EN", "ENABLED"),
            ("V2I_KVCO_SEL", "60"),
            ("KP_VCO", "0b00011"),
            ("PLLPD_N", "USED"),
            ("PLLRESET_ENA", "ENABLED"),
            ("REF_INTEGER_MODE", "ENABLED"),
            ("REF_MMD_PULS_CTL", if self.r <= 2 { "0b0000" } else { "0b0001" }),
            ("FBK_INTEGER_MODE", "ENABLED"),
            ("FBK_MASK", "0b00000000"),
            ("FBK_MMD_DIG", "1"),
            ("SEL_FBK", "FBKCLK5"),
            ("CLKMUX_FB", "CMUX_CLKOS5"),
            ("ENCLK_CLKOS5", "ENABLED"),
            ("ENCLK_CLKOP", "ENABLED"),
        ];
        let (m, d) = (self.m - 1, self.d - 1);
        let dividers =
            [("REF_MMD_DIG", self.r), ("DIVF", m), ("DELF", m), ("DIVA", d), ("DELA", d)];
        let words =
            names.into_iter().zip(filter).chain(fixed).map(|(name, word)| (name, text(word)));
        let settings =
            dividers.into_iter().map(|(name, number)| (name, text(number))).chain(words).collect();
        let inputs = vec![("FBKCK", feedback.clone()), low("PLLRESET", 1)];
        let outputs = vec![("CLKOS5", feedback)];
        (Cell { name: "PLL", settings, inputs, outputs }, ["REFCK", "CLKOP", "LOCK"])
    }

    fn gowin(self) -> (Cell<'static>, [&'static str; 3]) {
        let settings = vec![
            ("DEVICE", text("GW2A-18C")),
            ("FCLKIN", text(self.reference_mhz)),
            ("IDIV_SEL", Setting::Integer(self.r - 1)),
            ("FBDIV_SEL", Setting::Integer(self.m / self.d - 1)),
            ("ODIV_SEL", Setting::Integer(self.d)),
        ];
        let unused = [
            (1, ["RESET", "RESET_P", "CLKFB"]),
            (6, ["FBDSEL", "IDSEL", "ODSEL"]),
            (4, ["PSDA", "DUTYDA", "FDLY"]),
        ];
        let inputs = unused
            .into_iter()
            .flat_map(|(width, ports)| ports.map(|port| low(port, width)))
            .collect();
        (Cell { name: "rPLL", settings, inputs, outputs: Vec::new() }, ["CLKIN", "CLKOUT", "LOCK"])
    }

    fn mmcm(self, feedback: Expr) -> (Cell<'static>, [&'static str; 3]) {
        let settings = vec![
            ("CLKIN1_PERIOD", Setting::Real((1e6 / self.reference_mhz).round() / 1e3)),
            ("DIVCLK_DIVIDE", Setting::Integer(self.r)),
            ("CLKFBOUT_MULT_F", Setting::Real(self.m.into())),
            ("CLKOUT0_DIVIDE_F", Setting::Real(self.d.into())),
        ];
        let inputs = vec![("CLKFBIN", feedback.clone()), low("RST", 1), low("PWRDWN", 1)];
        let outputs = vec![("CLKFBOUT", feedback)];
        (Cell { name: "MMCME2_BASE", settings, inputs, outputs }, ["CLKIN1", "CLKOUT0", "LOCKED"])
    }
}

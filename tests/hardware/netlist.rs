//! What Yosys makes of random networks, simulated with its own models of the cells. A bitstream is
//! only as right as this netlist.

use std::fs;
use std::process::Command;

use flow::tools::{VERILATOR, YOSYS};
use lowering::Datapath;

use crate::graphs::for_each_seed;
use crate::random::Drawn;

/// A board, its cells' models, and whether those cover its multiplier blocks and its block RAMs.
const FAMILIES: [(&str, &str, bool, bool); 4] = [
    ("icebreaker", "ice40/cells_sim.v", true, true),
    ("crosslink-nx-evn", "lattice/cells_sim_nexus.v", true, false),
    ("ulx3s-85f", "lattice/cells_sim_ecp5.v", false, false),
    ("tang-nano-20k", "gowin/cells_sim.v", false, false),
];

#[test]
fn the_open_flows_netlists_pass_their_test_benches() {
    for_each_seed(3000..3004, |seed| {
        let (name, cells, has_dsp, has_bram) = FAMILIES[seed as usize % 4];
        let mut drawn = Drawn::new(seed);
        let case = &mut drawn.case;
        // A part of any size, so that every network fits.
        let board = case.options.folder().with_file_name("board.toml");
        let capacity = format!(
            "capacity = {{ lut = 1e5, ff = 1e5, dsp = {}, bram = {} }}\n#",
            200 * u8::from(has_dsp),
            200 * u8::from(has_bram)
        );
        fs::write(&board, boards::source(name).unwrap().replace("capacity", &capacity)).unwrap();
        case.options.board = board.to_str().map(String::from);
        drawn.fix_parallelism();
        let case = &mut drawn.case;
        for options in case.options.layers.values_mut() {
            // Chains of several multipliers, and few enough of them to be quick.
            (options.pixels, options.taps, options.memory) =
                (options.pixels.and(Some(1)), None, None);
            options.datapath =
                options.datapath.map(|_| if has_dsp { Datapath::Dsp } else { Datapath::Lut });
        }
        let emitted = case.emit();

        let (top, board) = (&emitted.design.top, &emitted.design.platform.as_ref().unwrap().board);
        let script =
            flow::synthesis_script(board, top, false) + "; splitnets; write_verilog ../netlist.v";
        case.tool(&emitted, YOSYS, &["-qq", "-p", &script]);
        let yosys = fs::canonicalize(YOSYS.find().unwrap()).unwrap();
        let cells = yosys.ancestors().nth(2).unwrap().join("share/yosys").join(cells);
        // Icarus misreads Gowin's models.
        let flags = "--binary -Wno-fatal -Wno-lint -Wno-style --Mdir ../bench -o run -DNO_INCLUDES \
            -DNO_ICE40_DEFAULT_ASSIGNMENTS -MAKEFLAGS OPT_FAST=-O0 -MAKEFLAGS OPT_GLOBAL=-O0 ../netlist.v";
        let mut verilator = VERILATOR.command().unwrap();
        verilator
            .args(flags.split_whitespace())
            .arg(format!("../tb/{top}_testbench.sv"))
            .arg(&cells);
        verilator
            .arg(format!("-I{}", cells.parent().unwrap().display()))
            .args(["--top-module", &format!("{top}_testbench")]);
        for command in [&mut verilator, &mut Command::new(emitted.design.folder.join("bench/run"))]
        {
            let output = command.current_dir(emitted.design.rtl()).output().unwrap();
            let said = [output.stdout, output.stderr].concat();
            assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&said));
        }
    });
}

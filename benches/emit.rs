//! The time and memory of `hdlgen emit`, and whether it writes the same bytes each time.
//!
//!     cargo bench --bench emit -- MODEL --board zcu102 --cycles 13312
//!
//! Without arguments it takes the bundled example.

use std::error::Error;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use wait4::Wait4;

const RUNS: usize = 11;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments: Vec<String> = env::args().skip(1).filter(|word| word != "--bench").collect();
    if arguments.is_empty() {
        arguments.push("examples/strokes".to_owned());
    }
    let (mut times, mut peak, mut manifests) = (Vec::new(), 0, Vec::new());
    for _ in 0..RUNS {
        let folder = tempfile::tempdir()?;
        let mut command = Command::new(env!("CARGO_BIN_EXE_hdlgen"));
        command.arg("emit").args(&arguments).arg("-o").arg(folder.path()).stdout(Stdio::null());
        let start = Instant::now();
        let run = command.spawn()?.wait4()?;
        times.push(start.elapsed());
        if !run.status.success() {
            return Err("emit failed".into());
        }
        peak = peak.max(run.rusage.maxrss);
        manifests.push(fs::read(folder.path().join("manifest.json"))?);
    }
    times.sort();
    manifests.dedup();
    println!(
        "{RUNS} runs: median {:.0?}, slowest {:.0?}, peak memory {} MB, distinct outputs {}",
        times[RUNS / 2],
        times[RUNS - 1],
        peak / 1_000_000,
        manifests.len()
    );
    Ok(())
}

//! `run --port`: frames through a design on a board, over its serial link.

mod codes;
mod packet;

use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use boards::protocol::{CAPACITY, FLAG, RESTART, TRAILER};
use boards::{Core, CorePort};
use network::Diagnostic;
use packet::Reply;
use serde::Serialize;
use serial2::SerialPort;

use crate::values::Frame;
use crate::{Design, Observer, Progress, Result, refuse};

/// How often a frame, or a greeting, is sent before the line counts as broken.
const ATTEMPTS: usize = 5;
/// Beyond the time that the line and the design need: USB adapters and busy hosts.
const DEFAULT_SLACK: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct SerialOptions {
    pub port: PathBuf,
    /// How much later than expected a reply may be. A simulated board needs more than a real one.
    pub slack: Option<Duration>,
}

/// How a run over the link went.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Traffic {
    pub seconds: f64,
    /// How often a damaged or missing reply made the host send frames again.
    pub retries: usize,
}

pub(crate) fn run(
    design: &Design,
    options: &SerialOptions,
    frames: &[Frame],
    observer: Observer,
) -> Result<(Vec<Frame>, Traffic)> {
    let core = design.core(design.platform()?);
    let mut link = Link::open(design, &core, options)?;
    let size = |ports: &[CorePort]| ports.iter().map(|port| port.words(8)).sum::<usize>();
    let (frame_bytes, result_bytes) = (size(&core.inputs), size(&core.outputs));
    let input: Vec<u8> = frames.iter().flat_map(|frame| codes::pack(&core.inputs, frame)).collect();
    let wanted = frames.len() * result_bytes;

    observer("looking for the board".into());
    link.restart()?;
    let started = Instant::now();
    let (mut output, mut sent) = (Vec::new(), 0);
    // The frame that failed last and how often, and the size of a request, which shrinks on a bad line.
    let (mut failures, mut retries, mut size) = ((0, 0), 0, CAPACITY);
    while sent < input.len() {
        observer(Progress {
            frames: Some((output.len() / result_bytes, frames.len())),
            .."running on the board".into()
        });
        let request = &input[sent..input.len().min(sent + size)];
        let most_frames = request.len() / frame_bytes + 2;
        sent += request.len();
        if let Some(results) = link.exchange(request, most_frames, result_bytes)? {
            output.extend(results);
            continue;
        }
        let done = (output.len() / result_bytes).min(frames.len() - 1);
        failures = (done, if failures.0 == done { failures.1 + 1 } else { 1 });
        if failures.1 == ATTEMPTS {
            return refuse(
                format!(
                    "sample {done} failed {ATTEMPTS} times on {}: each reply was damaged or missing",
                    options.port.display()
                ),
                "check the cable, close other programs that use the port, or emit with a lower --baud",
            );
        }
        output.truncate(done * result_bytes);
        (sent, retries, size) =
            (done * frame_bytes, retries + 1, (size / 2).max(frame_bytes.min(CAPACITY)));
        link.restart()?;
    }
    if output.len() != wanted {
        let cause = format!("the board sent {} bytes of results, not {wanted}", output.len());
        return refuse(
            cause,
            "emit, build and program the design again, with rtl/ and board/ unedited",
        );
    }
    let results = output
        .chunks(result_bytes)
        .map(|bytes| codes::unpack(&core.outputs, &design.outputs, bytes));
    Ok((results.collect(), Traffic { seconds: started.elapsed().as_secs_f64(), retries }))
}

struct Link<'a> {
    line: BufReader<SerialPort>,
    path: &'a Path,
    hash: u32,
    baud: u32,
    slack: Duration,
    /// What the design needs for a frame, at most.
    frame_time: Duration,
    sequence: u8,
}

impl<'a> Link<'a> {
    fn open(design: &Design, core: &Core, options: &'a SerialOptions) -> Result<Self> {
        let (platform, path) = (design.platform()?, &*options.port);
        let Some(baud) = platform.baud else {
            return refuse(
                format!(
                    "the design has no serial link, because the board {} has no `pins`",
                    platform.board.name
                ),
                "on a board with a processor, use the driver in driver/",
            );
        };
        let port =
            SerialPort::open(path, baud).and_then(|port| port.discard_buffers().map(|()| port));
        let cycles = design.estimate.latency.max(design.estimate.interval) as f64;
        Ok(Self {
            line: BufReader::new(port.map_err(|error| broken(path, &error))?),
            path,
            hash: core.hash,
            baud,
            slack: options.slack.unwrap_or(DEFAULT_SLACK),
            frame_time: Duration::try_from_secs_f64(2.0 * cycles / (platform.clock_mhz * 1e6))
                .unwrap_or_default(),
            sequence: 0,
        })
    }

    /// Resets the accelerator, and passes over all that the board sent before that.
    fn restart(&mut self) -> Result<()> {
        let mut is_silent = true;
        for _ in 0..ATTEMPTS {
            let echo = self.send(RESTART, &[])?;
            // The rest of an earlier request may still be on its way out.
            let deadline = Instant::now() + self.slack + self.line_time(CAPACITY + TRAILER);
            while let Some(packet) = self.receive(deadline, &mut is_silent)? {
                match Reply::parse(&packet) {
                    Some(reply) if reply.hash != self.hash => {
                        return refuse(
                            format!(
                                "the board on {} holds design {:08x}, not this one, which is {:08x}",
                                self.path.display(),
                                reply.hash,
                                self.hash
                            ),
                            "run `hdlgen build` and `hdlgen program` on this design",
                        );
                    }
                    Some(reply) if reply.echo == echo => return Ok(()),
                    _ => {}
                }
            }
        }
        let (path, baud) = (self.path.display(), self.baud);
        let heard = if is_silent { "nothing" } else { "only noise" };
        refuse(
            format!("{heard} comes from {path} at {baud} baud"),
            "check that `hdlgen program` has loaded this design, and that this is the board's \
             serial port: many boards have two",
        )
    }

    /// The results in the reply, or `None` if either packet was damaged or lost.
    fn exchange(
        &mut self,
        bytes: &[u8],
        most_frames: usize,
        result_bytes: usize,
    ) -> Result<Option<Vec<u8>>> {
        let echo = self.send(0, bytes)?;
        let on_line = self.line_time(bytes.len() + most_frames * result_bytes + TRAILER);
        let deadline = Instant::now() + self.slack + on_line + self.frame_time * most_frames as u32;
        let reply = self.receive(deadline, &mut false)?.and_then(|packet| Reply::parse(&packet));
        Ok(reply
            .filter(|reply| (reply.echo, reply.hash) == (echo, self.hash))
            .map(|reply| reply.results))
    }

    /// If every byte needs an escape.
    fn line_time(&self, bytes: usize) -> Duration {
        Duration::from_secs(20 * bytes as u64) / self.baud.max(1)
    }

    /// Returns the CRC that the reply must echo.
    fn send(&mut self, command: u8, bytes: &[u8]) -> Result<u32> {
        self.sequence = self.sequence.wrapping_add(2);
        let request = [&[self.sequence | command], bytes].concat();
        let written = self.line.get_ref().write_all(&packet::frame(&request));
        written.map_err(|error| broken(self.path, &error))?;
        Ok(crc32fast::hash(&request))
    }

    /// The next bytes between two flags, or `None` at the deadline.
    fn receive(&mut self, deadline: Instant, is_silent: &mut bool) -> Result<Option<Vec<u8>>> {
        let mut packet = Vec::new();
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            let mut byte = [0];
            let read = self
                .line
                .get_mut()
                .set_read_timeout(left)
                .and_then(|()| self.line.read_exact(&mut byte));
            match (read, byte) {
                (Err(error), _) if error.kind() == io::ErrorKind::TimedOut => break,
                (Err(error), _) => return Err(broken(self.path, &error).into()),
                (_, [FLAG]) if packet.is_empty() => {}
                (_, [FLAG]) => return Ok(Some(packet)),
                (_, [byte]) => packet.push(byte),
            }
            *is_silent = false;
        }
        Ok(None)
    }
}

fn broken(path: &Path, error: &io::Error) -> Diagnostic {
    let ports = SerialPort::available_ports().unwrap_or_default();
    let ports = itertools::join(ports.iter().map(|port| port.display()), ", ");
    let help = match error.kind() {
        io::ErrorKind::PermissionDenied => {
            "join the group that owns it, which is often dialout".to_owned()
        }
        _ if ports.is_empty() => "check that the board is plugged in".to_owned(),
        _ => format!("check that the board is plugged in; this computer's ports are {ports}"),
    };
    Diagnostic::new(format!("cannot use {} as a serial port: {error}", path.display()), help)
}

//! The one handshake: AXI-Stream without its side band.

use crate::builder::Builder;
use crate::expr::Expr;
use crate::module::Connection;
use crate::size::Size;

/// A beat moves on each clock with both `valid` and `ready` high. Once raised, `valid` and `data`
/// hold until then, and `valid` never waits for `ready`.
#[derive(Clone, Debug)]
pub struct Stream {
    pub data: Expr,
    pub valid: Expr,
    pub ready: Expr,
}

impl Stream {
    pub fn moves(&self) -> Expr {
        &self.valid & &self.ready
    }

    /// Connects this stream to an instance's stream port.
    pub fn to(&self, port: &str) -> [Connection; 3] {
        let [data, valid, ready] = signal_names(port);
        [(data, self.data.clone()), (valid, self.valid.clone()), (ready, self.ready.clone())]
    }
}

fn signal_names(stream: &str) -> [String; 3] {
    ["tdata", "tvalid", "tready"].map(|signal| format!("{stream}_{signal}"))
}

impl Builder {
    pub fn input_stream(&mut self, name: &str, width: impl Into<Size>) -> Stream {
        let [data, valid, ready] = signal_names(name);
        let data = self.input(&data, width.into());
        Stream { data, valid: self.input(&valid, 1), ready: self.output(&ready, 1) }
    }

    pub fn output_stream(&mut self, name: &str, width: impl Into<Size>) -> Stream {
        let [data, valid, ready] = signal_names(name);
        let data = self.output(&data, width.into());
        Stream { data, valid: self.output(&valid, 1), ready: self.input(&ready, 1) }
    }

    /// Declares a stream between two parts of this module.
    pub fn stream(&mut self, name: &str, width: impl Into<Size>) -> Stream {
        let [data, valid, ready] = signal_names(name);
        let data = self.net(&data, width.into());
        Stream { data, valid: self.net(&valid, 1), ready: self.net(&ready, 1) }
    }
}

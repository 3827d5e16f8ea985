//! A plan as its users see it: figures for the report, and streams for a test bench.

use std::collections::BTreeMap;

use network::integer::NodeId;
use primitives::Resources;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub estimate: Estimate,
    /// The first of the layers that take the most cycles.
    pub bottleneck: String,
    pub layers: Vec<LayerSummary>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Estimate {
    /// Cycles between frames at full rate.
    pub interval: u64,
    /// Cycles from the offer of a frame's first beat to its last beat out.
    pub latency: u64,
    #[serde(flatten)]
    pub resources: Resources,
}

#[derive(Clone, Debug, Serialize)]
pub struct LayerSummary {
    /// Unique, and the layer's name in the Verilog and in `hdlgen.toml`.
    pub name: String,
    /// The model's nodes that this layer computes.
    pub sources: Vec<String>,
    /// Such as "conv 3x3", "dense" or "max pool 2".
    pub operation: String,
    /// Such as "dsp x2", "xnor" or "lut"; empty for a layer without weights.
    pub datapath: String,
    pub parallelism: Parallelism,
    pub macs: u64,
    pub cycles: u64,
    #[serde(flatten)]
    pub resources: Resources,
    /// The same resources, by the instances within the layer.
    pub parts: BTreeMap<&'static str, Resources>,
}

/// The fields mean what they do in `LayerOptions`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Parallelism {
    pub outputs: usize,
    pub inputs: usize,
    pub taps: [usize; 2],
    pub pixels: usize,
}

/// One AXI-Stream port of the top module, with signals `<port>_tdata`, `_tvalid`, `_tready` and
/// `_tlast`. Code `i` of a beat is the `bits` bits at `i * lane_stride`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StreamPort {
    pub port: String,
    pub bits: usize,
    pub signed: bool,
    pub lanes: usize,
    pub lane_stride: usize,
    pub tdata_bits: usize,
    /// On an input, the output that rises when TLAST comes early or late.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// On an output that runs ahead of the latest one, by how many cycles.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lead: Option<u64>,
}

/// A layer's output inside the top module, on wires `<stream>_tdata`, `_tvalid` and `_tready`.
///
/// Each row of the node's tensor is sent in groups of `pixels` columns, and each of those in groups
/// of `channels` channels. Code `(pixel, channel)` of a beat is at bit
/// `(pixel * channels + channel) * bits`. Lanes past the tensor's edge hold anything, X included.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    pub layer: String,
    pub stream: String,
    pub node: NodeId,
    pub pixels: usize,
    pub channels: usize,
    pub bits: usize,
    pub signed: bool,
}

//! The tree of layers that a file describes.

use hdf5_reader::Dataset;
use serde_json::{Map, Value};

use super::damaged;
use crate::{Diagnostic, limits};

pub struct Layer<'f> {
    pub name: &'f str,
    pub class: &'f str,
    /// Whether the class is Keras's own, as far as the file tells.
    pub is_builtin: bool,
    pub config: &'f Map<String, Value>,
    /// What is stored around the config: how the layer is called, and how it was built.
    pub entry: &'f Value,
    /// A model's layers, or what a wrapper wraps.
    pub inner: Vec<Layer<'f>>,
    /// The Python attribute that holds it in the layer around it, unless it is one of a list.
    pub attribute: Option<&'static str>,
    /// One for each of its `variables`, unless the file's weights do not suit its layers.
    pub stored: Vec<Dataset>,
}

impl<'f> Layer<'f> {
    pub fn parse(entry: &'f Value) -> Result<Self, Diagnostic> {
        let (Some(class), Some(config)) =
            (entry["class_name"].as_str(), entry["config"].as_object())
        else {
            return Err(damaged("a layer has no class or no settings"));
        };
        let name = entry["name"].as_str().or(entry["config"]["name"].as_str()).unwrap_or(class);
        let package = entry.get("module").map(|x| x.as_str().and_then(|x| x.split('.').next()));
        let is_builtin = package.is_none_or(|name| matches!(name, Some("keras" | "tf_keras")));
        let (inner, stored) = Default::default();
        let mut layer =
            Self { name, class, is_builtin, config, entry, inner, attribute: None, stored };
        layer.inner = layer.parse_inner()?;
        Ok(layer)
    }

    fn parse_inner(&self) -> Result<Vec<Self>, Diagnostic> {
        let config = &self.entry["config"];
        let held = |attribute, entry| {
            Self::parse(entry).map(|layer| Self { attribute: Some(attribute), ..layer })
        };
        match self.class {
            _ if self.is_model() => {
                let list = config["layers"].as_array().ok_or_else(|| damaged("no layers"))?;
                if list.len() > limits::NODES {
                    return Err(limits::exceeded("the model", limits::NODES, "nodes"));
                }
                list.iter().map(Self::parse).collect()
            }
            _ if !self.is_builtin => Ok(Vec::new()),
            "TimeDistributed" => Ok(vec![held("layer", &config["layer"])?]),
            "RNN" => Ok(vec![held("cell", &config["cell"])?]),
            "Bidirectional" => {
                let backward = config.get("backward_layer").filter(|layer| !layer.is_null());
                let backward = backward.unwrap_or(&config["layer"]);
                Ok(vec![
                    held("forward_layer", &config["layer"])?,
                    held("backward_layer", backward)?,
                ])
            }
            _ if config["activation"]["config"].is_object() => {
                Ok(vec![held("activation", &config["activation"])?])
            }
            _ => Ok(Vec::new()),
        }
    }

    /// Whether it is a graph or a list of layers. A subclass that adds no code of its own is
    /// stored as its base.
    pub fn is_model(&self) -> bool {
        self.is_builtin && matches!(self.class, "Sequential" | "Functional" | "Model")
    }

    /// Whether it is one of Keras 3's functions, which share names with layers.
    pub fn is_operation(&self) -> bool {
        match self.entry["module"].as_str() {
            Some(module) => self.is_builtin && module.contains(".ops"),
            None => {
                self.config.get("trainable").is_none()
                    && self.class != "InputLayer"
                    && !self.is_model()
            }
        }
    }

    /// A setting that holds unless the file denies it.
    pub fn has(&self, key: &str) -> bool {
        self.config.get(key) != Some(&Value::Bool(false))
    }

    /// The names of its own weights, in the order of a file.
    pub fn variables(&self) -> Vec<&'static str> {
        let has_mean = self.config.get("mean").is_some_and(|mean| !mean.is_null());
        let all: &[_] = match self.class.trim_end_matches("1D").trim_end_matches("2D") {
            _ if !self.is_builtin => &[],
            "Dense" | "Conv" | "Conv1DTranspose" | "Conv2DTranspose" | "DepthwiseConv" => {
                &["kernel", "bias"]
            }
            "SeparableConv" => &["kernel", "pointwise_kernel", "bias"],
            "LSTM" | "GRU" | "SimpleRNN" | "LSTMCell" | "GRUCell" | "SimpleRNNCell" => {
                &["kernel", "recurrent_kernel", "bias"]
            }
            "BatchNormalization" => &["gamma", "beta", "mean", "variance"],
            "LayerNormalization" | "GroupNormalization" => &["gamma", "beta"],
            "RMSNormalization" => &["gamma"],
            "Normalization" if !has_mean => &["mean", "variance", "count"],
            "PReLU" => &["alpha"],
            _ => &[],
        };
        let is_present = |name: &&str| match *name {
            "bias" => self.has("use_bias"),
            "gamma" => self.has("scale"),
            "beta" => self.has("center"),
            _ => true,
        };
        all.iter().copied().filter(is_present).collect()
    }
}

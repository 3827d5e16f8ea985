//! One call of a layer. Each setting and argument is read, or known to be harmless, or refused.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use itertools::Itertools;
use ndarray::ArrayD;
use serde::Deserialize;
use serde_json::Value;

use super::layer::Layer;
use super::wiring::{Argument, Arguments};
use super::{EXPORT, json, layers, weights};
use crate::source::NodeId;
use crate::source::compose::{Composed, Composer, invalid};
use crate::tensorflow::{Budget, Operand};
use crate::{Diagnostic, ImportSettings};

/// Settings that concern only training, speed, or what a layer is called.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "autocast", "batch_input_shape", "dropout", "enable_caching_device", "function", "fused",
    "implementation", "input_dim", "input_shape", "momentum", "name", "recurrent_dropout",
    "renorm_clipping", "renorm_momentum", "seed", "synchronized", "trainable", "unit_forget_bias",
    "unroll", "use_cudnn", "zero_output_for_mask",
];
const HARMLESS_ENDINGS: [&str; 3] = ["_initializer", "_regularizer", "_constraint"];

/// What all calls in a file share.
pub struct Context<'s> {
    pub is_keras_3: bool,
    pub settings: &'s ImportSettings,
    pub budget: Budget,
}

pub type Imported = Result<Vec<NodeId>, Diagnostic>;

pub struct Call<'c> {
    pub layer: &'c Layer<'c>,
    pub context: &'c Context<'c>,
    arguments: Arguments<'c>,
    read: RefCell<HashSet<String>>,
    /// How many of the positional arguments have been read.
    taken: Cell<usize>,
}

impl<'c> Call<'c> {
    pub fn new(layer: &'c Layer, arguments: Arguments<'c>, context: &'c Context) -> Self {
        Self { layer, context, arguments, read: RefCell::default(), taken: Cell::new(1) }
    }

    pub fn import(
        layer: &'c Layer,
        arguments: Arguments<'c>,
        context: &'c Context,
        c: &mut Composer,
    ) -> Imported {
        let call = Self::new(layer, arguments, context);
        let results = layers::find(layer, context)?(&call, c)?;
        call.finish().map(|()| results)
    }

    /// Calls a layer that this one holds.
    pub fn inner(&self, layer: &'c Layer, x: NodeId) -> Self {
        Self::new(layer, Arguments::of(&[x]), self.context)
    }

    fn require_float(&self) -> Result<(), Diagnostic> {
        let policy = self.setting("dtype");
        let policy = policy.as_str().or(policy["config"]["name"].as_str()).unwrap_or_default();
        if policy.contains("_from_") || self.setting("dtype")["config"]["mode"].is_string() {
            return Err(Diagnostic::new(
                "it was quantised by model.quantize, whose scales depend on the data",
                "save the float model, and let hdlgen quantise it with --calibrate",
            ));
        }
        Ok(())
    }

    /// Refuses whatever is set and has not been read.
    pub fn finish(&self) -> Result<(), Diagnostic> {
        if self.arguments.positional.iter().skip(self.taken.get()).any(Argument::is_set) {
            let cause = "it is called with more arguments than its input";
            return Err(Diagnostic::new(cause, "leave them out, and save the model again"));
        }
        self.ignore(["dtype"]);
        let settings = self.layer.config.iter().filter(|(_, value)| !value.is_null());
        let arguments = self.arguments.named.iter().filter(|(_, value)| value.is_set());
        let keys = settings.map(|(key, _)| key.as_str()).chain(arguments.map(|(key, _)| *key));
        let is_known = |key: &&str| {
            self.read.borrow().contains(*key)
                || HARMLESS.contains(key)
                || HARMLESS_ENDINGS.iter().any(|ending| key.ends_with(ending))
        };
        match keys.into_iter().find(|key| !is_known(key)) {
            Some("training") => Err(in_training()),
            Some(key) => Err(self.unsupported(key)),
            None => Ok(()),
        }
    }

    pub fn unsupported(&self, key: &str) -> Diagnostic {
        let value = match self.setting(key) {
            Value::Null => "a tensor".into(),
            value => value.to_string().chars().take(60).collect::<String>(),
        };
        Diagnostic::new(
            format!("{} with {key} set to {value} is not supported", self.layer.class),
            "build the layer without that, or end the model before it with --outputs",
        )
    }

    fn named(&self, key: &str) -> Option<&Argument<'c>> {
        self.arguments.named.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// A setting or a plain argument. It is null if there is none.
    pub fn setting(&self, key: &str) -> &'c Value {
        match self.named(key) {
            Some(Argument::Plain(value)) => {
                self.read.borrow_mut().insert(key.into());
                value
            }
            Some(_) => &Value::Null,
            None => {
                self.read.borrow_mut().insert(key.into());
                self.layer.config.get(key).unwrap_or(&Value::Null)
            }
        }
    }

    /// The first of these names for one setting that is set.
    pub fn either<'k>(&self, keys: &[&'k str]) -> &'k str {
        let is_set = |key: &&str| !self.setting(key).is_null() || self.named(key).is_some();
        keys.iter().copied().find(is_set).unwrap_or(keys[0])
    }

    pub fn optional<T: Deserialize<'c>>(&self, key: &str) -> Result<Option<T>, Diagnostic> {
        Option::deserialize(self.setting(key)).map_err(|_| self.unsupported(key))
    }

    pub fn or<T: Deserialize<'c>>(&self, key: &str, default: T) -> Result<T, Diagnostic> {
        Ok(self.optional(key)?.unwrap_or(default))
    }

    pub fn get<T: Deserialize<'c>>(&self, key: &str) -> Result<T, Diagnostic> {
        self.optional(key)?.ok_or_else(|| match self.named(key) {
            Some(_) => self.unsupported(key),
            None => invalid(format!("its setting {key} is absent")),
        })
    }

    /// A list, or one entry that stands for `count`.
    pub fn list<T: Deserialize<'c> + Clone>(
        &self,
        key: &str,
        count: usize,
    ) -> Result<Option<Vec<T>>, Diagnostic> {
        match self.setting(key) {
            Value::Array(_) => self.optional(key),
            _ => Ok(self.optional(key)?.map(|each| vec![each; count])),
        }
    }

    pub fn constant(&self, key: &str) -> Result<ArrayD<f64>, Diagnostic> {
        json::array(self.setting(key)).ok_or_else(|| self.unsupported(key))
    }

    /// Refuses the layer if any of these switches is on.
    pub fn without(&self, keys: &[&str]) -> Result<(), Diagnostic> {
        let on = keys.iter().find(|key| Argument::<NodeId>::Plain(self.setting(key)).is_set());
        on.map_or(Ok(()), |key| Err(self.unsupported(key)))
    }

    /// Marks settings that change nothing in this layer.
    pub fn ignore(&self, keys: impl IntoIterator<Item = impl Into<String>>) {
        self.read.borrow_mut().extend(keys.into_iter().map(Into::into));
    }

    /// The layer's only tensor.
    pub fn input(&self) -> Composed {
        match self.inputs()[..] {
            [x] => Ok(x),
            _ => Err(Diagnostic::new(
                format!("{} is supported with one computed input only", self.layer.class),
                "end the model before it with --outputs",
            )),
        }
    }

    /// The tensors in the first argument.
    pub fn inputs(&self) -> Vec<NodeId> {
        self.argument(0, &["inputs", "sequences", "x"]).map_or(Vec::new(), Argument::tensors)
    }

    /// By its place, or by any of its names.
    pub fn argument(&self, place: usize, names: &[&str]) -> Option<&Argument<'c>> {
        self.taken.set(self.taken.get().max(place + 1));
        self.arguments.positional.get(place).or_else(|| {
            let name = names.iter().find(|name| self.named(name).is_some())?;
            self.ignore([*name]);
            self.named(name)
        })
    }

    pub fn operand(&self, argument: Option<&Argument>) -> Result<Operand, Diagnostic> {
        let operand = match argument {
            Some(Argument::Tensor(x)) => Some(Operand::Stream(*x)),
            Some(Argument::Plain(value)) => json::array(value).map(Operand::Constant),
            _ => None,
        };
        operand.ok_or_else(|| Diagnostic::new("an operand is not a tensor or a number", EXPORT))
    }

    /// The entries of a list that is the first argument.
    pub fn operands(&self) -> Result<Vec<Operand>, Diagnostic> {
        match self.argument(0, &["inputs", "xs", "values"]) {
            Some(Argument::List(list)) => list.iter().map(|x| self.operand(Some(x))).collect(),
            only => Ok(vec![self.operand(only)?]),
        }
    }

    /// One of the layer's `variables`, unless its settings leave it out. Axes of one entry need not
    /// agree with the file's.
    pub fn weight(&self, name: &str, shape: &[usize]) -> Result<Option<ArrayD<f64>>, Diagnostic> {
        let (variables, stored) = (self.layer.variables(), &self.layer.stored);
        self.ignore(match name {
            "bias" => Some("use_bias"),
            "gamma" => Some("scale"),
            "beta" => Some("center"),
            _ => None,
        });
        let Some(place) = variables.iter().position(|known| *known == name) else {
            return Ok(None);
        };
        self.require_float()?;
        if stored.len() != variables.len() {
            return Err(Diagnostic::new(
                format!("the file does not hold its weights: {}", variables.join(", ")),
                "call the model once, and save it as .keras with a current Keras",
            ));
        }
        let long = |size: &u64| *size != 1;
        let found = stored[place].shape();
        if !found.iter().copied().filter(long).eq(shape.iter().map(|&n| n as u64).filter(long)) {
            return Err(Diagnostic::new(
                format!("its {name} has the shape {found:?}, and its input needs {shape:?}"),
                "check --input-shape, and that the model runs in Keras",
            ));
        }
        weights::read(&stored[place], shape, &self.context.budget).map(Some)
    }

    pub fn required(&self, name: &str, shape: &[usize]) -> Result<ArrayD<f64>, Diagnostic> {
        self.weight(name, shape)?.ok_or_else(|| Diagnostic::internal(format!("no weight {name}")))
    }

    /// Zeros, if the layer has none.
    pub fn bias(&self, shape: &[usize]) -> Result<Vec<f64>, Diagnostic> {
        let count = crate::limits::elements(shape)?;
        Ok(self.weight("bias", shape)?.map_or(vec![0.0; count], |x| x.into_iter().collect_vec()))
    }
}

pub fn in_training() -> Diagnostic {
    let help = "call it without that argument, and save the model again";
    Diagnostic::new("it is called with training=True", help)
}

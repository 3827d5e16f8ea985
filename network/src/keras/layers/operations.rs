//! Functions that a functional model applies between its layers: those of `keras.ops` in Keras 3,
//! and TensorFlow's in Keras 2.

use itertools::Itertools;
use serde_json::Value;

use super::Import::{self, One, Several};
use super::{activations, shapes};
use crate::Diagnostic;
use crate::keras::call::{Call, Imported};
use crate::keras::layer::Layer;
use crate::keras::wiring::Argument;
use crate::keras::{EXPORT, json};
use crate::scalar::{Curve, Step, activation};
use crate::source::compose::{Composed, Composer, Fill, Join, Reduction};
use crate::tensorflow::axes::{self, Index};
use crate::tensorflow::{Operand, arithmetic};

/// Each with its names in either version, in lower case and without underscores.
const OPERATIONS: &[(&[&str], Import)] = &[
    (&["abs", "absolute"], One(|call, c| apply(call, c, Step::Curve(Curve::Abs)))),
    (&["add"], One(|call, c| binary(call, c, Join::Add))),
    (&["argmax"], One(|call, c| place(call, c, Reduction::Max))),
    (&["argmin"], One(|call, c| place(call, c, Reduction::Min))),
    (&["cast"], One(cast)),
    (&["clip", "clipbyvalue"], One(clip)),
    (&["concatenate", "concat"], One(shapes::concatenate)),
    (&["divide", "truedivide", "truediv"], One(|call, c| binary(call, c, Join::Div))),
    (&["exp"], One(|call, c| apply(call, c, Step::Curve(Curve::Exp)))),
    (&["expanddims"], One(expand)),
    (&["gelu"], One(gelu)),
    (&["getitem"], One(subscript)),
    (&["leakyrelu"], One(leaky_relu)),
    (&["log"], One(|call, c| apply(call, c, Step::Curve(Curve::Log)))),
    (&["logsoftmax"], One(log_softmax)),
    (&["max", "reducemax"], One(|call, c| reduce(call, c, Reduction::Max))),
    (&["maximum"], One(|call, c| binary(call, c, Join::Max))),
    (&["mean", "reducemean"], One(|call, c| reduce(call, c, Reduction::Mean))),
    (&["min", "reducemin"], One(|call, c| reduce(call, c, Reduction::Min))),
    (&["minimum"], One(|call, c| binary(call, c, Join::Min))),
    (&["multiply"], One(|call, c| binary(call, c, Join::Mul))),
    (&["negative"], One(|call, c| apply(call, c, Step::Mul(-1.0)))),
    (&["pad"], One(pad)),
    (&["power", "pow"], One(power)),
    (&["reshape"], One(reshape)),
    (&["softmax"], One(activations::softmax)),
    (&["split"], Several(split)),
    (&["sqrt"], One(|call, c| apply(call, c, Step::Curve(Curve::Sqrt)))),
    (&["square"], One(|call, c| apply(call, c, Step::Curve(Curve::Power(2.0))))),
    (&["squeeze"], One(squeeze)),
    (&["subtract"], One(|call, c| binary(call, c, Join::Sub))),
    (&["sum", "reducesum"], One(|call, c| reduce(call, c, Reduction::Sum))),
    (&["transpose"], One(transpose)),
];

/// Activations that take no settings as functions either.
#[rustfmt::skip]
const PLAIN: &[&str] = &[
    "hard_sigmoid", "hard_silu", "relu", "relu6", "selu", "sigmoid", "silu", "softplus", "softsign",
    "tanh",
];

/// Every function that is imported, by its name in `keras.ops` without underscores.
pub fn operations() -> impl Iterator<Item = &'static str> {
    OPERATIONS.iter().map(|(names, _)| names[0]).chain(PLAIN.iter().copied())
}

/// The function's name, if the layer only stands for one.
pub fn function<'f>(layer: &Layer<'f>) -> Option<&'f str> {
    match layer.class {
        "TFOpLambda" | "SlicingOpLambda" => layer.entry["config"]["function"].as_str(),
        class => layer.is_operation().then_some(class),
    }
}

fn key(function: &str) -> String {
    function.rsplit('.').next().unwrap_or_default().replace('_', "").to_lowercase()
}

fn plain(function: &str) -> Option<Vec<Step>> {
    activations::by_name(PLAIN.iter().find(|name| key(name) == key(function))?)
}

pub fn find(function: &str) -> Result<Import, Diagnostic> {
    let found = OPERATIONS.iter().find(|(names, _)| names.contains(&&*key(function)));
    let activation = One(|call, c| {
        c.steps(call.input()?, self::function(call.layer).and_then(plain).unwrap_or_default())
    });
    // Keras 2's own functions differ from TensorFlow's of the same names.
    let found = found.map(|found| found.1).or(plain(function).map(|_| activation));
    found.filter(|_| !function.contains("keras")).ok_or_else(|| {
        Diagnostic::new(format!("the function {function:?} is not supported"), EXPORT)
    })
}

fn apply(call: &Call, c: &mut Composer, step: Step) -> Composed {
    c.steps(call.input()?, vec![step])
}

fn binary(call: &Call, c: &mut Composer, join: Join) -> Composed {
    let a = call.operand(call.argument(0, &["x1", "x"]))?;
    arithmetic(c, join, &a, &call.operand(call.argument(1, &["x2", "y"]))?)
}

fn power(call: &Call, c: &mut Composer) -> Composed {
    let Operand::Constant(powers) = call.operand(call.argument(1, &["x2", "y"]))? else {
        return Err(Diagnostic::new("its exponent is computed", "use a constant exponent"));
    };
    let steps = |power| vec![Step::Curve(Curve::Power(power))];
    crate::tensorflow::per_element(c, call.input()?, &powers, steps)
}

fn clip(call: &Call, c: &mut Composer) -> Composed {
    let floor = call.optional(call.either(&["x_min", "clip_value_min"]))?.map(Step::AtLeast);
    let ceiling = call.optional(call.either(&["x_max", "clip_value_max"]))?.map(Step::AtMost);
    c.steps(call.input()?, floor.into_iter().chain(ceiling).collect())
}

fn cast(call: &Call, _: &mut Composer) -> Composed {
    match call.get::<&str>("dtype")?.contains("float") {
        true => call.input(),
        false => Err(call.unsupported("dtype")),
    }
}

fn gelu(call: &Call, c: &mut Composer) -> Composed {
    let is_approximate = call.or("approximate", call.context.is_keras_3)?;
    c.steps(
        call.input()?,
        if is_approximate { activation::gelu_tanh() } else { activation::gelu() },
    )
}

fn leaky_relu(call: &Call, c: &mut Composer) -> Composed {
    let slope = call.or(call.either(&["negative_slope", "alpha"]), 0.2)?;
    c.steps(call.input()?, activation::leaky_relu(slope))
}

fn log_softmax(call: &Call, c: &mut Composer) -> Composed {
    let x = call.input()?;
    c.log_softmax(x, axes::axis(call.or("axis", -1)?, c.shape(x).len())?)
}

fn reduce(call: &Call, c: &mut Composer, reduction: Reduction) -> Composed {
    let (x, list) = (call.input()?, call.list("axis", 1)?);
    let axes = axes::axes(&list.unwrap_or(vec![0]), c.shape(x).len())?;
    if axes.contains(&0) {
        return Err(across_batch());
    }
    axes::reduce(c, x, &axes, reduction, call.or("keepdims", false)?)
}

fn place(call: &Call, c: &mut Composer, extreme: Reduction) -> Composed {
    call.ignore(["output_type"]);
    let x = call.input()?;
    let axis = axes::axis(call.or("axis", 0)?, c.shape(x).len())?;
    if axis == 0 {
        return Err(across_batch());
    }
    let y = axes::place_of(c, x, axis, extreme)?;
    if call.or("keepdims", false)? { Ok(y) } else { c.squeeze(y, &[axis]) }
}

fn across_batch() -> Diagnostic {
    Diagnostic::new("it mixes the samples of a batch", "name its axes, and leave out axis 0")
}

fn reshape(call: &Call, c: &mut Composer) -> Composed {
    let (x, shape): (_, Vec<i64>) = (call.input()?, call.get(call.either(&["newshape", "shape"]))?);
    c.reshape(x, &axes::inferred(&shape, c.shape(x).iter().product())?)
}

fn expand(call: &Call, c: &mut Composer) -> Composed {
    let x = call.input()?;
    c.reshape(x, &axes::expanded(c.shape(x), call.get("axis")?)?)
}

fn squeeze(call: &Call, c: &mut Composer) -> Composed {
    let (x, list) = (call.input()?, call.list("axis", 1)?);
    let shape = c.shape(x);
    // In Keras, the batch is not of one sample.
    let ones = || (1..shape.len()).filter(|&axis| shape[axis] == 1).collect();
    let axes = list.map_or_else(|| Ok(ones()), |list| axes::axes(&list, shape.len()))?;
    c.squeeze(x, &axes)
}

fn transpose(call: &Call, c: &mut Composer) -> Composed {
    let (x, order): (_, Vec<i64>) = (call.input()?, call.get(call.either(&["axes", "perm"]))?);
    c.transpose(x, &axes::axes(&order, c.shape(x).len())?)
}

fn pad(call: &Call, c: &mut Composer) -> Composed {
    let pads: Vec<[i32; 2]> = call.get(call.either(&["pad_width", "paddings"]))?;
    let value = match call.argument(1, &["constant_values"]) {
        None | Some(Argument::Plain(Value::Null)) => 0.0,
        Some(Argument::Plain(value)) if value.is_number() => value.as_f64().unwrap_or_default(),
        Some(_) => return Err(call.unsupported("constant_values")),
    };
    let fill = match &*call.or("mode", "constant")?.to_lowercase() {
        "constant" => Fill::Constant(value),
        "reflect" => Fill::Reflect,
        "symmetric" => Fill::Symmetric,
        _ => return Err(call.unsupported("mode")),
    };
    c.pad(call.input()?, &pads.iter().map(|pads| pads.map(i64::from)).collect_vec(), fill)
}

fn split(call: &Call, c: &mut Composer) -> Imported {
    let (x, key) = (call.input()?, call.either(&["indices_or_sections", "num_or_size_splits"]));
    let axis = axes::axis(call.or("axis", 0)?, c.shape(x).len())?;
    if !call.setting(key).is_array() {
        return axes::split_evenly(c, x, axis, call.get(key)?);
    }
    let mut sizes = call.get::<Vec<i32>>(key)?.into_iter().map(i64::from).collect_vec();
    if call.context.is_keras_3 {
        // It lists the places of the cuts.
        let cuts = [0].into_iter().chain(sizes).chain([c.shape(x)[axis] as i64]);
        sizes = cuts.tuple_windows().map(|(start, stop)| (stop - start).max(0)).collect();
    }
    axes::split(c, x, axis, &sizes)?
        .into_iter()
        .collect::<Option<_>>()
        .ok_or_else(|| call.unsupported(key))
}

fn subscript(call: &Call, c: &mut Composer) -> Composed {
    let computed =
        || Diagnostic::new("its subscript is computed, or a list", "use constant slices");
    let key = match call.argument(1, &["key", "slice_spec"]) {
        Some(Argument::Plain(key)) => key,
        None => call.setting("key"),
        Some(_) => return Err(computed()),
    };
    let indices = json::entries(key).iter().map(|part| index(part).ok_or_else(computed));
    axes::subscript(c, call.input()?, &indices.collect::<Result<Vec<_>, _>>()?)
}

fn index(part: &Value) -> Option<Index> {
    let number = |value: &Value| value.as_i64().map(|number| number.clamp(-1 << 40, 1 << 40));
    let slice = part.get("config").unwrap_or(part);
    match part {
        Value::Null => Some(Index::NewAxis),
        Value::Number(_) => number(part).map(Index::Entry),
        _ if part["class_name"] == "__ellipsis__" => Some(Index::Ellipsis),
        _ => {
            let bound = |key| match slice.get(key)? {
                Value::Null => Some(None),
                value => number(value).map(Some),
            };
            let (start, stop, step) = (bound("start")?, bound("stop")?, bound("step")?);
            Some(Index::Slice { start, stop, step: step.unwrap_or(1) })
        }
    }
}

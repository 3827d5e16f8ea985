//! The layers, by their classes.

mod activations;
mod images;
mod linear;
mod normalisation;
mod operations;
mod recurrent;
mod shapes;

pub use activations::activations;
pub use operations::operations;

use super::EXPORT;
use super::call::{Call, Context, Imported, in_training};
use super::layer::Layer;
use crate::Diagnostic;
use crate::source::compose::{Composed, Composer, Join, Reduction};
use crate::tensorflow;

/// Of a layer with one result.
type Single = fn(&Call, &mut Composer) -> Composed;

#[derive(Clone, Copy)]
enum Import {
    One(Single),
    Several(fn(&Call, &mut Composer) -> Imported),
}

use Import::{One, Several};

const LAYERS: &[(&str, Import)] = &[
    ("Activation", One(|call, c| activations::finish(call, c, call.input()?))),
    ("Add", One(|call, c| shapes::merge(call, c, Join::Add))),
    ("Average", One(shapes::average)),
    ("AveragePooling1D", One(images::average_pool)),
    ("AveragePooling2D", One(images::average_pool)),
    ("BatchNormalization", One(normalisation::batch)),
    ("Bidirectional", Several(recurrent::bidirectional)),
    ("CenterCrop", One(images::centre)),
    ("Concatenate", One(shapes::concatenate)),
    ("Conv1D", One(linear::conv)),
    ("Conv1DTranspose", One(linear::transposed)),
    ("Conv2D", One(linear::conv)),
    ("Conv2DTranspose", One(linear::transposed)),
    ("Cropping1D", One(|call, c| images::pad(call, c, "cropping", -1))),
    ("Cropping2D", One(|call, c| images::pad(call, c, "cropping", -1))),
    ("Dense", One(linear::dense)),
    ("DepthwiseConv1D", One(linear::depthwise)),
    ("DepthwiseConv2D", One(linear::depthwise)),
    ("Dot", One(shapes::dot)),
    ("ELU", One(activations::elu)),
    ("Flatten", One(shapes::flatten)),
    ("GRU", Several(recurrent::layer)),
    ("GlobalAveragePooling1D", One(|call, c| images::global(call, c, Reduction::Mean))),
    ("GlobalAveragePooling2D", One(|call, c| images::global(call, c, Reduction::Mean))),
    ("GlobalMaxPooling1D", One(|call, c| images::global(call, c, Reduction::Max))),
    ("GlobalMaxPooling2D", One(|call, c| images::global(call, c, Reduction::Max))),
    ("GroupNormalization", One(normalisation::group)),
    ("LSTM", Several(recurrent::layer)),
    ("LayerNormalization", One(normalisation::layer)),
    ("LeakyReLU", One(activations::leaky_relu)),
    ("MaxPooling1D", One(images::max_pool)),
    ("MaxPooling2D", One(images::max_pool)),
    ("Maximum", One(|call, c| shapes::merge(call, c, Join::Max))),
    ("Minimum", One(|call, c| shapes::merge(call, c, Join::Min))),
    ("Multiply", One(|call, c| shapes::merge(call, c, Join::Mul))),
    ("Normalization", One(normalisation::fixed)),
    ("PReLU", One(activations::prelu)),
    ("Permute", One(shapes::permute)),
    ("RMSNormalization", One(normalisation::root_mean_square)),
    ("RNN", Several(recurrent::layer)),
    ("ReLU", One(activations::relu)),
    ("RepeatVector", One(shapes::repeat)),
    ("Rescaling", One(normalisation::rescale)),
    ("Reshape", One(shapes::reshape)),
    ("Resizing", One(images::resize)),
    ("SeparableConv1D", One(linear::separable)),
    ("SeparableConv2D", One(linear::separable)),
    ("SimpleRNN", Several(recurrent::layer)),
    ("Softmax", One(activations::softmax)),
    ("Subtract", One(|call, c| shapes::merge(call, c, Join::Sub))),
    // The walk imports any that has one input and is not in training.
    ("TimeDistributed", One(|call, _| call.input().and(Err(in_training())))),
    ("UnitNormalization", One(normalisation::unit)),
    ("UpSampling1D", One(images::upsample)),
    ("UpSampling2D", One(images::upsample)),
    ("ZeroPadding1D", One(|call, c| images::pad(call, c, "padding", 1))),
    ("ZeroPadding2D", One(|call, c| images::pad(call, c, "padding", 1))),
];

/// Outside training, these pass their input on.
#[rustfmt::skip]
const IDLE: &[&str] = &[
    "ActivityRegularization", "AlphaDropout", "Dropout", "GaussianDropout", "GaussianNoise",
    "Identity", "RandomBrightness", "RandomContrast", "RandomFlip", "RandomRotation",
    "RandomTranslation", "RandomZoom", "SpatialDropout1D", "SpatialDropout2D",
];

/// The class of every layer that is imported.
pub fn layers() -> impl Iterator<Item = &'static str> {
    LAYERS.iter().map(|&(class, _)| class).chain(IDLE.iter().copied())
}

pub fn find(
    layer: &Layer,
    context: &Context,
) -> Result<impl Fn(&Call, &mut Composer) -> Imported + use<>, Diagnostic> {
    let import = if context.settings.custom.iter().any(|custom| custom.operator == layer.class) {
        One(custom)
    } else if layer.is_builtin && IDLE.contains(&layer.class) {
        One(idle)
    } else if let Some(function) = operations::function(layer) {
        operations::find(function)?
    } else {
        let found = LAYERS.iter().find(|(class, _)| layer.is_builtin && *class == layer.class);
        found.ok_or_else(|| unknown(layer))?.1
    };
    Ok(move |call: &Call, c: &mut Composer| match import {
        One(import) => import(call, c).map(|y| vec![y]),
        Several(import) => import(call, c),
    })
}

fn unknown(layer: &Layer) -> Diagnostic {
    let class = layer.class;
    if layer.is_model() {
        in_training()
    } else if class == "Lambda" {
        Diagnostic::new("a Lambda layer holds Python code, which hdlgen cannot run", EXPORT)
    } else if layer.is_builtin && layer.entry.get("module").is_some() {
        Diagnostic::new(
            format!("the layer {class} is not supported"),
            "replace it by layers that docs/models.md lists, or end the model before it with \
             --outputs",
        )
    } else {
        let cause = format!(
            "{class:?} is not a layer that docs/models.md lists, and no file holds \
                             a custom layer's code"
        );
        Diagnostic::new(cause, EXPORT)
    }
}

fn idle(call: &Call, _: &mut Composer) -> Composed {
    call.ignore(call.layer.config.keys().map(String::as_str));
    if call.context.is_keras_3 && call.layer.class.starts_with("Random") {
        // Their default is stored with the call, and `predict` overrides it.
        call.ignore(["training"]);
    }
    call.input()
}

/// The user's function stands for the whole layer, with its settings and weights.
fn custom(call: &Call, c: &mut Composer) -> Composed {
    let mut all = call.context.settings.custom.iter();
    let custom = all.find(|custom| custom.operator == call.layer.class).expect("a custom layer");
    let x = idle(call, c)?;
    tensorflow::images::custom(c, x, custom)
}

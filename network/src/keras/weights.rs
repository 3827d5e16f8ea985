//! Finds each layer's weights, as Keras does: by their place, since names need not be unique.

use std::collections::{HashMap, HashSet};

use half::f16;
use hdf5_reader::group::Group;
use hdf5_reader::{Dataset, Datatype};
use itertools::Itertools;
use ndarray::ArrayD;

use super::damaged;
use super::file::Saved;
use super::layer::Layer;
use crate::Diagnostic;
use crate::tensorflow::{Budget, finite};

/// No file of Keras's has a longer one.
const PATH_BYTES: usize = 1024;

/// The groups and the arrays of an HDF5 file, by paths that start with a slash.
#[derive(Default)]
struct Index {
    groups: HashMap<String, Group>,
    arrays: HashMap<String, Dataset>,
}

impl Index {
    fn of(root: &Group) -> Result<Self, Diagnostic> {
        let (mut index, mut seen) = (Self::default(), HashSet::new());
        let mut pending = vec![(String::new(), root.clone())];
        while let Some((path, group)) = pending.pop() {
            if path.len() > PATH_BYTES || !seen.insert(group.address()) {
                return Err(damaged("its groups are not a tree"));
            }
            let (groups, arrays) = group.members().map_err(damaged)?;
            // Some versions join names with a backslash on Windows.
            let inside = |name: &str| format!("{path}/{}", name.replace('\\', "/"));
            pending.extend(groups.into_iter().map(|group| (inside(group.name()), group)));
            index.arrays.extend(arrays.into_iter().map(|array| (inside(array.name()), array)));
            index.groups.insert(path, group);
        }
        Ok(index)
    }

    /// The weights that an `.h5` file lists for one of the model's own layers.
    fn listed(&self, layer: &str) -> Option<Vec<Dataset>> {
        let path = format!("/model_weights/{layer}");
        let attributes = self.groups.get(&path)?.attributes().ok()?;
        // A long list is stored in numbered parts.
        let parts = attributes.iter().filter(|x| x.name.starts_with("weight_names"));
        let parts = parts.sorted_by_key(|x| (x.name.len(), &x.name));
        let names = parts.flat_map(|part| part.read_strings().unwrap_or_default());
        names.map(|name| self.arrays.get(&format!("{path}/{name}")).cloned()).collect()
    }
}

/// A layer whose weights cannot be found gets none. It is refused only if an output needs it.
pub fn bind(model: &mut Layer, saved: &Saved) -> Result<(), Diagnostic> {
    let index = Index::of(&saved.weights)?;
    if saved.is_archive {
        from_tree(model, "", (&index, saved.is_keras_3), &mut HashMap::new());
        return Ok(());
    }
    for layer in &mut model.inner {
        if let Some(list) = index.listed(layer.name) {
            from_list(layer, list, saved.is_keras_3);
        }
    }
    Ok(())
}

/// The list has all weights that training changes, and then the others.
fn from_list(layer: &mut Layer, list: Vec<Dataset>, is_keras_3: bool) {
    let mut slots = Vec::new();
    let is_frozen = is_keras_3 && !layer.has("trainable");
    collect_slots(layer, is_frozen, &mut slots);
    let trained_first = slots.iter().enumerate().sorted_by_key(|(_, is_fixed)| **is_fixed);
    if slots.len() == list.len() {
        let list = trained_first.map(|(place, _)| place).zip(list).sorted_by_key(|pair| pair.0);
        fill_slots(layer, &mut list.map(|(_, dataset)| dataset));
    }
}

/// Whether training leaves each weight alone.
fn collect_slots(layer: &Layer, is_frozen: bool, slots: &mut Vec<bool>) {
    let is_frozen = is_frozen || !layer.is_model() && !layer.has("trainable");
    let is_statistic = |name| matches!(name, "mean" | "variance" | "count");
    slots.extend(layer.variables().into_iter().map(|name| is_frozen || is_statistic(name)));
    layer.inner.iter().for_each(|inner| collect_slots(inner, is_frozen, slots));
}

fn fill_slots(layer: &mut Layer, list: &mut dyn Iterator<Item = Dataset>) {
    layer.stored = list.take(layer.variables().len()).collect();
    layer.inner.iter_mut().for_each(|inner| fill_slots(inner, list));
}

/// A `.keras` file has a group for each Python attribute that holds a layer. A layer that models
/// share is stored where it is first met, which `seen` remembers.
fn from_tree(
    layer: &mut Layer,
    path: &str,
    (index, is_keras_3): (&Index, bool),
    seen: &mut HashMap<u64, String>,
) {
    let own = if matches!(layer.class, "LSTM" | "GRU" | "SimpleRNN") { "/cell" } else { "" };
    let stored = (0..).map_while(|number| index.arrays.get(&format!("{path}{own}/vars/{number}")));
    layer.stored = stored.take(layer.variables().len() + 1).cloned().collect();
    let mut counts = HashMap::<&str, usize>::new();
    for inner in layer.inner.iter_mut().filter(|inner| !inner.is_operation()) {
        let count = counts.entry(inner.class).or_default();
        let number = if *count == 0 { String::new() } else { format!("_{count}") };
        let own = match inner.attribute {
            Some(attribute) => format!("{path}/{attribute}"),
            None => format!("{path}/layers/{}{number}", snake_case(inner.class)),
        };
        let id = inner.entry["shared_object_id"].as_u64().filter(|_| inner.attribute.is_none());
        let first = id.map_or(&own, |id| seen.entry(id).or_insert_with(|| own.clone())).clone();
        *count += usize::from(is_keras_3 || first == own);
        from_tree(inner, &first, (index, is_keras_3), seen);
    }
}

/// As Keras has it: `PReLU` is `p_re_lu`, and `Conv2DTranspose` is `conv2d_transpose`.
fn snake_case(class: &str) -> String {
    let is_lower = |at: usize| class.as_bytes().get(at).is_some_and(u8::is_ascii_lowercase);
    let letters = class.char_indices().flat_map(|(at, letter)| {
        let starts_word = at > 0 && letter.is_uppercase() && (is_lower(at - 1) || is_lower(at + 1));
        starts_word.then_some('_').into_iter().chain([letter.to_ascii_lowercase()])
    });
    letters.collect()
}

/// Its values, if it has this shape.
pub fn read(
    dataset: &Dataset,
    shape: &[usize],
    budget: &Budget,
) -> Result<ArrayD<f64>, Diagnostic> {
    budget.spend(shape)?;
    let bytes = dataset.read_native_bytes().map_err(damaged)?;
    let values: Vec<f64> = match dataset.dtype() {
        Datatype::FloatingPoint { size: 2, .. } => each(&bytes, |x| f16::from_ne_bytes(x).to_f64()),
        Datatype::FloatingPoint { size: 4, .. } => each(&bytes, |x| f32::from_ne_bytes(x).into()),
        Datatype::FloatingPoint { size: 8, .. } => each(&bytes, f64::from_ne_bytes),
        _ => {
            return Err(Diagnostic::new(
                "its weights are not float16, float32 or float64",
                "save the model in float32, and let hdlgen quantise it with --calibrate",
            ));
        }
    };
    finite(&values)?;
    ArrayD::from_shape_vec(shape, values).map_err(damaged)
}

fn each<const SIZE: usize>(bytes: &[u8], value: impl Fn([u8; SIZE]) -> f64) -> Vec<f64> {
    bytes.as_chunks().0.iter().map(|&bytes| value(bytes)).collect()
}

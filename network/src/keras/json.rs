//! Keras's JSON, without the wrappers that tell Python's containers apart.

use ndarray::ArrayD;
use serde_json::Value;

use super::damaged;
use crate::Diagnostic;

pub fn parse(text: &[u8]) -> Result<Value, Diagnostic> {
    let mut value = serde_json::from_slice(text).map_err(damaged)?;
    unwrap(&mut value);
    Ok(value)
}

/// Makes plain lists of tuples, shapes and constant tensors.
fn unwrap(value: &mut Value) {
    const WRAPPERS: [&str; 5] = ["__tuple__", "__numpy__", "__tensor__", "TensorShape", "ndarray"];
    if WRAPPERS.iter().any(|wrapper| value["class_name"] == *wrapper) {
        let places = ["/items", "/config/value", "/config"];
        if let Some(inner) =
            places.iter().find_map(|place| value.pointer_mut(place).map(Value::take))
        {
            *value = inner;
        }
    }
    // Before Keras 2.2, a sequential model's settings were the list of its layers.
    if value["class_name"] == "Sequential" && value["config"].is_array() {
        value["config"] = serde_json::json!({"layers": value["config"].take()});
    }
    match value {
        Value::Array(list) => list.iter_mut().for_each(unwrap),
        Value::Object(map) => map.values_mut().for_each(unwrap),
        _ => {}
    }
}

/// The entries of a list, or else the value itself.
pub fn entries(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// A number, or nested lists of numbers.
pub fn array(value: &Value) -> Option<ArrayD<f64>> {
    let (mut shape, mut level) = (Vec::new(), vec![value]);
    while let Some(Value::Array(first)) = level.first() {
        let lists = level.iter().map(|list| list.as_array().filter(|x| x.len() == first.len()));
        shape.push(first.len());
        level = lists.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect();
    }
    let numbers = level.into_iter().map(Value::as_f64).collect::<Option<_>>()?;
    ArrayD::from_shape_vec(shape, numbers).ok()
}

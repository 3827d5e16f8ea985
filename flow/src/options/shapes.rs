//! The shapes of inputs whose axes the model leaves open.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, de};

/// By the input's name. A model's only input may go by "".
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InputShapes(pub BTreeMap<String, Vec<usize>>);

impl InputShapes {
    /// All of these as one, unless two name the same input.
    pub fn join(parts: impl IntoIterator<Item = Self>) -> Result<Self, String> {
        let mut shapes = BTreeMap::new();
        for (name, shape) in parts.into_iter().flat_map(|part| part.0) {
            if shapes.insert(name, shape).is_some() {
                return Err("an input is given two shapes".into());
            }
        }
        Ok(Self(shapes))
    }
}

/// Reads `1,3,32,32`, `3x32x32` or `image=3x32x32`.
impl FromStr for InputShapes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, sizes) = text.rsplit_once('=').unwrap_or(("", text));
        let sizes = sizes.trim_matches(['[', ']', '(', ')', ' ']).split([',', 'x', 'X']);
        let shape = sizes.map(|size| size.trim().parse().ok().filter(|&size| size > 0));
        let shape = shape.collect::<Option<_>>().ok_or(format!(
            "expected sizes above zero as in 1,3,32,32 or 3x32x32 or NAME=3x32x32, found {text:?}"
        ))?;
        Ok(Self([(name.trim().into(), shape)].into()))
    }
}

impl<'de> Deserialize<'de> for InputShapes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a shape such as [3, 32, 32], or a table of shapes")]
        enum Written {
            Text(String),
            Sizes(Vec<usize>),
            Named(BTreeMap<String, Written>),
        }
        fn read(name: &str, written: Written) -> Result<InputShapes, String> {
            match written {
                Written::Text(text) if name.is_empty() => text.parse(),
                Written::Text(text) => format!("{name}={text}").parse(),
                Written::Sizes(sizes) => read(name, Written::Text(itertools::join(sizes, ","))),
                Written::Named(_) if !name.is_empty() => Err("quote a name that has a dot".into()),
                Written::Named(table) => {
                    let shapes = table.into_iter().map(|(name, shape)| read(&name, shape));
                    InputShapes::join(shapes.collect::<Result<Vec<_>, _>>()?)
                }
            }
        }
        read("", Written::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

//! From the names on a timing path back to the model.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// Where the longest path spends most of its time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Culprit {
    /// As `report.json` names it. None if the path lies in the shell or the wrapper.
    pub layer: Option<String>,
    /// The instance within the layer, such as `array`.
    pub part: Option<String>,
}

/// `path` holds hierarchical names of cells or nets, each with its delay.
pub fn blame(path: &[(String, f64)], layers: &[String]) -> Culprit {
    let place = |name: &str| {
        let levels = name.split(['.', '/']).collect_vec();
        levels.iter().enumerate().find_map(|(depth, level)| {
            // A layer's instance, and each of its streams, starts with `l<number>_<layer>`.
            let (number, rest) = level.strip_prefix('l')?.split_once('_')?;
            let number = number.parse::<usize>().ok()?;
            layers.get(number).filter(|layer| rest.starts_with(*layer))?;
            Some((number, (depth + 2 < levels.len()).then(|| levels[depth + 1].to_owned())))
        })
    };
    let places = path.iter().filter_map(|(name, delay)| Some((place(name)?, *delay))).collect_vec();
    let layer = longest(places.iter().map(|((layer, _), delay)| (*layer, *delay)));
    let within = places.iter().filter(|((number, _), _)| Some(*number) == layer);
    let part = longest(within.filter_map(|((_, part), delay)| Some((part.clone()?, *delay))));
    Culprit { layer: layer.map(|number| layers[number].clone()), part }
}

fn longest<K: Ord + Clone + std::hash::Hash>(delays: impl Iterator<Item = (K, f64)>) -> Option<K> {
    let totals = delays.into_grouping_map().sum().into_iter();
    totals.max_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0))).map(|(key, _)| key)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blamed(path: &[(&str, f64)]) -> (Option<String>, Option<String>) {
        let path = path.iter().map(|&(name, delay)| (name.to_owned(), delay)).collect_vec();
        let Culprit { layer, part } = blame(&path, &["x", "conv", "conv_1"].map(String::from));
        (layer, part)
    }

    #[test]
    fn the_layer_with_most_of_the_delay_is_named() {
        let path = [
            ("serial.core.l1_conv.fifo.head[2]", 3.0),
            ("serial.core.l2_conv_1_tready_LUT4_O", 1.0),
            ("top_i/core/l2_conv_1/window/bank/address_reg", 2.5),
            ("$nextpnr_ICESTORM_LC_20", 9.0),
        ];
        assert_eq!(blamed(&path), (Some("conv_1".into()), Some("window".into())));
        assert_eq!(blamed(&[("serial.link.l7_x.count", 1.0)]), (None, None));
    }
}

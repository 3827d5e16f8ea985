//! From a model's file to its graphs.

use network::Network;
use network::integer::Graph;

use crate::{Observer, Options, Result};

pub fn import(options: &Options, observer: Observer) -> Result<Network> {
    observer("reading the model".into());
    network::import(options.model_path()?, &network::ImportSettings::default())
}

pub fn lower(options: &Options, observer: Observer) -> Result<Graph> {
    let network = import(options, observer)?;
    observer("lowering to integers".into());
    lowering::lower(&network)
}

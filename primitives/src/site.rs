//! Where in a design a primitive stands.

use hdl::Builder;

/// Gives a primitive's modules their names, and their headers the trail back to the model.
#[derive(Clone, Debug)]
pub struct Site {
    design: String,
    /// The name of the primitive's outermost module.
    name: String,
    /// What the model calls the layer.
    layer: Option<String>,
}

impl Site {
    /// The top module.
    pub fn top(design: &str) -> Self {
        Self { design: design.to_owned(), name: design.to_owned(), layer: None }
    }

    #[must_use]
    pub fn layer(&self, label: &str, source: &str) -> Self {
        Self { layer: Some(source.to_owned()), ..self.child(label) }
    }

    #[must_use]
    pub fn child(&self, part: &str) -> Self {
        Self { name: format!("{}_{part}", self.name), ..self.clone() }
    }

    /// A cell with Verilog parameters that serves the whole design, and so is reviewed once.
    #[must_use]
    pub fn shared(&self, cell: &str) -> Self {
        Self::top(&self.design).child(cell)
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// Starts a module whose header is `purpose`, then a table of `facts`.
    pub fn module(&self, purpose: &str, facts: &[(&str, String)]) -> Builder {
        let layer = self.layer.as_ref().map(|layer| ("Layer", format!("{layer:?}")));
        let rows = layer.iter().chain(facts);
        let table: String =
            rows.map(|(label, fact)| format!("\n{:<11}{fact}", format!("{label}:"))).collect();
        let gap = if table.is_empty() { "" } else { "\n" };
        Builder::new(&self.name, format!("{purpose}{gap}{table}"))
    }
}

//! Where in a design a primitive stands.

use hdl::Builder;

/// Gives a primitive's modules their names, and their headers the trail back to the model.
#[derive(Clone, Debug)]
pub struct Site {
    /// The name of the primitive's outermost module.
    pub name: String,
    /// The last lines of every header.
    pub origin: String,
}

impl Site {
    #[must_use]
    pub fn child(&self, part: &str) -> Self {
        Self { name: format!("{}_{part}", self.name), origin: self.origin.clone() }
    }

    /// Starts a module whose header is `purpose`, then a table of `facts`.
    pub fn module(&self, purpose: &str, facts: &[(&str, String)]) -> Builder {
        let rows = facts.iter().map(|(label, fact)| format!("{:<10}{fact}\n", format!("{label}:")));
        let table: String = rows.collect();
        Builder::new(&self.name, format!("{purpose}\n\n{table}{}", self.origin))
    }
}

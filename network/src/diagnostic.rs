//! Errors that users read: where, why, and what to do.

use std::fmt;

use serde::Serialize;

/// One reason why a job cannot be done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Diagnostic {
    /// The model's own name for the node at fault, if there is one.
    pub node: Option<String>,
    pub cause: String,
    pub help: String,
}

impl Diagnostic {
    pub fn new(cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self { node: None, cause: cause.into(), help: help.into() }
    }

    /// A broken invariant of the compiler, which no input should be able to cause.
    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(format!("internal error: {cause}"), "this is a bug in hdlgen; please report it")
    }

    #[must_use]
    pub fn at(self, node: impl Into<String>) -> Self {
        Self { node: Some(node.into()), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(node) = &self.node {
            write!(f, "node {node:?}: ")?;
        }
        write!(f, "{}\n  help: {}", self.cause, self.help)
    }
}

impl std::error::Error for Diagnostic {}

/// Every reason at once, so that a user need not fix a model one node at a time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", itertools::join(&self.0, "\n"))
    }
}

impl std::error::Error for Diagnostics {}

//! Text that is not synthesised comes from templates.

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value};
use network::Diagnostic;

use crate::Result;

pub fn render(template: &str, variables: Value) -> Result<String> {
    let mut syntax = SyntaxConfig::builder();
    let syntax = syntax.trim_blocks(true).keep_trailing_newline(true).build();
    let mut templates = Environment::new();
    templates.set_syntax(syntax.map_err(Diagnostic::internal)?);
    templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    Ok(templates.render_str(template, variables).map_err(Diagnostic::internal)?)
}

//! Tells which of many functions have the same steps.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};

use super::Step;

#[derive(PartialEq)]
struct Key<'a>(&'a [Step]);

impl Eq for Key<'_> {}

impl Hash for Key<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for step in self.0 {
            // Adding zero makes -0 equal to 0.
            step.operands().iter().for_each(|x| (x + 0.0).to_bits().hash(state));
            match step {
                Step::Fixed(factor) => factor.multiplier.hash(state),
                Step::Table(table) => (table.first, table.values.last()).hash(state),
                Step::Both(both) => [Key(&both.left), Key(&both.right)].hash(state),
                _ => {}
            }
        }
    }
}

/// The distinct functions in the order in which they come, and which of those each function is.
pub fn classes<'a>(
    functions: impl IntoIterator<Item = &'a Vec<Step>>,
) -> (Vec<&'a [Step]>, Vec<u32>) {
    let (mut distinct, mut numbers) = (Vec::new(), HashMap::new());
    let number = |steps: &'a Vec<Step>| {
        *numbers.entry(Key(steps)).or_insert_with(|| {
            distinct.push(&steps[..]);
            distinct.len() as u32 - 1
        })
    };
    let classes = functions.into_iter().map(number).collect();
    (distinct, classes)
}

//! What a loop's body does with each value that it carries.

use super::schema::{Graph, Operator};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// No step changes it.
    Fixed,
    Counter,
    State,
    /// Of the state that is carried at this place. With the tensor that says where a step puts it,
    /// unless the list keeps only the last.
    List {
        state: usize,
        position: Option<usize>,
    },
}

pub fn operand(operator: &Operator, input: usize) -> Option<usize> {
    operator.inputs.get(input).copied().flatten()
}

pub fn role(body: &Graph, at: usize) -> Role {
    if body.inputs[at] == body.outputs[at] {
        Role::Fixed
    } else if let Some(list) = list(body, at) {
        list
    } else if body.tensors[body.inputs[at]].is_float() {
        Role::State
    } else {
        Role::Counter
    }
}

fn list(body: &Graph, at: usize) -> Option<Role> {
    let made_by = |tensor: usize, kinds: &[&str]| {
        body.operators.iter().find(|x| x.outputs == [tensor] && kinds.contains(&x.kind))
    };
    let viewed = |tensor| operand(made_by(tensor, &["RESHAPE", "EXPAND_DIMS"])?, 0);
    let update =
        |tensor, kind| made_by(tensor, &[kind]).filter(|x| operand(x, 0) == Some(body.inputs[at]));
    let next = body.outputs[at];
    let (item, position) = if let Some(set) = update(next, "FlexTensorListSetItem") {
        (operand(set, 2)?, operand(set, 1).filter(|&x| body.tensors[x].data.is_empty()))
    } else if let Some(set) = update(next, "DYNAMIC_UPDATE_SLICE") {
        (viewed(operand(set, 1)?)?, operand(set, 2))
    } else if let Some(joined) = made_by(next, &["CONCATENATION"]) {
        let (before, _) =
            (update(operand(joined, 0)?, "SLICE")?, update(operand(joined, 2)?, "SLICE")?);
        (viewed(operand(joined, 1)?)?, operand(before, 2))
    } else {
        (viewed(next)?, None)
    };
    let state = body.outputs.iter().position(|&output| output == item)?;
    Some(Role::List { state, position })
}

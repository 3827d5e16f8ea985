//! Comparisons, choices and casts. A truth value is 0 or 1.

use super::arithmetic::join;
use super::broadcast::{functions, pointwise, steps, zip};
use super::numeric;
use crate::integer::Range;
use crate::onnx::attributes::{Attributes, missing, unsupported};
use crate::onnx::call::Call;
use crate::onnx::constant::Constant;
use crate::onnx::proto::DataType;
use crate::onnx::value::{Imported, Value};
use crate::scalar::{self, Combine, Rounding, Step};
use crate::source::compose::{Join, MASKED};
use crate::source::{Op, Quantiser};
use crate::{Diagnostic, Format};

const NOT: [Step; 2] = [Step::Mul(-1.0), Step::Add(1.0)];

#[derive(Clone, Copy)]
pub enum Relation {
    Less,
    LessOrEqual,
    Equal,
    GreaterOrEqual,
    Greater,
}

impl Relation {
    /// Whether the operand has this relation to a constant.
    pub fn to(self, constant: f64) -> Vec<Step> {
        let negated = |opposite: Self| [opposite.to(constant), NOT.to_vec()].concat();
        match self {
            Self::GreaterOrEqual => vec![Step::Count(vec![constant])],
            Self::Greater => vec![Step::Count(vec![constant.next_up()])],
            Self::Less => negated(Self::GreaterOrEqual),
            Self::LessOrEqual => negated(Self::Greater),
            Self::Equal => {
                let [above, below] =
                    [Self::GreaterOrEqual, Self::LessOrEqual].map(|x| x.to(constant));
                vec![Step::both(Combine::Mul, above, below)]
            }
        }
    }

    fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Equal => Self::Equal,
            Self::GreaterOrEqual => Self::LessOrEqual,
            Self::Greater => Self::Less,
        }
    }
}

pub fn compare(node: Attributes, relation: Relation) -> Imported {
    let call = node.finish()?;
    let (a, b) = (call.value(0)?, call.value(1)?);
    relate(call, relation, &a, &b)
}

fn relate(call: &mut Call, relation: Relation, a: &Value, b: &Value) -> Imported {
    let holds = match (a, b) {
        (Value::Constant(a), Value::Constant(b)) => {
            numeric::binary(a, b, DataType::Bool, |a, b| scalar::evaluate(&relation.to(b), a))
        }
        (Value::Stream(..), Value::Constant(c)) => {
            pointwise(call, a, [c.view()], |[c]| relation.to(c))
        }
        (Value::Constant(_), Value::Stream(..)) => relate(call, relation.mirrored(), b, a),
        (Value::Stream(..), Value::Stream(..)) => {
            let difference = join(call, Join::Sub, a, b)?;
            steps(call, &difference, relation.to(0.0))
        }
    };
    Ok(holds?.typed(DataType::Bool))
}

pub fn not(node: Attributes) -> Imported {
    let call = node.finish()?;
    let x = call.value(0)?;
    steps(call, &x, NOT.to_vec())
}

/// `And` or `Or`.
pub fn connective(node: Attributes, operation: Join) -> Imported {
    let call = node.finish()?;
    let (a, b) = (call.value(0)?, call.value(1)?);
    join(call, operation, &a, &b)
}

pub fn xor(mut node: Attributes) -> Imported {
    let (equal, call) = node.delegate(|node| compare(node, Relation::Equal))?;
    steps(call, &equal, NOT.to_vec())
}

/// `Where`, as a sum of two products, which become one function if all stem from one tensor.
pub fn select(node: Attributes) -> Imported {
    let call = node.finish()?;
    if !(0..3).any(|index| call.is_computed(index)) {
        let (condition, a, b) = (call.constant(0)?, call.bound(1)?, call.bound(2)?);
        let choose = |[condition, a, b]: [f64; 3]| if condition == 0.0 { b } else { a };
        let chosen = zip([condition.view(), a.view(), b.view()], choose)?;
        return Ok(Value::Constant(Constant::new(chosen, a.data_type)));
    }
    let (condition, a, b) = (call.value(0)?, call.masking(1)?, call.masking(2)?);
    let masks =
        |x: &Value| matches!(x, Value::Constant(x) if x.values.iter().any(|&x| x <= MASKED));
    if condition.is_computed() && (masks(&a) || masks(&b)) {
        return Err(Diagnostic::new(
            "a computed condition chooses a huge negative constant, which no codes can hold beside \
             the other values",
            "mask with a constant near the values, such as -30 before a softmax",
        )
        .into());
    }
    let data_type = a.data_type();
    let condition = condition.typed(data_type);
    let first = call.part("then", |call| join(call, Join::Mul, &condition, &a))?;
    let second = call.part("else", |call| {
        let opposite = steps(call, &condition, NOT.to_vec())?;
        join(call, Join::Mul, &opposite, &b)
    })?;
    Ok(join(call, Join::Add, &first, &second)?.typed(data_type))
}

pub fn cast(mut node: Attributes) -> Imported {
    let to = DataType::from_code(node.int("to")?.ok_or_else(|| missing("target type"))?)?;
    convert(finish_cast(node)?, to)
}

pub fn cast_like(node: Attributes) -> Imported {
    let call = finish_cast(node)?;
    let to = call.unchecked(1)?.data_type();
    convert(call, to)
}

fn finish_cast<'c, 'm>(mut node: Attributes<'c, 'm>) -> Imported<&'c mut Call<'m>> {
    // They concern only 8-bit floats, which `from_code` refuses.
    node.irrelevant(&["saturate", "round_mode"]);
    Ok(node.finish()?)
}

fn convert(call: &mut Call, to: DataType) -> Imported {
    let x = call.unchecked(0)?;
    let from = x.data_type();
    let converted = match &x {
        _ if from == to => x,
        // The specification does not say how such a cast rounds or saturates.
        _ if from.is_float() && to.bits() < 8 => {
            return Err(unsupported("to", to, "QuantizeLinear for so narrow a type").into());
        }
        Value::Constant(x) => Value::Constant(Constant::new(x.stored(), to)),
        _ if to == DataType::Bfloat16 => return Err(unsupported("to", to, "float32").into()),
        _ if to.is_float() => x,
        _ if to == DataType::Bool => {
            steps(call, &x, [Relation::Equal.to(0.0), NOT.to_vec()].concat())?
        }
        _ if from.is_float() => truncated(call, &x, to)?,
        _ if to == DataType::Int64 || codes(to).covers(codes(from)) => x,
        _ => return Err(unsupported("to", to, &format!("a type that holds every {from:?}")).into()),
    };
    Ok(converted.typed(to))
}

/// A computed int64 tensor holds places or labels, for which 32 bits are enough.
fn codes(data_type: DataType) -> Range {
    match data_type {
        DataType::Uint64 => Range::of_width(32, false),
        _ => data_type.range().unwrap_or(Range::of_width(32, true)),
    }
}

/// Onto an integer type. ONNX leaves the result open for a value that the type does not hold.
pub fn truncated(call: &mut Call, x: &Value, to: DataType) -> Imported {
    let Range { min, max } = codes(to);
    let limited = [Step::AtLeast(min as f64), Step::AtMost(max as f64)];
    let encode = [&limited[..], &[Step::Round(Rounding::TowardZero)]].concat();
    let (encode, decode) = (functions([], |[]| encode.clone())?, functions([], |[]| vec![])?);
    let format = Some(Format::Integer(codes(to)));
    Ok(call.apply(Op::Quantise(Quantiser { encode, decode, format }), x)?.typed(to))
}

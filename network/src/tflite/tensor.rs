//! A tensor's type and, if it is a constant, its values.

use half::{bf16, f16};
use ndarray::ArrayD;

use super::grid::Grid;
use super::schema::Tensor;
use super::{damaged, names, not_exact};
use crate::Diagnostic;
use crate::integer::Range;
use crate::source::compose::along;
use crate::tensorflow::Budget;

impl Tensor<'_> {
    pub fn element_name(&self) -> &'static str {
        names::element(self.element)
    }

    pub fn is_float(&self) -> bool {
        matches!(self.element_name(), "float16" | "bfloat16" | "float32" | "float64")
    }

    /// What its elements can be, if they are whole. Wider ones count as 32 bits.
    pub fn codes(&self) -> Result<Option<Range>, Diagnostic> {
        Ok(Some(match self.element_name() {
            _ if self.is_float() => return Ok(None),
            "bool" => Range::of_width(1, false),
            "int8" => Range::of_width(8, true),
            "uint8" => Range::of_width(8, false),
            "int16" => Range::of_width(16, true),
            "int32" | "int64" => Range::of_width(32, true),
            other => return Err(not_exact(format!("the type {other}"))),
        }))
    }

    /// Its one scale and zero point, if it is quantised.
    pub fn grid(&self) -> Result<Option<Grid>, Diagnostic> {
        let Some(codes) = self.codes()?.filter(|_| !self.scales.is_empty()) else {
            return Ok(None);
        };
        match (&self.scales[..], &self.zero_points[..]) {
            _ if codes.width() != 8 => {
                Err(not_exact(format!("quantisation to {}", self.element_name())))
            }
            (&[scale], &[zero]) if scale.is_normal() && scale > 0.0 && codes.holds(zero) => {
                Ok(Some(Grid { scale, zero, codes }))
            }
            ([scale], [zero]) => Err(Diagnostic::new(
                format!("{:?} has the scale {scale} and the zero point {zero}", self.name),
                "convert the model again, with samples that are like its real inputs",
            )),
            _ => Err(not_exact("an activation with a scale for each channel")),
        }
    }

    /// What it holds, if it is a constant, less its zero points. A variable starts at zero.
    pub fn constant(&self, budget: &Budget) -> Result<Option<ArrayD<f64>>, Diagnostic> {
        if self.is_encoded {
            return Err(Diagnostic::new(
                format!("{:?} is sparse, quantised in blocks, or in another file", self.name),
                "convert the model without those optimisations",
            ));
        }
        if self.data.is_empty() && !self.is_variable && !self.shape.contains(&0) {
            return Ok(None);
        }
        let shape: Result<Vec<_>, _> = self.shape.iter().map(|&n| usize::try_from(n)).collect();
        let shape = shape.map_err(damaged)?;
        let count = budget.spend(&shape)?;
        let values = if self.data.is_empty() { vec![0.0; count] } else { self.decode(count)? };
        let mut values = ArrayD::from_shape_vec(shape, values).map_err(damaged)?;
        if self.zero_points.iter().any(|&zero| zero != 0) && !self.is_float() {
            values -= &self.laid_out(self.zero_points.iter().map(|&zero| zero as f64))?;
        }
        Ok(Some(values))
    }

    /// The real numbers for which a constant's values stand.
    pub fn dequantise(&self, values: ArrayD<f64>) -> Result<ArrayD<f64>, Diagnostic> {
        if self.scales.is_empty() || self.is_float() {
            return Ok(values);
        }
        let scales = self.laid_out(self.scales.iter().map(|&scale| scale.into()))?;
        if scales.broadcast(values.shape()).is_none() {
            return Err(damaged("a tensor's scales do not suit its shape"));
        }
        Ok((values * scales).mapv_into(|value| f64::from(value as f32)))
    }

    /// A number for the tensor, or for each of its channels, in a shape that broadcasts to it.
    fn laid_out(
        &self,
        list: impl ExactSizeIterator<Item = f64>,
    ) -> Result<ArrayD<f64>, Diagnostic> {
        // Some converters give a bias the axis of its weights.
        let axis = if self.shape.len() == 1 { 0 } else { self.scaled_axis as usize };
        if list.len() == 1 {
            Ok(ndarray::arr0(list.sum()).into_dyn())
        } else if self.shape.get(axis) == Some(&(list.len() as i32)) {
            Ok(along(list, axis, self.shape.len()))
        } else {
            Err(damaged("a tensor's scales do not suit its shape"))
        }
    }

    fn decode(&self, count: usize) -> Result<Vec<f64>, Diagnostic> {
        match self.element_name() {
            "float16" => self.each(count, |bytes| f16::from_le_bytes(bytes).to_f64()),
            "bfloat16" => self.each(count, |bytes| bf16::from_le_bytes(bytes).to_f64()),
            "float32" => self.each(count, |bytes| f32::from_le_bytes(bytes).into()),
            "float64" => self.each(count, f64::from_le_bytes),
            "bool" | "uint8" => self.each(count, |[byte]| byte.into()),
            "int8" => self.each(count, |bytes| i8::from_le_bytes(bytes).into()),
            "int16" => self.each(count, |bytes| i16::from_le_bytes(bytes).into()),
            "int32" => self.each(count, |bytes| i32::from_le_bytes(bytes).into()),
            "int64" => self.each(count, |bytes| i64::from_le_bytes(bytes) as f64),
            other => Err(not_exact(format!("the type {other}"))),
        }
    }

    fn each<const SIZE: usize>(
        &self,
        count: usize,
        value: impl Fn([u8; SIZE]) -> f64,
    ) -> Result<Vec<f64>, Diagnostic> {
        match self.data.as_chunks().0.get(..count) {
            Some(elements) => Ok(elements.iter().map(|&bytes| value(bytes)).collect()),
            None => Err(damaged(format!("{:?} has too few values", self.name))),
        }
    }
}

//! The operators' options: each table's place in the union, and its fields' slots and defaults.
//!
//! Fields that are left out concern only the types of biases, or int16 and hybrid kernels.

use planus::Vector;

use super::damaged;
use super::schema::{Operator, Table};
use crate::Diagnostic;

pub trait Options: Sized {
    fn of(operator: &Operator) -> Result<Self, Diagnostic>;
}

fn table<'f>(operator: &Operator<'f>, wanted: u8) -> Result<Option<Table<'f>>, Diagnostic> {
    match operator.options {
        None | Some((0, _)) => Ok(None),
        Some((member, table)) if member == wanted => Ok(Some(table)),
        Some(_) => Err(damaged("an operator has another's options")),
    }
}

macro_rules! options {
    ($($name:ident = $member:literal { $($slot:literal $field:ident: $kind:ty = $default:expr),* })*) => {$(
        pub struct $name {
            $(pub $field: $kind),*
        }

        impl Options for $name {
            fn of(operator: &Operator) -> Result<Self, Diagnostic> {
                let table = table(operator, $member)?;
                Ok(Self {
                    $($field: table.map_or(Ok(None), |table| table.get($slot))?.unwrap_or($default)),*
                })
            }
        }
    )*};
}

options! {
    Conv = 1 {
        0 padding: i8 = 0, 1 stride_w: i32 = 0, 2 stride_h: i32 = 0, 3 activation: i8 = 0,
        4 dilation_w: i32 = 1, 5 dilation_h: i32 = 1
    }
    // The kernels take the depth multiplier from the shapes.
    Depthwise = 2 {
        0 padding: i8 = 0, 1 stride_w: i32 = 0, 2 stride_h: i32 = 0, 4 activation: i8 = 0,
        5 dilation_w: i32 = 1, 6 dilation_h: i32 = 1
    }
    Pool = 5 {
        0 padding: i8 = 0, 1 stride_w: i32 = 0, 2 stride_h: i32 = 0, 3 width: i32 = 0,
        4 height: i32 = 0, 5 activation: i8 = 0
    }
    FullyConnected = 8 { 0 activation: i8 = 0, 1 weights_format: i8 = 0, 2 keep_axes: bool = false }
    Softmax = 9 { 0 beta: f32 = 0.0 }
    Concatenation = 10 { 0 axis: i32 = 0, 1 activation: i8 = 0 }
    Add = 11 { 0 activation: i8 = 0 }
    ResizeBilinear = 15 { 2 align_corners: bool = false, 3 half_pixel: bool = false }
    SpaceToDepth = 19 { 0 block: i32 = 0 }
    Mul = 21 { 0 activation: i8 = 0 }
    Gather = 23 { 0 axis: i32 = 0, 1 batch_axes: i32 = 0 }
    Reducer = 27 { 0 keep_axes: bool = false }
    Sub = 28 { 0 activation: i8 = 0 }
    Div = 29 { 0 activation: i8 = 0 }
    StridedSlice = 32 {
        0 open_starts: i32 = 0, 1 open_stops: i32 = 0, 2 ellipses: i32 = 0, 3 new_axes: i32 = 0,
        4 entries: i32 = 0, 5 stops_are_lengths: bool = false
    }
    Split = 35 { 0 parts: i32 = 0 }
    TransposeConv = 49 {
        0 padding: i8 = 0, 1 stride_w: i32 = 0, 2 stride_h: i32 = 0, 3 activation: i8 = 0
    }
    Pack = 59 { 1 axis: i32 = 0 }
    Unpack = 64 { 1 axis: i32 = 0 }
    SequenceLstm = 71 {
        0 activation: i8 = 0, 1 cell_clip: f32 = 0.0, 3 time_major: bool = false,
        5 diagonal: bool = false
    }
    ResizeNearest = 74 { 0 align_corners: bool = false, 1 half_pixel: bool = false }
    LeakyRelu = 75 { 0 alpha: f32 = 0.0 }
    MirrorPad = 77 { 0 is_symmetric: bool = false }
    While = 93 { 0 condition: i32 = 0, 1 body: i32 = 0 }
    DepthToSpace = 94 { 0 block: i32 = 0 }
    BatchMatMul = 101 { 0 transpose_left: bool = false, 1 transpose_right: bool = false }
    Gelu = 116 { 0 approximate: bool = false }
}

/// The one field of `ReshapeOptions` (17) or of `SqueezeOptions` (30).
pub struct List<const MEMBER: u8>(pub Vec<i64>);
pub type Reshape = List<17>;
pub type Squeeze = List<30>;

impl<const MEMBER: u8> Options for List<MEMBER> {
    fn of(operator: &Operator) -> Result<Self, Diagnostic> {
        let list =
            table(operator, MEMBER)?.map_or(Ok(None), |table| table.get::<Vector<i32>>(0))?;
        // One more than a tensor's axes is enough to be refused.
        let entries = list.into_iter().flatten().take(crate::limits::RANK + 1);
        Ok(Self(entries.map(i64::from).collect()))
    }
}

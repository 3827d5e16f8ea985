//! The fields of a TFLite file that are read, by their slots in the FlatBuffers schema.

use std::cell::Cell;

use planus::errors::ErrorKind;
use planus::{SliceWithStartOffset, TableRead, Vector, VectorRead};

use super::{damaged, names};
use crate::{Diagnostic, limits};

type Read<T> = Result<T, Diagnostic>;

pub struct Model<'f> {
    pub graphs: Vec<Graph<'f>>,
    pub signatures: Vec<Signature<'f>>,
}

pub struct Signature<'f> {
    pub key: &'f str,
    pub graph: usize,
    pub inputs: Vec<(&'f str, usize)>,
    pub outputs: Vec<(&'f str, usize)>,
}

/// Every index of a tensor in it is valid.
pub struct Graph<'f> {
    pub tensors: Vec<Tensor<'f>>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub operators: Vec<Operator<'f>>,
}

pub struct Tensor<'f> {
    pub name: &'f str,
    /// With -1 for an axis of no fixed size.
    pub shape: Vec<i32>,
    pub element: u8,
    /// Of a constant.
    pub data: &'f [u8],
    pub scales: Vec<f32>,
    pub zero_points: Vec<i64>,
    /// The axis along which those run, if there are several.
    pub scaled_axis: i32,
    pub is_variable: bool,
    /// Sparse, quantised in blocks, or stored in another file.
    pub is_encoded: bool,
}

pub struct Operator<'f> {
    /// Such as `CONV_2D`, or a custom operator's own.
    pub kind: &'f str,
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<usize>,
    /// The member of the union, and its table.
    pub options: Option<(u8, Table<'f>)>,
}

#[derive(Clone, Copy)]
pub struct Table<'f>(planus::table_reader::Table<'f>);

impl<'f> Table<'f> {
    pub fn get<T: TableRead<'f>>(self, slot: usize) -> Read<Option<T>> {
        self.0.access(slot, "", "").map_err(|error| damaged(error.error_kind))
    }

    fn or_default<T: TableRead<'f> + Default>(self, slot: usize) -> Read<T> {
        Ok(self.get(slot)?.unwrap_or_default())
    }
}

impl<'f> TableRead<'f> for Table<'f> {
    fn from_buffer(buffer: SliceWithStartOffset<'f>, offset: usize) -> Result<Self, ErrorKind> {
        planus::table_reader::Table::from_buffer(buffer, offset).map(Self)
    }
}

/// A vector of tables, from its length on. Planus's own needs an unsafe trait.
struct Tables<'f>(SliceWithStartOffset<'f>);

impl<'f> TableRead<'f> for Tables<'f> {
    fn from_buffer(buffer: SliceWithStartOffset<'f>, offset: usize) -> Result<Self, ErrorKind> {
        let distance = <u32 as TableRead>::from_buffer(buffer, offset)?;
        buffer.advance(offset.saturating_add(distance as usize)).map(Self)
    }
}

impl<'f> Model<'f> {
    pub fn read(file: &'f [u8]) -> Read<Self> {
        let reader = Reader { file, allowance: Cell::new(4 * file.len()) };
        let start = SliceWithStartOffset { buffer: file, offset_from_start: 0 };
        let root = Table::from_buffer(start, 0).map_err(damaged)?;
        let version: u32 = root.or_default(0)?;
        if version != 3 {
            return Err(damaged(format!("its schema has the version {version}, not 3")));
        }
        let kinds = reader.tables(root, 1, |code| reader.kind(code))?;
        let buffers = reader.tables(root, 4, |buffer| reader.buffer(buffer))?;
        Ok(Self {
            graphs: reader.tables(root, 2, |graph| reader.graph(graph, &kinds, &buffers))?,
            signatures: reader.tables(root, 7, |signature| reader.signature(signature))?,
        })
    }
}

struct Reader<'f> {
    file: &'f [u8],
    /// Bytes that may still be read. Offsets can lead to one place any number of times.
    allowance: Cell<usize>,
}

impl<'f> Reader<'f> {
    fn spend(&self, bytes: usize) -> Read<()> {
        let left = self.allowance.get().checked_sub(bytes);
        self.allowance.set(left.ok_or_else(|| damaged("it lists more than it holds"))?);
        Ok(())
    }

    fn tables<T>(
        &self,
        table: Table<'f>,
        slot: usize,
        read: impl Fn(Table<'f>) -> Read<T>,
    ) -> Read<Vec<T>> {
        let Some(Tables(list)) = table.get(slot)? else { return Ok(Vec::new()) };
        let length = <u32 as TableRead>::from_buffer(list, 0).map_err(damaged)? as usize;
        self.spend(length.saturating_mul(8))?;
        // A node has a few tensors.
        if length > 8 * limits::NODES {
            return Err(limits::exceeded("the model", limits::NODES, "nodes"));
        }
        (1..=length).map(|at| read(Table::from_buffer(list, 4 * at).map_err(damaged)?)).collect()
    }

    fn list<T: VectorRead<'f>>(&self, table: Table<'f>, slot: usize) -> Read<Vec<T>> {
        let Some(list) = table.get::<Vector<T>>(slot)? else { return Ok(Vec::new()) };
        self.spend(list.len() * size_of::<T>())?;
        Ok(list.iter().collect())
    }

    fn text(&self, table: Table<'f>, slot: usize) -> Read<&'f str> {
        let bytes: &[u8] = table.or_default(slot)?;
        self.spend(bytes.len())?;
        str::from_utf8(bytes).map_err(damaged)
    }

    fn kind(&self, code: Table<'f>) -> Read<&'f str> {
        // The first field was too narrow, and old files lack the second.
        let builtin = i32::from(code.or_default::<i8>(0)?).max(code.or_default(3)?);
        match names::builtin(builtin) {
            "CUSTOM" => self.text(code, 1),
            name => Ok(name),
        }
    }

    fn buffer(&self, buffer: Table<'f>) -> Read<&'f [u8]> {
        // The data may follow the FlatBuffer.
        match [buffer.or_default::<u64>(1)?, buffer.or_default(2)?].map(|n| n as usize) {
            [0 | 1, _] => buffer.or_default(0),
            [offset, size] => (self.file.get(offset..).and_then(|rest| rest.get(..size)))
                .ok_or_else(|| damaged("a buffer lies past its end")),
        }
    }

    fn graph(&self, graph: Table<'f>, kinds: &[&'f str], buffers: &[&'f [u8]]) -> Read<Graph<'f>> {
        let tensors = self.tables(graph, 0, |tensor| self.tensor(tensor, buffers))?;
        let tensor = |index: i32| {
            let index = usize::try_from(index).ok().filter(|&index| index < tensors.len());
            index.ok_or_else(|| damaged("it names a tensor that it lacks"))
        };
        let indices = |table, slot| self.list(table, slot)?.into_iter().map(tensor).collect();
        let operators = self.tables(graph, 3, |operator| {
            let kind = kinds.get(operator.or_default::<u32>(0)? as usize);
            let optional = |index| (index != -1).then(|| tensor(index)).transpose();
            let member = operator.or_default(3)?;
            Ok(Operator {
                kind: kind.ok_or_else(|| damaged("it names an operator that it lacks"))?,
                inputs: self.list(operator, 1)?.into_iter().map(optional).collect::<Read<_>>()?,
                outputs: indices(operator, 2)?,
                options: operator.get(4)?.map(|table| (member, table)),
            })
        })?;
        let ports: [Read<Vec<usize>>; 2] = [indices(graph, 1), indices(graph, 2)];
        let [inputs, outputs] = ports;
        Ok(Graph { inputs: inputs?, outputs: outputs?, tensors, operators })
    }

    fn tensor(&self, tensor: Table<'f>, buffers: &[&'f [u8]]) -> Read<Tensor<'f>> {
        let buffer = tensor.or_default::<u32>(2)? as usize;
        let data = buffers.get(buffer).copied().or((buffer == 0).then_some(&[]));
        let signature = self.list(tensor, 7)?;
        let mut read = Tensor {
            name: self.text(tensor, 3)?,
            shape: if signature.is_empty() { self.list(tensor, 0)? } else { signature },
            element: tensor.or_default(1)?,
            data: data.ok_or_else(|| damaged("it names a buffer that it lacks"))?,
            scales: Vec::new(),
            zero_points: Vec::new(),
            scaled_axis: 0,
            is_variable: tensor.or_default(5)?,
            is_encoded: tensor.get::<Table>(6)?.is_some() || tensor.or_default::<u32>(10)? != 0,
        };
        if let Some(quantisation) = tensor.get(4)? {
            read.scales = self.list(quantisation, 2)?;
            read.zero_points = self.list(quantisation, 3)?;
            read.is_encoded |= quantisation.or_default::<u8>(4)? != 0;
            read.scaled_axis = quantisation.or_default(6)?;
        }
        Ok(read)
    }

    fn signature(&self, signature: Table<'f>) -> Read<Signature<'f>> {
        let port = |port: Table<'f>| Ok((self.text(port, 0)?, port.or_default::<u32>(1)? as usize));
        Ok(Signature {
            key: self.text(signature, 2)?,
            graph: signature.or_default::<u32>(4)? as usize,
            inputs: self.tables(signature, 0, port)?,
            outputs: self.tables(signature, 1, port)?,
        })
    }
}

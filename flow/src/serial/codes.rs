//! Frames of codes as the bytes that `boards::Words` takes and gives.

use bitvec::prelude::*;
use boards::CorePort;
use lowering::StreamPort;

use crate::values::Frame;

pub fn pack(ports: &[CorePort], frame: &Frame) -> Vec<u8> {
    let tensor = |(port, codes): (&CorePort, &Vec<i64>)| {
        let mut bytes = vec![0_u8; port.words(8)];
        let lanes = bytes.view_bits_mut::<Lsb0>().chunks_mut(port.lane_stride);
        lanes.zip(codes).for_each(|(lane, &code)| lane.store_le(code));
        bytes
    };
    ports.iter().zip(frame).flat_map(tensor).collect()
}

pub fn unpack(ports: &[CorePort], streams: &[StreamPort], mut bytes: &[u8]) -> Frame {
    let tensor = |(port, stream): (&CorePort, &StreamPort)| {
        let tensor;
        (tensor, bytes) = bytes.split_at(port.words(8));
        let lanes = tensor.view_bits::<Lsb0>().chunks(port.lane_stride).take(port.elements);
        let code = |lane: &BitSlice<u8>| match stream.signed {
            true => lane.load_le::<i64>(),
            false => lane.load_le::<u64>().cast_signed(),
        };
        lanes.map(code).collect()
    };
    ports.iter().zip(streams).map(tensor).collect()
}

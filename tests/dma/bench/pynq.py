"""Stands in for PYNQ: the calls that the driver makes, with their checks, on a simulated board.

Buffers are cached, as on a board: the DMA sees nothing until a flush, and the host nothing until an
invalidation.
"""

import itertools
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from cocotb.task import resume

from engine import ADDRESS, CONTROL, HALTED, IDLE, LENGTH, RECEIVE, RUN, STATUS

#: The DMA of the board in use, and the bitstreams that were loaded onto it.
engine, loaded = None, []
_addresses = itertools.count(1 << 20, 1 << 20)


class Buffer(np.ndarray):
    def flush(self):
        engine.memory[self.physical_address][:] = self

    def invalidate(self):
        self[:] = engine.memory[self.physical_address]

    def freebuffer(self):
        del engine.memory[self.physical_address]


def allocate(shape, dtype="u4"):
    buffer = np.full(shape, 0xA5, dtype).view(Buffer)
    buffer.physical_address = next(_addresses)
    engine.memory[buffer.physical_address] = np.array(buffer)
    return buffer


class Block:
    def __init__(self, read, write):
        self.read, self._write = resume(read), resume(write)

    def write(self, offset, value):
        if type(value) is not int:
            raise ValueError("a register takes a plain int")
        self._write(offset, value)


class Channel:
    def __init__(self, block, base):
        self._block, self._base = block, base
        self.transferred = 0
        self.start()

    running = property(lambda self: not self._status() & HALTED)
    idle = property(lambda self: bool(self._status() & IDLE))
    error = property(lambda self: bool(self._status() & 0x70))

    def _status(self):
        return self._block.read(self._base + STATUS)

    def start(self):
        self._block.write(self._base + CONTROL, RUN)
        assert self.running, "PYNQ would wait for ever"
        self._fresh = True

    def transfer(self, array, start=0, nbytes=0):
        assert start == 0
        if not self.running or not (self.idle or self._fresh):
            raise RuntimeError("the channel is halted or busy")
        if self._base != RECEIVE:
            array.flush()
        self._block.write(self._base + ADDRESS, array.physical_address)
        self._block.write(self._base + LENGTH, nbytes or array.nbytes)
        self._array, self._fresh, self.transferred = array, False, 0

    def wait(self):
        assert self.running and self.idle, "PYNQ's wait has no timeout"
        if self._base == RECEIVE:
            self._array.invalidate()
        self.transferred = self._block.read(self._base + LENGTH)


class DMA(Block):
    def __init__(self):
        super().__init__(engine.read, engine.write)
        self.buffer_max_size = engine.max_bytes
        self.sendchannel, self.recvchannel = Channel(self, 0), Channel(self, RECEIVE)


class Clocks:
    """The boot image's PLL runs at 1,500 MHz, where Vivado assumed 1,000."""

    divisor = 15

    @property
    def fclk0_mhz(self):
        return 1500 / self.divisor

    @fclk0_mhz.setter
    def fclk0_mhz(self, mhz):
        self.divisor = min(range(1, 64), key=lambda divisor: abs(1500 / divisor - mhz - 1))


ps = SimpleNamespace(Clocks=Clocks())


class Overlay:
    def __init__(self, bitfile_name):
        if not isinstance(bitfile_name, str):
            raise TypeError("a bitstream's name is a str")
        assert Path(bitfile_name).is_file() and Path(bitfile_name).with_suffix(".hwh").is_file()
        loaded.append(Path(bitfile_name))
        ps.Clocks.divisor = 5
        self.axi_dma_0 = DMA()
        self.accelerator_0 = Block(engine.board.bus.read_dword, engine.board.bus.write_dword)

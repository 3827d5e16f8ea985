"""The simulated wrapper, between cocotbext-axi's models."""

import json
import logging
import os
import random
from pathlib import Path

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge, Timer
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiStreamBus, AxiStreamSink, AxiStreamSource

CASE = Path(os.environ["CASE"])
DESIGN = json.loads((CASE / "design/driver/driver.json").read_text(encoding="utf-8"))
REGISTERS = {register["name"]: register for register in DESIGN["registers"]}
INPUTS, EXPECTED = (dict(np.load(CASE / f"{name}.npz")) for name in ["inputs", "expected"])
PERIOD_NS = 10


def mask(register, flag):
    return 1 << [known["name"] for known in REGISTERS[register]["flags"]].index(flag)


def patience_ns(frames):
    """Far longer than that many frames take, pauses included."""
    return PERIOD_NS * (5000 + 20 * (DESIGN["latency"] + frames * DESIGN["interval"]))


def samples(count):
    """Inputs, and the outputs that the reference gives for them, both by name."""
    known = len(next(iter(INPUTS.values())))
    chosen = random.sample(range(known), count)
    return [{name: rows[chosen] for name, rows in side.items()} for side in (INPUTS, EXPECTED)]


def assert_equal(found, expected):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        assert found[name].shape == values.shape
        np.testing.assert_array_equal(found[name], values, err_msg=name)


class Board:
    def __init__(self, dut):
        self.dut = dut
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
        self.source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), dut.aclk)
        self.sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), dut.aclk)
        self.bus = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi"), dut.aclk)
        #: Whether each end moves at all, and whether it pauses at random.
        self.sending = self.receiving = self.pausing = True
        #: Offered words that changed or vanished, against the rules of AXI-Stream.
        self.withdrawn = 0
        self.in_packet = False

    @classmethod
    async def start(cls, dut):
        """After a reset of one clock, which is all that the wrapper needs."""
        dut.aresetn.value = 0
        Clock(dut.aclk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
        await RisingEdge(dut.aclk)
        await Timer(1, "ns")
        dut.aresetn.value = 1
        board = cls(dut)
        cocotb.start_soon(board._pause(board.source, lambda: board.sending))
        cocotb.start_soon(board._pause(board.sink, lambda: board.receiving))
        cocotb.start_soon(board._watch_output())
        return board

    async def read(self, register):
        return await self.bus.read_dword(REGISTERS[register]["offset"])

    async def write(self, register, value):
        await self.bus.write_dword(REGISTERS[register]["offset"], value)

    async def clocks(self, count):
        await Timer(count * PERIOD_NS, "ns")

    async def stop_receiving(self):
        self.receiving, self.sink.pause = False, True
        await ClockCycles(self.dut.aclk, 3)

    async def _pause(self, end, moves):
        # Mostly short, but some are long enough to fill the pipeline or to drain it.
        unit = 1 + DESIGN["interval"] // 500
        while True:
            end.pause = not moves() or (self.pausing and random.random() < 0.3)
            await self.clocks(unit * random.choices([1, 2, 7, 60], [30, 20, 10, 1])[0])

    async def _watch_output(self):
        dut, stalled = self.dut, None
        while True:
            await RisingEdge(dut.aclk)
            word = None
            if dut.m_axis_tvalid.value:
                word = int(dut.m_axis_tdata.value), bool(dut.m_axis_tlast.value)
                assert int(dut.m_axis_tkeep.value) == (1 << len(dut.m_axis_tkeep)) - 1
            self.withdrawn += stalled not in (None, word)
            stalled = None if dut.m_axis_tready.value else word
            if word and not stalled:
                self.in_packet = not word[1]
            if word is None:
                await RisingEdge(dut.m_axis_tvalid)

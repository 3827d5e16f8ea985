"""The emitted driver, on the simulated wrapper."""

import importlib
import json
import os
import shutil
import sys
from types import SimpleNamespace
from unittest import TestCase, mock

import cocotb
import numpy as np
from cocotb.simtime import get_sim_time
from cocotb.task import bridge, resume
from cocotb.triggers import Timer

import driver
import pynq
from board import CASE, DESIGN, Board, assert_equal, patience_ns, samples
from engine import Engine

raises = TestCase().assertRaisesRegex
BUILT = CASE / "design/build" / f"{DESIGN['top']}.bit"


@resume
async def sleep(seconds):
    await Timer(round(seconds * 1e9), "ns")


@resume
async def monotonic():
    return get_sim_time("ns") / 1e9


def touch_bitstream(path):
    path.parent.mkdir(exist_ok=True)
    path.touch()
    port = '<PORT CLKFREQUENCY="199998001" DIR="O" NAME="pl_clk0" SIGIS="clk"/>'
    path.with_suffix(".hwh").write_text(f"<EDKSYSTEM><MODULE>{port}</MODULE></EDKSYSTEM>")


def on_board(body):
    """A test that runs in a thread, as a user's program would, but on the simulator's time."""

    async def test(dut):
        touch_bitstream(BUILT)
        pynq.engine = Engine(await Board.start(dut))
        with mock.patch("driver.dma.time", SimpleNamespace(monotonic=monotonic, sleep=sleep)):
            await bridge(body)(pynq.engine)

    return cocotb.test(name=body.__name__)(test)


def connect(frames=10, **options):
    accelerator = driver.Accelerator(timeout=patience_ns(frames) / 1e9, **options)
    assert pynq.ps.Clocks.fclk0_mhz == 187.5, "the fastest that is no faster than was timed"
    return accelerator


def plain(tensors):
    return next(iter(tensors.values())) if len(tensors) == 1 else tensors


def check(accelerator, count):
    inputs, expected = samples(count)
    found = accelerator.predict(plain(inputs))
    assert_equal(found if len(expected) > 1 else dict.fromkeys(expected, found), expected)


@on_board
def batches_are_exact(engine):
    sizes = json.loads(os.environ["BATCHES"])
    with connect(max(sizes)) as accelerator:
        for count in sizes:
            engine.log.clear()
            check(accelerator, count)
            frames = accelerator.output, accelerator.input
            assert engine.log == list(zip(["receive", "send"], (count * f.bytes for f in frames)))
        counters = accelerator.counters()
        cocotb.log.info("batches of %s: %s", sizes, counters)
        assert counters["frames_in"] == counters["frames_out"] == sum(sizes)
    assert pynq.loaded[-1] == BUILT.resolve()
    assert not engine.memory and not engine.board.withdrawn


@on_board
def a_batch_is_split_at_the_length_limit(engine):
    frame = max(DESIGN["input"]["bytes"], DESIGN["output"]["bytes"])
    engine.max_bytes = 4 * frame - 1
    check(connect(max_batch=100), 7)
    sent = [length // DESIGN["input"]["bytes"] for way, length in engine.log if way == "send"]
    assert sent == [3, 3, 1]
    engine.max_bytes = frame - 1
    with raises(driver.WrongDesignError, "length register"):
        connect()


@on_board
def bad_samples_are_refused_before_any_transfer(engine):
    accelerator = driver.Accelerator(max_batch=1)
    inputs, _ = samples(3)
    name, good = next(iter(inputs.items()))
    for value in np.nan, -np.inf:
        bad = good.copy()
        bad[2].flat[1] = value
        with raises(ValueError, f"found {value} at element 1 of sample 2"):
            accelerator.predict({**inputs, name: bad})
    for bad in good[0], good[..., 1:], good[..., None], 1.0:
        with raises(ValueError, "expected N samples"):
            accelerator.predict({**inputs, name: bad})
    with raises(ValueError, "real numbers"):
        accelerator.predict({**inputs, name: good * 1j})
    with raises(ValueError, "dictionary"):
        accelerator.predict({**inputs, "unknown": good})
    if len(inputs) > 1:
        with raises(ValueError, "found one array"):
            accelerator.predict(good)
        with raises(ValueError, "numbers of samples differ"):
            accelerator.predict({**inputs, name: good[1:]})
    check(accelerator, 0)
    assert not engine.log
    check(accelerator, 2)


@on_board
def error_flags_become_exceptions(engine):
    accelerator, word = connect(), engine.board.source.byte_lanes
    faults = [
        (lambda packet: packet[:-word], "TLAST came before"),
        (lambda packet: packet + packet, "had no TLAST"),
        (lambda packet: packet[: 1 - word], "TKEEP"),
    ]
    for engine.tamper, message in faults:
        with raises(driver.FramingError, message):
            accelerator.predict(samples(3)[0])
        check(accelerator, 3)


@on_board
def a_timeout_leaves_the_accelerator_usable(engine):
    accelerator, board = connect(), engine.board

    async def stall_in_mid_packet():
        while not (board.dut.s_axis_tvalid.value and board.dut.s_axis_tready.value):
            await board.clocks(1)
        board.sending, board.source.pause = False, True

    @resume
    async def arrange_stall():
        cocotb.start_soon(stall_in_mid_packet())

    arrange_stall()
    with raises(TimeoutError, "send and the receive did not finish.*frames_in"):
        accelerator.predict(samples(9)[0])
    board.sending = True
    check(accelerator, 4)

    engine.receive_hangs = True
    with raises(driver.TransferTimeoutError, "receive did not finish"):
        accelerator.predict(samples(9)[0])
    check(accelerator, 4)


@on_board
def ctrl_c_and_a_dma_error_leave_the_accelerator_usable(engine):
    accelerator = connect()
    with mock.patch("driver.dma.Dma._unfinished", side_effect=KeyboardInterrupt):
        TestCase().assertRaises(KeyboardInterrupt, accelerator.predict, samples(9)[0])
    check(accelerator, 2)

    @resume
    async def overflow_the_receive_buffer():
        async def enlarge():
            await engine.board.clocks(60)
            await engine.board.write("batch", 3)

        cocotb.start_soon(enlarge())

    overflow_the_receive_buffer()
    with raises(driver.AcceleratorError, "receive channel stopped"):
        accelerator.predict(samples(2)[0])
    check(accelerator, 2)


@on_board
def another_design_is_refused(engine):
    folder = CASE / "renamed"
    shutil.copytree(CASE / "design/driver", folder)
    (folder / "driver.json").write_text(json.dumps({**DESIGN, "hash": DESIGN["hash"] ^ 1}))
    with mock.patch("sys.path", [*sys.path, str(CASE)]):
        other = importlib.import_module("renamed")
    with raises(FileNotFoundError, "no bitstream"):
        other.Accelerator()
    (folder / BUILT.name).touch()
    with raises(FileNotFoundError, "hwh"):
        other.Accelerator()
    touch_bitstream(folder / BUILT.name)
    for options in {}, {"bitstream": BUILT}, {"overlay": connect().overlay}:
        with raises(other.WrongDesignError, f"holds design {DESIGN['hash']:08x}"):
            other.Accelerator(**options)
    with raises(other.WrongDesignError, "no block named accelerator_0"):
        other.Accelerator(overlay=object())
    assert not engine.log

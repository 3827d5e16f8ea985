"""The wrapper by itself, with no driver to reset it."""

import itertools
import random

import cocotb
import numpy as np
from cocotb.triggers import RisingEdge
from cocotbext.axi import AxiStreamFrame

from board import DESIGN, REGISTERS, Board, assert_equal, mask, patience_ns, samples
from driver.frames import Frame

INPUT, OUTPUT = Frame(DESIGN["input"]), Frame(DESIGN["output"])
test = cocotb.test(timeout_time=patience_ns(600), timeout_unit="ns")


def holds_codes(frame):
    """For each byte of a frame, the bits that lie in some code's lane."""
    bits = np.zeros(8 * frame["bytes"], bool)
    for tensor in frame["tensors"]:
        bits[8 * tensor["first_byte"] :][: tensor["elements"] * tensor["lane_stride"]] = True
    return np.packbits(bits, bitorder="little")


def batch(count):
    """A packet with ones in all its padding, and its expected results."""
    inputs, expected = samples(count)
    return (INPUT.pack(INPUT.check(inputs)) | ~holds_codes(DESIGN["input"])).tobytes(), expected


async def receive(board, expected):
    frames = np.frombuffer((await board.sink.recv()).tdata, np.uint8).reshape(-1, OUTPUT.bytes)
    assert not (frames & ~holds_codes(DESIGN["output"])).any()
    assert_equal(OUTPUT.unpack(frames), expected)


async def exchange(board, sizes):
    """Batches back to back. The size is written only when it changes."""
    batches = [batch(size) for size in sizes]
    for size, before, (packet, _) in zip(sizes, [await board.read("batch"), *sizes], batches):
        if size != before:
            await board.source.wait()
            await board.write("batch", size)
        await board.source.send(packet)
    for _, expected in batches:
        await receive(board, expected)


async def take_errors(board):
    errors = await board.read("errors")
    await board.write("errors", errors)
    return {
        flag["name"] for bit, flag in enumerate(REGISTERS["errors"]["flags"]) if errors >> bit & 1
    }


async def assert_at_rest(board):
    await board.source.wait()
    await board.clocks(DESIGN["latency"] + 20)
    assert board.sink.empty() and not board.in_packet and not board.withdrawn
    assert await board.read("status") == 0 and await board.read("errors") == 0


@test
async def it_works_with_no_processor_from_the_first_clock(dut):
    board = await Board.start(dut)
    batches = [batch(1) for _ in range(12)]
    for packet, _ in batches:
        board.source.send_nowait(packet)
    for _, expected in batches:
        await receive(board, expected)
    await assert_at_rest(board)


@test
async def the_size_may_change_while_batches_are_in_flight(dut):
    board = await Board.start(dut)
    sizes = [3, 3, 3, 1, 1, 2, 1, 5, 2, 2, 1]
    await exchange(board, sizes)
    packet, expected = batch(1)
    await board.write("batch", 0)
    await board.source.send(packet)
    await receive(board, expected)

    # A write in mid-batch is for the next one.
    await assert_at_rest(board)
    await board.write("batch", 20)
    first, second = batch(20), batch(2)
    await board.source.send(first[0])
    while not await board.read("status"):
        pass
    await board.write("batch", 2)
    await board.source.send(second[0])
    await receive(board, first[1])
    await receive(board, second[1])
    await assert_at_rest(board)
    assert await board.read("frames_in") == await board.read("frames_out") == sum(sizes) + 23


@test
async def a_misplaced_tlast_costs_its_batch_only(dut):
    board = await Board.start(dut)
    word = board.source.byte_lanes
    for size in 1, 3:
        await board.write("batch", size)
        whole = size * INPUT.bytes
        lengths = {word, INPUT.bytes, whole - word, whole + word, whole + INPUT.bytes, 3 * whole}
        for length in sorted(lengths - {0, whole}):
            before, (packet, own), after = batch(size), batch(size), batch(size)
            for data in before[0], (3 * packet)[:length], after[0]:
                await board.source.send(data)
            await receive(board, before[1])
            if length > whole:
                await receive(board, own)
            else:
                assert len((await board.sink.recv()).tdata) == size * OUTPUT.bytes
            await receive(board, after[1])
            await board.source.wait()
            assert await take_errors(board) == {"late_tlast" if length > whole else "early_tlast"}
    await assert_at_rest(board)


@test
async def only_padding_may_lack_tkeep(dut):
    board = await Board.start(dut)
    await board.write("batch", 2)
    padding = INPUT.bytes - 1 - int(holds_codes(DESIGN["input"]).nonzero()[0][-1])
    packet, expected = batch(2)
    await board.source.send(packet[: len(packet) - padding])
    await receive(board, expected)
    assert await take_errors(board) == set()

    for absent in 0, len(packet) - padding - 1:
        keep = [int(byte != absent) for byte in range(len(packet))]
        await board.source.send(AxiStreamFrame(packet, tkeep=keep))
        assert len((await board.sink.recv()).tdata) == 2 * OUTPUT.bytes
        await exchange(board, [2])
        assert await take_errors(board) == {"missing_bytes"}
    await assert_at_rest(board)


@test
async def a_soft_reset_ends_each_packet_that_began(dut):
    board = await Board.start(dut)
    begun = 0

    async def count_packets():
        nonlocal begun
        fresh = True
        while True:
            await RisingEdge(dut.aclk)
            if dut.s_axis_tvalid.value and dut.s_axis_tready.value:
                begun += fresh and bool(dut.running.value)
                fresh = bool(dut.s_axis_tlast.value)

    cocotb.start_soon(count_packets())
    await board.write("batch", 2)
    for _ in range(12):
        begun = 0
        for _ in range(3):
            await board.source.send(batch(2)[0])
        await board.clocks(random.randint(1, DESIGN["latency"] + 8 * DESIGN["interval"]))
        await board.write("control", mask("control", "soft_reset"))
        await board.source.wait()
        while await board.read("status"):
            pass
        await board.write("control", 0)
        assert not board.in_packet and board.sink.count() == begun
        assert all(len(board.sink.recv_nowait()) <= 2 * OUTPUT.bytes for _ in range(begun))
        counters = [await board.read(name) for name in ("frames_in", "frames_out", "cycles")]
        assert counters == [0, 0, 0] and await board.read("batch") == 2
        await exchange(board, [2])
        await assert_at_rest(board)


@test
async def a_word_that_nobody_takes_stays_until_the_soft_reset_ends(dut):
    board = await Board.start(dut)
    await board.stop_receiving()
    await board.write("batch", 9)
    await board.source.send(batch(2)[0])
    await RisingEdge(dut.m_axis_tvalid)
    await board.write("control", mask("control", "soft_reset"))
    await board.clocks(50)
    assert not board.withdrawn and await board.read("status") == mask("status", "busy")
    await board.write("control", 0)
    await board.clocks(3)
    assert board.withdrawn == 1
    board.withdrawn, board.receiving = 0, True
    await exchange(board, [9, 1])
    await assert_at_rest(board)


@test
async def the_frame_rate_is_kept_within_and_between_batches(dut):
    board = await Board.start(dut)
    board.pausing = False
    await board.clocks(100)

    async def cycles(sizes):
        before = await board.read("cycles")
        await exchange(board, sizes)
        await assert_at_rest(board)
        return await board.read("cycles") - before

    start = await cycles([40])
    for sizes in [80], [1] * 80:
        extra = await cycles(sizes) - start
        assert 40 <= extra <= 40 * DESIGN["interval"], extra


@test
async def the_registers_obey_axi_lite(dut):
    board = await Board.start(dut)
    write, read = board.bus.write_if, board.bus.read_if
    for channel in (
        write.aw_channel,
        write.w_channel,
        write.b_channel,
        read.ar_channel,
        read.r_channel,
    ):
        channel.set_pause_generator(random.random() < 0.5 for _ in itertools.count())
    expected = {**dict.fromkeys(REGISTERS, 0), "hash": DESIGN["hash"], "batch": 1}
    spare = [4 * len(REGISTERS), 0x800 + REGISTERS["batch"]["offset"], 0xFFC]
    fixed = [register["offset"] for register in REGISTERS.values() if not register["writable"]]
    for task in [cocotb.start_soon(board.bus.write(at, b"\xff" * 4)) for at in spare + fixed]:
        assert (await task).resp == 0
    reads = {name: cocotb.start_soon(board.read(name)) for name in REGISTERS}
    assert {name: await task for name, task in reads.items()} == expected
    assert [await board.bus.read_dword(at) for at in spare] == [0] * len(spare)

    await board.write("batch", 0x11223344)
    await board.bus.write(REGISTERS["batch"]["offset"] + 2, b"\xaa")
    await board.bus.write(REGISTERS["control"]["offset"] + 1, b"\xff")
    assert [await board.read("batch"), await board.read("control")] == [0x11AA3344, 0]

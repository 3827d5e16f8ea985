"""An AXI DMA in simple mode, at the level of its registers, on the board's streams."""

import cocotb

CONTROL, STATUS, ADDRESS, LENGTH, RECEIVE = 0x00, 0x04, 0x18, 0x28, 0x30
RUN, RESET = 0x01, 0x04
HALTED, IDLE, INTERNAL_ERROR = 0x01, 0x02, 0x10
ACCESS_CLOCKS = 20


class Engine:
    def __init__(self, board):
        self.board = board
        self.max_bytes = (1 << 26) - 1
        #: Each buffer as the DMA sees it, by its address.
        self.memory = {}
        #: Each transfer that was started: its direction and its length.
        self.log = []
        #: Faults, each for the next transfer only.
        self.tamper, self.receive_hangs = None, False
        self._registers = {STATUS: HALTED, RECEIVE + STATUS: HALTED}
        self._tasks = []

    async def read(self, offset):
        await self.board.clocks(ACCESS_CLOCKS)
        return self._registers.get(offset, 0)

    async def write(self, offset, value):
        await self.board.clocks(ACCESS_CLOCKS)
        channel, register = offset // RECEIVE * RECEIVE, offset % RECEIVE
        if register == CONTROL and value & RESET:
            await self._reset()
            return
        self._registers[offset] = value
        if register == CONTROL and value & RUN:
            self._registers[channel + STATUS] &= ~HALTED
        if register == LENGTH:
            assert 0 < value <= self.max_bytes
            self._registers[channel + STATUS] &= ~IDLE
            self.log.append(("receive" if channel else "send", value))
            buffer = self.memory[self._registers[channel + ADDRESS]]
            assert value <= len(buffer)
            transfer = self._receive if channel else self._send
            self._tasks.append(cocotb.start_soon(transfer(buffer[:value])))

    async def _reset(self):
        while self._tasks:
            self._tasks.pop().cancel()
        self._registers = {STATUS: HALTED, RECEIVE + STATUS: HALTED}
        await self.board.stop_receiving()
        for end in self.board.source, self.board.sink:
            end.clear()
            end.assert_reset()
        # With no transfer set up, the real one takes four words, and keeps them for the next.
        self.board.receiving, self.board.sink.pause, self.board.pausing = True, False, False
        await self.board.clocks(4)
        self.board.pausing = True
        await self.board.stop_receiving()

    async def _send(self, buffer):
        tamper, self.tamper = self.tamper or bytes, None
        await self.board.source.send(tamper(buffer.tobytes()))
        await self.board.source.wait()
        self._registers[STATUS] |= IDLE

    async def _receive(self, buffer):
        hangs, self.receive_hangs = self.receive_hangs, False
        self.board.receiving = not hangs
        packet = (await self.board.sink.recv()).tdata
        if len(packet) > len(buffer):
            self._registers[RECEIVE + STATUS] |= INTERNAL_ERROR | HALTED
            return
        buffer[: len(packet)] = packet
        await self.board.stop_receiving()
        self._registers[RECEIVE + LENGTH] = len(packet)
        self._registers[RECEIVE + STATUS] |= IDLE

"""PYNQ's AXI DMA, with the timeouts and the reset that it lacks."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from .errors import AcceleratorError, TransferTimeoutError

if TYPE_CHECKING:
    from .frames import Array

# MM2S_DMACR, and its bit that resets both channels.
_CONTROL, _RESET = 0x00, 0x04
_RESET_SECONDS = 1.0
# A short wait spins, since a sleep would take longer than a small batch does.
_SPIN_SECONDS = 0.002


def _wait(done: Callable[[], bool], seconds: float) -> bool:
    start = time.monotonic()
    while True:
        # The clock is read first, so that a process that was not scheduled is not timed out.
        elapsed = time.monotonic() - start
        if done():
            return True
        if elapsed > seconds:
            return False
        if elapsed > _SPIN_SECONDS:
            time.sleep(min(elapsed / 50, 0.01))


class Dma:
    """Sends a packet and receives one, through buffers that it keeps."""

    def __init__(self, engine: Any, allocate: Callable[..., Any]) -> None:
        self._engine = engine
        self._allocate = allocate
        self._channels = {"send": engine.sendchannel, "receive": engine.recvchannel}
        self._buffers: dict[str, Any] = {}
        #: The longest transfer.
        self.max_bytes: int = engine.buffer_max_size

    def exchange(self, packet: Array, reply_bytes: int, seconds: float) -> Array:
        source, target = self._buffer("send", packet.size), self._buffer("receive", reply_bytes)
        source[: packet.size] = packet.reshape(-1)
        send, receive = self._channels.values()
        # The accelerator stops taking input once its output has nowhere to go.
        receive.transfer(target, nbytes=reply_bytes)
        send.transfer(source, nbytes=packet.size)
        if not _wait(lambda: not self._unfinished(), seconds):
            late = " and the ".join(self._unfinished()) or "transfer"
            raise TransferTimeoutError(f"the DMA's {late} did not finish in {seconds:g} s")
        # These return at once. The second makes the reply visible past the cache.
        send.wait()
        receive.wait()
        return np.array(target[: receive.transferred])

    def reset(self) -> None:
        """Abandons both transfers, and halts. PYNQ's `stop` would wait for them for ever."""
        self._engine.write(_CONTROL, _RESET)
        if not _wait(lambda: not self._engine.read(_CONTROL) & _RESET, _RESET_SECONDS):
            raise TransferTimeoutError("the DMA does not leave its reset: load the bitstream again")

    def start(self) -> None:
        for channel in self._channels.values():
            channel.start()

    def free(self) -> None:
        while self._buffers:
            self._buffers.popitem()[1].freebuffer()

    def _unfinished(self) -> list[str]:
        for name, channel in self._channels.items():
            if channel.error:
                raise AcceleratorError(f"the DMA's {name} channel stopped with an error")
        return [name for name, channel in self._channels.items() if not channel.idle]

    def _buffer(self, name: str, size: int) -> Any:
        if name in self._buffers and self._buffers[name].size < size:
            self._buffers.pop(name).freebuffer()
        if name not in self._buffers:
            self._buffers[name] = self._allocate(shape=(size,), dtype=np.uint8)
        return self._buffers[name]

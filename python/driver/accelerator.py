"""The accelerator behind its DMA."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping

import numpy as np

from . import clock
from .dma import Dma
from .errors import FramingError, TransferTimeoutError, WrongDesignError
from .frames import Frame

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .frames import Array

_FOLDER = Path(__file__).resolve().parent
# Bounds the contiguous memory and the float64 copies that one batch needs.
_BATCH_ELEMENTS = 1 << 21


class Accelerator:
    """Loads the bitstream, and checks that it is this driver's design. For one thread at a time.

    `bitstream` is by default `<top>.bit`, in this folder or in `../build`. With `overlay`, a
    `pynq.Overlay` that is already loaded is used instead, and its clock is left as it is.

    `max_batch` bounds the frames in one transfer. `timeout` is in seconds for each transfer; by
    default it is one second more than ten times what the design should take.
    """

    def __init__(
        self,
        bitstream: str | Path | None = None,
        *,
        overlay: Any = None,
        max_batch: int | None = None,
        timeout: float | None = None,
    ) -> None:
        # Imported late, so that `frames` works on a machine without a board.
        import pynq

        if bitstream is not None and overlay is not None:
            raise ValueError("give a bitstream or an overlay, not both")
        if max_batch is not None and max_batch < 1:
            raise ValueError(f"expected a max_batch of at least 1, found {max_batch}")
        if timeout is not None and not timeout > 0:
            raise ValueError(f"expected a timeout above 0, found {timeout}")
        self.timeout = timeout
        self._design = json.loads((_FOLDER / "driver.json").read_text(encoding="utf-8"))
        self.input, self.output = Frame(self._design["input"]), Frame(self._design["output"])
        self._registers = {register["name"]: register for register in self._design["registers"]}

        if overlay is None:
            path = _find_bitstream(bitstream, self._design["top"])
            overlay = pynq.Overlay(str(path))
            timed = clock.timed_mhz(path.with_suffix(".hwh"))
            clock.limit(pynq.ps.Clocks, timed or self._design["clock_mhz"])
        self.overlay = overlay
        self._wrapper = self._cell("accelerator_0")
        found, wanted = self._read("hash"), self._design["hash"]
        if found != wanted:
            raise WrongDesignError(
                f"the FPGA holds design {found:08x}, but this driver is for {wanted:08x}: "
                "take the bitstream and the driver from one design folder"
            )
        self._dma = Dma(self._cell("axi_dma_0"), pynq.allocate)
        self.max_batch = self._batch_limit(max_batch)
        self.reset()

    def predict(self, x: ArrayLike | Mapping[str, ArrayLike]) -> Array | dict[str, Array]:
        """The model's outputs, as float64, for samples along the first axis.

        Several inputs are given, and several outputs returned, as a dictionary by tensor name.
        After an error from the hardware, or Ctrl-C, the accelerator is reset and can be used again.
        """
        batches = self.input.check(x)
        count = len(batches[0])
        results = {tensor.name: np.empty((count, *tensor.shape)) for tensor in self.output.tensors}
        for start in range(0, count, self.max_batch):
            part = slice(start, start + self.max_batch)
            frames = self.input.pack([batch[part] for batch in batches])
            try:
                reply = self._run(frames)
            except BaseException:
                self.reset()
                raise
            for name, values in self.output.unpack(reply).items():
                results[name][part] = values
        return results if len(results) > 1 else next(iter(results.values()))

    def counters(self) -> dict[str, int]:
        """Frames in, frames out and busy cycles since the last reset. Each wraps at 2**32."""
        return {name: self._read(name) for name in ("frames_in", "frames_out", "cycles")}

    def reset(self) -> None:
        """Drops all that is in flight, and clears the counters."""
        flags = [flag["name"] for flag in self._registers["control"]["flags"]]
        self._write("control", 1 << flags.index("soft_reset"))
        self._dma.reset()
        self._write("control", 0)
        # An idle DMA takes a few words in advance, and the wrapper may have offered one until now.
        self._dma.reset()
        self._dma.start()

    def close(self) -> None:
        """Frees the DMA's buffers."""
        self._dma.free()

    def __enter__(self) -> Accelerator:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, frames: Array) -> Array:
        count, design = len(frames), self._design
        expected = (design["latency"] + count * design["interval"]) / (design["clock_mhz"] * 1e6)
        # A Zynq's memory port manages far more than this rate, whatever the streams' widths.
        expected += count * (self.input.bytes + self.output.bytes) / 100e6
        size = count * self.output.bytes
        self._write("batch", count)
        try:
            reply = self._dma.exchange(frames, size, self.timeout or 1 + 10 * expected)
        except TransferTimeoutError as error:
            state = ", ".join(f"{name} {value}" for name, value in self.counters().items())
            raise TransferTimeoutError("; ".join([str(error), state, *self._faults()])) from None
        faults = self._faults()
        if reply.size != size:
            faults.append(f"expected {size} bytes back, received {reply.size}")
        if faults:
            raise FramingError("; ".join(faults))
        return reply.reshape(count, self.output.bytes)

    def _faults(self) -> list[str]:
        errors, flags = self._read("errors"), self._registers["errors"]["flags"]
        return [flag["meaning"] for bit, flag in enumerate(flags) if errors >> bit & 1]

    def _batch_limit(self, wanted: int | None) -> int:
        frame_bytes = max(self.input.bytes, self.output.bytes)
        if frame_bytes > self._dma.max_bytes:
            raise WrongDesignError(
                f"a frame has {frame_bytes} bytes, but the DMA moves {self._dma.max_bytes} at "
                "most: widen its length register"
            )
        elements = sum(tensor.elements for tensor in self.input.tensors + self.output.tensors)
        limit = wanted or max(_BATCH_ELEMENTS // elements, 1)
        return int(min(limit, self._dma.max_bytes // frame_bytes))

    def _cell(self, name: str) -> Any:
        try:
            return getattr(self.overlay, name)
        except AttributeError as error:
            raise WrongDesignError(f"the overlay has no block named {name}") from error

    def _read(self, register: str) -> int:
        return int(self._wrapper.read(self._registers[register]["offset"]))

    def _write(self, register: str, value: int) -> None:
        self._wrapper.write(self._registers[register]["offset"], value)


def _find_bitstream(given: str | Path | None, top: str) -> Path:
    places = [_FOLDER / f"{top}.bit", _FOLDER.parent / "build" / f"{top}.bit"]
    if given is not None:
        places = [Path(given).absolute()]
    found = next((place for place in places if place.is_file()), None)
    if found is None:
        raise FileNotFoundError(f"there is no bitstream at {' or '.join(map(str, places))}")
    if not found.with_suffix(".hwh").is_file():
        raise FileNotFoundError(f"PYNQ needs {found.with_suffix('.hwh')} beside the bitstream")
    return found

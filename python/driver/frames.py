"""Values to the bytes of frames, and back. It needs no board."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, Mapping, Sequence

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    Array = NDArray[Any]


def _half_away(x: Array) -> Array:
    # Adding a half first would round 0.49999999999999994 up.
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) == 0.5, whole + np.sign(x), np.rint(x))


_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "half_even": np.rint,
    "half_away": _half_away,
    "floor": np.floor,
    "ceil": np.ceil,
}


class Tensor:
    """An input or output of the model, and the place of its codes in a frame."""

    def __init__(self, entry: Mapping[str, Any]) -> None:
        self.name: str = entry["name"]
        #: The model's own shape, without the batch axis.
        self.shape: tuple[int, ...] = tuple(entry["model_shape"])
        self.elements: int = entry["elements"]
        self._axes: list[int] = entry["shape"]
        self._order: list[int] = [0, *(axis + 1 for axis in entry["order"])]
        self._scale = np.array(entry["scale"], np.float64)
        self._offset = np.array(entry["offset"], np.float64)
        self._range = float(entry["min"]), float(entry["max"])
        self._rounding: str = entry["rounding"]
        self._stride: int = entry["lane_stride"]
        self._type = np.dtype(f"<{'i' if entry['signed'] else 'u'}{max(self._stride // 8, 1)}")
        start = entry["first_byte"]
        self._bytes = slice(start, start + (self.elements * self._stride + 7) // 8)

    def check(self, samples: ArrayLike) -> Array:
        """The samples as an array, provided that they are a batch of finite numbers."""
        values = np.asarray(samples)
        if values.dtype.kind not in "biuf":
            raise ValueError(f"expected real numbers for {self.name!r}, found {values.dtype}")
        if values.ndim == 0 or values.shape[1:] != self.shape:
            wanted = ", ".join(["N", *map(str, self.shape)])
            raise ValueError(
                f"expected N samples of {self.name!r} as [{wanted}], found {list(values.shape)}"
            )
        finite = np.isfinite(values)
        if not finite.all():
            sample, element = divmod(int(finite.argmin()), self.elements)
            raise ValueError(
                f"expected a finite number, found {values[sample].flat[element]} "
                f"at element {element} of sample {sample} of {self.name!r}"
            )
        return values

    def pack(self, values: Array, frames: Array) -> None:
        """Quantises checked samples into `frames`, which start as zeros."""
        # Float64 whatever the samples are, since float32 would move values across a step.
        scaled = values.astype(np.float64).reshape(len(values), *self._axes)
        with np.errstate(over="ignore"):
            scaled -= self._offset
            scaled /= self._scale
        rounded = _ROUNDINGS[self._rounding](np.clip(scaled, *self._range, out=scaled))
        codes = rounded.transpose(self._order).astype(self._type, order="C")
        data = codes.reshape(len(values), self.elements).view(np.uint8)
        place = frames[:, self._bytes]
        if self._stride >= 8:
            place[...] = data
            return
        lanes = 8 // self._stride
        data &= (1 << self._stride) - 1
        for lane in range(lanes):
            part = data[:, lane::lanes]
            place[:, : part.shape[1]] |= part << (lane * self._stride)

    def unpack(self, frames: Array) -> Array:
        """The values that `frames` hold, as float64."""
        data = np.ascontiguousarray(frames[:, self._bytes])
        if self._stride >= 8:
            codes = data.view(self._type)
        else:
            # Each code goes to the top of a byte, and comes down with its sign.
            lifts = np.arange(8 - self._stride, -1, -self._stride).astype(np.uint8)
            lifted = (data[:, :, None] << lifts).reshape(len(data), data.shape[1] * len(lifts))
            codes = lifted.view(self._type)[:, : self.elements] >> (8 - self._stride)
        sent = codes.reshape(len(data), *(self._axes[axis - 1] for axis in self._order[1:]))
        values = sent.transpose(np.argsort(self._order)).astype(np.float64, order="C")
        values *= self._scale
        values += self._offset
        return values.reshape(len(data), *self.shape)


class Frame:
    """All inputs, or all outputs, as they cross one stream."""

    def __init__(self, entry: Mapping[str, Any]) -> None:
        self.bytes: int = entry["bytes"]
        self.tensors = [Tensor(tensor) for tensor in entry["tensors"]]

    def check(self, samples: ArrayLike | Mapping[str, ArrayLike]) -> list[Array]:
        """One batch for each tensor, all of one length."""
        names = [tensor.name for tensor in self.tensors]
        given = samples if isinstance(samples, Mapping) else {names[0]: samples}
        if set(given) != set(names):
            found = list(given) if given is samples else "one array"
            raise ValueError(f"expected a dictionary of samples for {names}, found {found}")
        batches = [tensor.check(given[tensor.name]) for tensor in self.tensors]
        counts = dict(zip(names, map(len, batches)))
        if len(set(counts.values())) > 1:
            raise ValueError(f"the numbers of samples differ: {counts}")
        return batches

    def pack(self, batches: Sequence[Array]) -> Array:
        """One row of bytes for each sample of checked batches."""
        frames = np.zeros((len(batches[0]), self.bytes), np.uint8)
        for tensor, values in zip(self.tensors, batches):
            tensor.pack(values, frames)
        return frames

    def unpack(self, frames: Array) -> dict[str, Array]:
        return {tensor.name: tensor.unpack(frames) for tensor in self.tensors}

"""Checks the driver's packing against the files that packing.rs writes. PYNQ is not imported."""

import json
from pathlib import Path

import numpy as np

from driver.frames import Frame

design = json.loads(Path("design/driver/driver.json").read_text(encoding="utf-8"))


def load(side):
    frame = Frame(design[side])
    with np.load(f"{side}.npz") as values:
        return frame, dict(values), np.fromfile(f"{side}.bin", np.uint8).reshape(-1, frame.bytes)


frame, values, packed = load("input")
for layout in np.ascontiguousarray, np.asfortranarray, np.ndarray.tolist:
    given = {name: layout(rows) for name, rows in values.items()}
    np.testing.assert_array_equal(frame.pack(frame.check(given)), packed)

# Narrow samples are quantised as the float64 values that they stand for.
for kind in np.float32, np.int8:
    narrow = [rows.clip(-100, 100).astype(kind) for rows in frame.check(values)]
    wide = [rows.astype(np.float64) for rows in narrow]
    np.testing.assert_array_equal(frame.pack(narrow), frame.pack(wide))

frame, values, packed = load("output")
found = frame.unpack(packed)
assert found.keys() == values.keys()
for name, rows in values.items():
    assert found[name].shape == rows.shape
    np.testing.assert_array_equal(found[name], rows, err_msg=name)

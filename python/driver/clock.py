"""The fabric's clock.

PYNQ loads an overlay's clock divisors, and leaves the PLL before them as the boot image set it. The
clock may then be faster than the one that Vivado timed, which gives wrong results and no error.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from .errors import AcceleratorError

_PROCESSOR_CLOCKS = ("FCLK_CLK0", "pl_clk0")
# Vivado and PYNQ round the board's crystal differently.
_ROUNDING = 1.001


def timed_mhz(handoff: Path) -> float | None:
    """The processor's first fabric clock in a `.hwh` file."""
    for port in ElementTree.parse(handoff).iter("PORT"):
        hertz = port.get("CLKFREQUENCY")
        if hertz and port.get("DIR") == "O" and port.get("NAME") in _PROCESSOR_CLOCKS:
            return float(hertz) / 1e6
    return None


def limit(clocks: Any, mhz: float) -> None:
    """Slows `pynq.ps.Clocks` to `mhz` or less. It takes the nearest divisors, even if faster."""
    for percent in range(100, 50, -1):
        if clocks.fclk0_mhz <= mhz * _ROUNDING:
            return
        clocks.fclk0_mhz = mhz * percent / 100
    raise AcceleratorError(f"the fabric runs at {clocks.fclk0_mhz} MHz, and not at {mhz} or less")

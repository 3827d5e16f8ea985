"""Runs a design from hdlgen on a PYNQ board. The folder may be renamed.

from driver import Accelerator

with Accelerator() as accelerator:
    y = accelerator.predict(x)
"""

from .accelerator import Accelerator
from .errors import AcceleratorError, FramingError, TransferTimeoutError, WrongDesignError

__all__ = [
    "Accelerator",
    "AcceleratorError",
    "FramingError",
    "TransferTimeoutError",
    "WrongDesignError",
]

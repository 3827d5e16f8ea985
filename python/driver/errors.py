"""What can go wrong on the board. Bad samples raise ValueError instead."""


class AcceleratorError(RuntimeError):
    """The hardware did not do what was asked."""


class WrongDesignError(AcceleratorError):
    """The FPGA holds another design than this driver was written for."""


class TransferTimeoutError(AcceleratorError, TimeoutError):
    """A transfer, or the DMA's reset, did not finish in time."""


class FramingError(AcceleratorError):
    """A packet did not match the batch size."""

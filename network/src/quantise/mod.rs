//! The quantiser: from a float network and samples to one that lowers to integers.

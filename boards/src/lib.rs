//! Devices and boards as data.

//! The TFLite and Keras importers, on files that the scripts in `tests/exports/` wrote.

mod cases;

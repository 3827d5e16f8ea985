//! A typed netlist builder and its Verilog printer.

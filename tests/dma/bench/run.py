"""Compiles a wrapper and runs cocotb's tests on it: run.py SIMULATOR MODULES FILTER.

The current folder holds `design/`, `inputs.npz` and `expected.npz`.
"""

import json
import os
import sys
from pathlib import Path

from cocotb_tools.check_results import get_results
from cocotb_tools.runner import VerilatorControlFile, get_runner

simulator, modules, test_filter = sys.argv[1:]
case = Path.cwd()
top = json.loads((case / "design/interface.json").read_text())["top"] + "_dma"
sources = list(case.glob("design/ip/src/*.v"))
arguments = []
if simulator == "verilator":
    # With only the ports visible, Verilator is free to optimise the rest.
    ports = ["aclk", "aresetn", "s_axi*", "m_axis_*"]
    lines = [f'public_flat_rw -module "{top}" -var "{port}"\n' for port in ports]
    (case / "ports.vlt").write_text("`verilator_config\n" + "".join(lines))
    sources.insert(0, VerilatorControlFile(case / "ports.vlt"))
    arguments = ["--no-public-flat-rw", "--output-split", "100000"]
    os.environ["MAKEFLAGS"] = "-s OPT_FAST=-O1 OPT_GLOBAL=-O0"

sys.path.append(str(case / "design"))
runner = get_runner(simulator)
runner.build(sources=sources, hdl_toplevel=top, build_args=arguments, timescale=("1ns", "1ns"))
results = runner.test(
    test_module=modules,
    hdl_toplevel=top,
    test_dir=case / "design/ip/src",
    test_filter=test_filter,
    seed=1,
    extra_env={"CASE": str(case), "PYTHONWARNINGS": "ignore::DeprecationWarning"},
)
tests, failures = get_results(results)
sys.exit(0 if tests and not failures else f"{failures} of {tests} tests failed")

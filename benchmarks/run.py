"""Run the benchmarks that are named, or all, and print the tables of docs/performance.md."""

import importlib
import sys
import time

ALL = """tables formula_memory physical_laws polynomial ridge group_lasso curves graphs dynamics
free_runs monitoring deployment cluster startup interfaces commands joins"""

if __name__ == "__main__":
    for name in sys.argv[1:] or ALL.split():
        started = time.perf_counter()
        importlib.import_module(name).main()
        print(f"{name} took {time.perf_counter() - started:.0f} s", file=sys.stderr)

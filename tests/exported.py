"""Compile and call the C that fewterms exports."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Werror"]


def run_c(folder, source, body, rows, n_results, libraries=()):
    """Run C statements, which read ``x`` and write ``out``, on each row in turn."""
    if not shutil.which("gcc"):
        pytest.skip("gcc isn't installed")
    rows = np.ascontiguousarray(rows, dtype=float)
    name = folder / f"model{len(list(folder.iterdir()))}"
    name.with_suffix(".c").write_text(
        f"{source}\nvoid each(const double *x, double *out, int n) {{\n"
        f"for (int row = 0; row < n; row++, x += {rows.shape[1]}, out += {n_results})"
        f" {{ {body} }} }}\n",
        encoding="ascii",
    )
    command = ["gcc", *STRICT, "-shared", "-fPIC", name.with_suffix(".c"), "-o", name, *libraries]
    compiled = subprocess.run(command, capture_output=True, text=True)
    assert compiled.returncode == 0, compiled.stderr
    results = np.empty((len(rows), n_results))
    pointers = (ctypes.c_void_p(array.ctypes.data) for array in (rows, results))
    ctypes.CDLL(str(name)).each(*pointers, len(rows))
    return results

"""Timing and reporting for the benchmarks. Each prints the rows of a Markdown table."""

import importlib.util
import subprocess
import sys
import time
from pathlib import Path

DATA = Path(__file__).parents[2] / "shared" / "data"


def best_of(function, runs=4, patience=20.0):
    """The shortest of some runs in seconds, and the last result.

    Slow calls get fewer runs, and quick ones as many as fill a third of a second.
    """
    time.sleep(0.15)  # a BLAS that has just worked keeps its threads spinning for a while
    times = []
    while (len(times) < runs and sum(times) < patience) or (runs > 1 and sum(times) < 0.3):
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
    return min(times), result


def in_new_process(code):
    """Run code that can import the benchmarks: its output, its seconds, and its peak MB."""
    peak = "print(next(l.split()[1] for l in open('/proc/self/status') if 'VmHWM' in l))"
    started = time.perf_counter()
    command = [sys.executable, "-c", f"{code}\n{peak}"]
    run = subprocess.run(
        command, cwd=Path(__file__).parent, stdout=subprocess.PIPE, text=True, check=True
    )
    *lines, kilobytes = run.stdout.splitlines()
    return "\n".join(lines), time.perf_counter() - started, int(kilobytes) / 1024


def first_call(setup, call):
    """Seconds for the first call in a new process, imports aside."""
    timed = (
        f"import time\nstarted = time.perf_counter()\n{call}\nprint(time.perf_counter() - started)"
    )
    return float(in_new_process(f"{setup}\n{timed}")[0].splitlines()[-1])


def installed(module):
    """Whether a peer can be imported. One that can't is skipped, visibly."""
    found = importlib.util.find_spec(module) is not None
    if not found:
        print(f"skipped: {module} isn't installed", file=sys.stderr)
    return found


def has_data():
    """Whether the public data sets are there. If not, their rows are skipped, visibly."""
    if not DATA.is_dir():
        print("skipped: the public data sets aren't in ../shared/data", file=sys.stderr)
    return DATA.is_dir()


def seconds(value):
    return f"{value * 1e3:.3g} ms" if value < 1 else f"{value:.3g} s"


def heading(title):
    print(f"\n### {title}\n\n| Work | fewterms | Peers | Target | Met |\n|---|---|---|---|---|")


def table(title, corner, cells):
    """A whole table, from a list of figures for each row and column."""
    columns = list(next(iter(cells.values())))
    print(f"\n### {title}\n\n| {corner} | {' | '.join(columns)} |\n|---{'|---' * len(columns)}|")
    for name, figures in cells.items():
        print(f"| {name} | {' | '.join(' / '.join(figures[column]) for column in columns)} |")


def row(work, ours, peers, target, met):
    verdict = "" if met is None else "yes" if met else "**no**"
    print(f"| {work} | {ours} | {peers} | {target} | {verdict} |", flush=True)


def race(work, ours, peers, target, first=None):
    """A row for our seconds against the peers', by name. ``target`` is the ratio to reach."""
    ratio = min(peers.values()) / ours if peers else None
    mine = seconds(ours) + (f", **{float(f'{ratio:.3g}'):,g}x**" if ratio else "")
    mine += f" (first call {seconds(first)})" if first else ""
    others = "; ".join(f"{name} {seconds(value)}" for name, value in peers.items())
    row(work, mine, others or "not installed", f"{target}x", ratio and ratio >= target)

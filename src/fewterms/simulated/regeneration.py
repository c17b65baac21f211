"""Simulated regeneration cycles of a NOx storage catalyst, as a plant's logger exports them."""

from typing import Any

import numpy as np

from fewterms.arrays import Floats
from fewterms.checks import check_whole

TARGET = "air_fuel_ratio"

_N_FINE = 201
_GAP_SHARE = 0.01


def simulate_regeneration(n_cycles: int = 120, seed: int = 0) -> dict[str, Any]:
    """A simulated long table, as a dict of columns: ``run``, ``time``, 8 sensors and the target.

    A cycle lasts 18 to 22 seconds and is sampled about four times a second, unevenly. One reading
    in a hundred is missing. ``air_fuel_ratio`` follows air and fuel with a short delay, and exhaust
    recirculation with a longer one. The other sensors follow the load or drift, and don't enter.
    """
    check_whole("The number of cycles", n_cycles, 1, 20_000)
    check_whole("The seed", seed, 0)
    rng = np.random.default_rng(seed)
    durations = rng.uniform(18, 22, n_cycles)
    counts = (4 * durations).astype(np.intp)
    run = np.repeat(np.arange(n_cycles), counts)
    step = np.concatenate([np.arange(count) for count in counts])
    inner = (step > 0) & (step < counts[run] - 1)
    phase = (step + inner * rng.uniform(-0.3, 0.3, len(run))) / (counts[run] - 1)
    fine = (np.linspace(0, 1, _N_FINE) + 2 * np.arange(n_cycles)[:, None]).ravel()
    table: dict[str, Any] = {"run": run + 1, "time": (phase * durations[run]).round(2)}
    for name, (curves, noise, digits) in _signals(rng, n_cycles).items():
        values = np.interp(phase + 2 * run, fine, curves.ravel()) + rng.normal(0, noise, len(run))
        values[rng.random(len(run)) < _GAP_SHARE] = np.nan
        table[name] = values.round(digits)
    return table


def _signals(rng: np.random.Generator, n_cycles: int) -> dict[str, tuple[Floats, float, int]]:
    """Each sensor's true curves, its noise, and the decimals that it is logged with."""
    phase, orders = np.linspace(0, 1, _N_FINE), np.arange(8)
    waves = np.cos(np.pi * np.outer(orders, phase)) / (1 + orders[:, None])

    def smooth() -> Floats:
        return rng.normal(size=(n_cycles, len(orders))) @ waves

    def delayed(curves: Floats, share: float) -> Floats:
        lag = phase[:, None] - phase
        memory = np.tril(np.exp(-np.abs(lag) / share))
        result: Floats = curves @ (memory / memory.sum(axis=1, keepdims=True)).T
        return result

    rich = (np.tanh((phase - 0.2) / 0.06) - np.tanh((phase - 0.8) / 0.06)) / 2
    load = smooth()
    air = 520 - 110 * rich + 12 * load + 14 * smooth()
    fuel = 24 + 5 * rich + 0.7 * load + 0.8 * smooth()
    egr = 18 + 9 * rich + 2.5 * smooth()
    ratio = 1.35 + delayed(0.0022 * (air - 520) - 0.035 * (fuel - 24), 0.04)
    ratio -= 0.008 * delayed(egr - 18, 0.15)
    return {
        "air_mg": (air, 3.0, 1),
        "fuel_mg": (fuel, 0.2, 2),
        "egr_pct": (egr, 0.4, 1),
        "speed_rpm": (1900 + 90 * load + 120 * smooth(), 10.0, 0),
        "pedal_pct": (35 + 5 * load + 3 * smooth(), 0.5, 1),
        "boost_kPa": (150 - 15 * rich + 4 * load + 5 * smooth(), 1.0, 1),
        "coolant_C": (88 + 1.5 * smooth(), 0.2, 1),
        "vehicle_kmh": (70 + 4 * load + 9 * smooth(), 0.5, 1),
        TARGET: (ratio, 0.006, 4),
    }

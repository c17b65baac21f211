"""Detection and false alarms of `fewterms.Monitor` with its defaults, beside PCA with T2 and Q."""

from functools import partial

import numpy as np
from harness import DATA, best_of, has_data, heading, row, seconds
from scipy.signal import lfilter

import fewterms as ft

FAULTS = ("bias", "drift", "stuck", "noise")
NOISE = 0.1  # of a simulated sensor, whose signal has a standard deviation of about 2
NOISES = {
    "white": lambda rng, shape: rng.standard_normal(shape),
    "autocorrelated": lambda rng, shape: slow(rng, shape, 0.9),
    "heavy-tailed": lambda rng, shape: rng.standard_t(4, shape),
    "drifting": lambda rng, shape: slow(rng, shape, 0.7) + slow(rng, shape, 0.999) / 2,
}


def slow(rng, shape, memory):
    """Stationary AR(1) columns of variance 1."""
    start = memory * rng.standard_normal((1, shape[1]))
    steps = rng.standard_normal(shape)
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], steps, axis=0, zi=start)[0]


def plant(seed, n_rows, noise="autocorrelated", n_sensors=20):
    """Simulated sensors that mix four slow causes, each with noise of its own."""
    rng = np.random.default_rng(seed)
    signals = slow(rng, (n_rows, 4), 0.98) @ rng.standard_normal((4, n_sensors))
    return signals + NOISE * NOISES[noise](rng, signals.shape) + rng.uniform(-20, 20, n_sensors)


def with_fault(X, fault, sensor, start, size=10 * NOISE):
    """A copy of X in which a sensor has a fault from row ``start`` on."""
    X, n_rows = X.copy(), len(X) - start
    X[start:, sensor] += {
        "bias": size,
        "drift": np.linspace(0, 3 * size, n_rows),
        "stuck": 0.0,
        "noise": size / 2 * np.random.default_rng(sensor).standard_normal(n_rows),
    }[fault]
    if fault == "stuck":
        X[start:, sensor] = X[start, sensor]
    return X


def fewterms_alarms(healthy):
    monitor = ft.Monitor().fit(healthy)
    return lambda X: monitor.check(X).alarm


def pca_alarms(healthy, rate=0.01):
    """Components for 90% of the variance. T2 and Q share the rate, on held-out stretches."""
    X = np.vstack(healthy)

    def fitted(train):
        mean, scale = train.mean(axis=0), train.std(axis=0)
        scale[scale == 0] = 1
        _, values, vectors = np.linalg.svd((train - mean) / scale, full_matrices=False)
        kept = 1 + np.searchsorted(np.cumsum(values**2), 0.9 * np.sum(values**2))
        weights = np.zeros((len(values), 2))
        weights[:kept, 0], weights[kept:, 1] = len(train) / values[:kept] ** 2, 1
        return lambda rows: ((rows - mean) / scale @ vectors.T) ** 2 @ weights

    stretches = np.array_split(np.arange(len(X)), 5)
    held_out = np.vstack([fitted(np.delete(X, rows, axis=0))(X[rows]) for rows in stretches])
    limits, statistics = np.quantile(held_out, 1 - rate / 2, axis=0), fitted(X)
    return lambda rows: (statistics(rows) > limits).any(axis=1)


def tennessee_eastman(method, folder=DATA / "tep"):
    """The shares of faulty and of healthy rows flagged, over the fault runs that are there."""
    alarms = method([np.loadtxt(folder / "d00.dat").T, np.loadtxt(folder / "d00_te.dat")])
    runs = [path for path in sorted(folder.glob("d*_te.dat")) if path.name != "d00_te.dat"]
    flagged = np.array([alarms(np.loadtxt(path)) for path in runs])
    return flagged[:, 160:].mean(), flagged[:, :160].mean(), len(runs)


def skab(method, folder=DATA / "skab"):
    """F1 and the share of healthy rows flagged, after fitting each file's first 400 rows."""
    flagged, faulty = [], []
    paths = [path for path in sorted(folder.glob("*/*.csv")) if path.stem.isdigit()]
    for path in paths:
        table = np.loadtxt(path, delimiter=";", skiprows=1, usecols=range(1, 10))
        flagged.append(method([table[:400, :8]])(table[400:, :8]))
        faulty.append(table[400:, 8] > 0)
    flagged, faulty = np.concatenate(flagged), np.concatenate(faulty)
    f1 = 2 * (flagged & faulty).sum() / (flagged.sum() + faulty.sum())
    return f1, flagged[~faulty].mean(), len(paths)


def public_rows():
    for name, measure, score, most in (
        ("Tennessee Eastman, {} faults: share flagged", tennessee_eastman, 0.82, 0.015),
        ("SKAB, {} files: F1", skab, 0.82, 0.135),
    ):
        ours, peer = measure(fewterms_alarms), measure(pca_alarms)
        row(
            name.format(ours[2]),
            f"{ours[0]:.3f}, {ours[1]:.1%} false alarms",
            f"PCA T2+Q {peer[0]:.3f}, {peer[1]:.1%}",
            f"{score}, at most {most:.1%}",
            ours[0] >= score and ours[1] <= most,
        )


def planted_rows(n_plants, n_rows):
    flagged, named, peer = ({fault: [] for fault in FAULTS} for _ in range(3))
    for seed in range(n_plants):
        X = plant(seed, n_rows + 600)
        monitor, pca = ft.Monitor().fit(X[:n_rows]), pca_alarms([X[:n_rows]])
        for fault in FAULTS:
            for sensor in range(X.shape[1]):
                faulty = with_fault(X[n_rows:], fault, sensor, 100)
                result = monitor.check(faulty)
                flagged[fault] += result.alarm[100:].tolist()
                named[fault] += (result.suspect[100:][result.alarm[100:]] == sensor).tolist()
                peer[fault] += pca(faulty)[100:].tolist()
    for fault in FAULTS:
        row(
            f"Simulated {fault} on one of 20 sensors",
            f"{np.mean(flagged[fault]):.1%} flagged, {np.mean(named[fault]):.1%} of them named",
            f"PCA T2+Q {np.mean(peer[fault]):.1%} flagged",
            "90% named",
            np.mean(named[fault]) >= 0.9,
        )


def healthy_rows(n_plants, n_rows):
    for noise in NOISES:
        plants = [plant(100 + seed, n_rows + 5000, noise) for seed in range(n_plants)]
        ours, peer = (
            np.mean([method([X[:n_rows]])(X[n_rows:]).mean() for X in plants])
            for method in (fewterms_alarms, pca_alarms)
        )
        work = f"False alarms on simulated healthy rows, {noise} noise"
        row(work, f"{ours:.1%}", f"PCA T2+Q {peer:.1%}", "1% asked, at most 1.5%", ours <= 0.015)


def main(n_plants=8, n_rows=3000):
    heading("Monitoring")
    if has_data():
        public_rows()
    planted_rows(n_plants, n_rows)
    healthy_rows(n_plants, n_rows)
    for n_sensors in (20, 200):
        healthy, later = np.split(plant(0, 105_000, n_sensors=n_sensors), [5000])
        fitting, monitor = best_of(partial(ft.Monitor().fit, healthy), 2)
        ours = f"{seconds(fitting)}; {seconds(best_of(partial(monitor.check, later), 2)[0])}"
        row(f"{n_sensors} simulated sensors: fit 5,000 rows; check 100,000", ours, "", "", None)


if __name__ == "__main__":
    main()

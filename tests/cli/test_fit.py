import csv
import io
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import fewterms as ft


@pytest.fixture
def log(cli):
    assert "simulated" in cli("simulate", "--rows", 4000, "--out", "log.csv").err
    return pd.read_csv("log.csv")


def test_fit_save_and_predict(cli, log):
    fitted = cli(
        "fit", "log.csv", "--target", "NOx_ppm", "--out", "model.json", "--test", "log.csv"
    )
    model = ft.load("model.json")
    assert fitted.out.splitlines()[0] == str(model)
    for part in ("Std. error", "Share", "a linear fit", "<- chosen", "4,000 test rows"):
        assert part in fitted.out
    assert fitted.err.count("'time' (dates)") == 1
    predicted = cli("predict", "model.json", "log.csv")
    table = pd.read_csv(io.StringIO(predicted.out))
    assert table.columns.tolist() == ["time", "prediction", "lower", "upper", "valid"]
    np.testing.assert_allclose(table["prediction"], model.predict(log), rtol=1e-14)
    assert log["nox_ppm"].between(table["lower"], table["upper"]).mean() == pytest.approx(
        0.95, abs=0.02
    )
    assert "Predicted 4,000 rows" in predicted.err


def test_json_is_the_model_file(cli, log):
    printed = cli(
        "ridge", "log.csv", "--target", "nox_ppm", "--alpha", "auto", "--json", "--out", "m.json"
    )
    with open("m.json") as saved:
        assert json.loads(printed.out) == json.load(saved)


def test_columns_and_rows_can_be_chosen(cli, log):
    log.rename(columns={"egr_pct": "egr, %"}).to_parquet("log.parquet")
    options = ["--inputs", "fuel_mg,egr, %", "--where", "fuel_mg > 30", "--weights", "speed_rpm"]
    cli("ridge", "log.parquet", "--target", "nox_ppm", "--alpha", 1, *options, "--out", "m.json")
    expected = ft.ridge(
        log[log["fuel_mg"] > 30], "nox_ppm", ["fuel_mg", "egr_pct"], swColName="speed_rpm"
    )
    np.testing.assert_allclose(ft.load("m.json")["coefficients"], expected["coefficients"])


def test_a_lagged_fit_predicts_and_runs_free(cli, log):
    log["lagging"] = log["fuel_mg"].ewm(alpha=0.2, adjust=False).mean().shift(1).bfill()
    log.to_csv("log.csv", index=False)
    options = ["--inputs", "fuel_mg", "--lags", 2, "--output-lags", 2, "--time", "time"]
    fitted = cli("fit", "log.csv", "--target", "lagging", *options, "--out", "m.json")
    assert fitted.out.startswith("lagging = 0.2*fuel_mg[t-1] + 0.8*lagging[t-1]\n")
    table = pd.read_csv(io.StringIO(cli("predict", "m.json", "log.csv").out))
    for column in ("prediction", "free_run"):
        np.testing.assert_allclose(table[column], [np.nan, *log["lagging"][1:]])


def test_spikes_and_a_changed_plant_are_pointed_out(cli, log):
    log.assign(nox_ppm=log["nox_ppm"] + 500 * (log.index % 200 == 0)).to_csv("spiked.csv")
    assert "--loss huber" in cli("fit", "spiked.csv", "--target", "nox_ppm").out
    log.assign(egr_pct=log["egr_pct"] + 30).to_csv("later.csv")
    told = cli("fit", "log.csv", "--target", "nox_ppm", "--test", "later.csv").out
    assert "Inputs that moved: egr_pct" in told
    assert "fewterms track" in told


def test_written_text_is_never_a_formula(cli, log):
    log.assign(**{"=tag": ["=1+1", "@x", "-2.5", "-2+3"] * 1000}).to_csv("tagged.csv", index=False)
    cli("ridge", "log.csv", "--target", "nox_ppm", "--out", "m.json")
    rows = list(
        csv.reader(io.StringIO(cli("predict", "m.json", "tagged.csv", "--keep", "=tag").out))
    )
    assert [row[0] for row in rows[:5]] == ["'=tag", "'=1+1", "'@x", "-2.5", "'-2+3"]


@pytest.mark.parametrize("out", ["p.parquet", "parts/"])
def test_predictions_as_parquet(cli, log, out):
    cli("ridge", "log.csv", "--target", "nox_ppm", "--out", "m.json")
    assert cli("predict", "m.json", "log.csv", "log.csv", "--out", out).code == 0
    expected = np.tile(ft.load("m.json").predict(log), 2)
    np.testing.assert_allclose(pd.read_parquet(out)["prediction"], expected)


def test_a_file_without_rows_is_named_as_such(cli, log):
    cli("ridge", "log.csv", "--target", "nox_ppm", "--out", "m.json")
    log[:0].to_csv("none.csv", index=False)
    assert "no rows" in cli("predict", "m.json", "none.csv", "--out", "p.parquet").err


def test_a_failed_prediction_leaves_the_old_file(cli, log):
    cli("ridge", "log.csv", "--target", "nox_ppm", "--out", "m.json")
    log.assign(fuel_mg=np.inf).to_csv("bad.csv")
    cli("predict", "m.json", "log.csv", "--out", "p.csv")
    before, files = pd.read_csv("p.csv"), set(os.listdir())
    assert cli("predict", "m.json", "log.csv", "bad.csv", "--out", "p.csv").code == 2
    pd.testing.assert_frame_equal(pd.read_csv("p.csv"), before)
    assert set(os.listdir()) == files


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit log.csv --target nox_pmm", "Did you mean 'nox_ppm'?"),
        ("fit log.csv --target nox_ppm --exclude boost", "Did you mean 'boost_kPa'?"),
        ("fit log.csv --target time", "is not a number"),
        ("fit log.csv --target nox_ppm --degree 99", "from 1 to 15"),
        ("fit log.csv --target nox_ppm --lags 500 --degree 4", "the limit is 1,000,000,000"),
        ("fit log.csv --target nox_ppm --inputs nox_ppm", "both the target and an input"),
        ("fit absent.csv --target y", "No file is named absent.csv"),
        ("fit l*.csv --target nox_ppm --out ./log.csv", "is an input"),
        ("fit log.csv --target nox_ppm --out no/m.json", "no folder"),
        ("ridge log.csv --target nox_ppm --alpha much", "--alpha must be"),
        ("ridge log.csv --target nox_ppm --where fuel_mg>999", "No row"),
        ("predict log.csv log.csv", "not a model file"),
    ],
)
def test_bad_input_gets_one_line(cli, log, arguments, message):
    failed = cli(*arguments.split())
    assert (failed.code, failed.out) == (2, "")
    assert message in failed.err
    assert len(failed.err.splitlines()) == 1


def test_pipes(cli, log):
    run = f"{sys.executable} -m fewterms"
    fit = f"cat log.csv | {run} ridge - --target nox_ppm --json > m.json"
    done = subprocess.run(
        f"{fit} && {run} predict m.json log.csv | head -1",
        shell=True,
        capture_output=True,
        text=True,
    )
    assert done.stdout == "time,prediction,lower,upper,valid\n"
    assert "Error" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [("--help", "numpy rich"), ("fit log.csv --target nox_ppm", "sklearn numba pandas matplotlib")],
)
def test_a_command_imports_only_what_it_needs(cli, log, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "fewterms", *arguments.split()]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    assert not {line.split()[-1] for line in lines} & set(unwanted.split())


@pytest.mark.parametrize("options", [[], ["--no-intercept"]])
def test_units_dont_spoil_the_default_ridge(cli, rng, options):
    X = rng.normal([0.002, 300], [0.0005, 10], (2000, 2))
    rows = np.column_stack([X, X @ [20_000, 0.5] + rng.normal(size=2000)])
    np.savetxt("si.csv", rows, delimiter=",", header="gap_m,T,y", comments="")
    cli("ridge", "si.csv", "--target", "y", *options, "--out", "m.json")
    np.testing.assert_allclose(ft.load("m.json")["coefficients"], [20_000, 0.5], rtol=0.02)


@pytest.mark.parametrize("n_rows", [3, 30])
def test_the_default_ridge_leaves_an_exact_law_unshrunk(cli, n_rows):
    with open("line.csv", "w") as file:
        file.write("x,y\n" + "".join(f"{i * i},{2 * i * i + 1}\n" for i in range(n_rows)))
    cli("ridge", "line.csv", "--target", "y", "--out", "m.json")
    np.testing.assert_allclose(ft.load("m.json")["coefficients"], [2], rtol=1e-6)


@pytest.fixture
def batches(cli, rng):
    recipe, flow = rng.choice([1.0, 2.0, 2.5, 10.0], 400), rng.uniform(0, 5, 400)
    y = flow + 4 * (recipe == 2) + rng.normal(0, 0.05, 400)
    frame = pd.DataFrame({"recipe": recipe, "flow": flow, "y": y})
    frame.to_csv("batches.csv", index=False)
    frame.to_csv("german.csv", index=False, sep=";", decimal=",", float_format="%.2f")
    frame.to_csv("meter.csv", index=False, float_format="%.4E")
    frame.to_parquet("batches.parquet")
    return frame


@pytest.mark.parametrize("source", ["batches.csv", "german.csv", "meter.csv", "batches.parquet"])
def test_numbers_that_are_named_as_categories_match_in_any_spelling(cli, batches, source):
    fitted = cli("fit", source, "--target", "y", "--categories", "Recipe", "--out", "model.json")
    assert '(recipe == "2")' in fitted.out.splitlines()[0]
    model = ft.load("model.json")
    assert model.levels == {"recipe": ("1", "2", "2.5", "10")}
    for rows in (batches, "batches.csv", "german.csv", "meter.csv", "batches.parquet"):
        np.testing.assert_allclose(model.predict(rows), batches.y, atol=0.25)


def test_a_word_among_a_category_s_numbers_is_one_more_level(cli, batches):
    batches.astype({"recipe": object}).replace({10.0: "trial"}).to_csv("mixed.csv", index=False)
    cli("fit", "mixed.csv", "--target", "y", "--categories", "recipe", "--out", "model.json")
    model = ft.load("model.json")
    assert set(model.levels["recipe"]) == {"1", "2", "2.5", "trial"}
    np.testing.assert_allclose(model.predict("mixed.csv"), batches.y, atol=0.25)


def test_exports_read_a_category_s_number_from_a_float(cli, batches):
    cli("fit", "batches.csv", "--target", "y", "--categories", "recipe", "--out", "model.json")
    expected = ft.load("model.json").predict(batches)
    with closing(sqlite3.connect(":memory:")) as database:
        batches.to_sql("log", database)
        query = f"SELECT {cli('export', 'model.json', '--to', 'sql').out}\nFROM log"
        np.testing.assert_allclose(pd.read_sql(query, database).iloc[:, 0], expected)
    module = {}
    exec(cli("export", "model.json", "--to", "python").out, module)
    for rows in (batches, batches.astype({"recipe": str})):
        np.testing.assert_allclose(list(map(module["predict"], rows.to_dict("records"))), expected)


@pytest.mark.parametrize(
    ("name", "message"),
    [("flow", "over 100 different values"), ("y", "isn't an input"), ("recipy", "'recipe'")],
)
def test_a_column_that_cannot_be_a_category_is_refused(cli, batches, name, message):
    assert message in cli("fit", "batches.csv", "--target", "y", "--categories", name).err

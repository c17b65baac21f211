import sqlite3
import traceback
from contextlib import closing

import duckdb
import numpy as np
import psycopg
import pytest

import fewterms as ft
from fewterms.models.files import to_json
from fewterms.models.run_reading import read_runs

ODD = 'flow "in"; %s -- x'
QUERY = "SELECT * FROM plant_readings WHERE tag LIKE 'a%' -- all of them\n;"


@pytest.fixture(scope="module")
def columns():
    rng = np.random.default_rng(0)
    flow, load = rng.normal(size=9000).round(3), rng.integers(50, size=9000)
    return {
        "id": np.arange(9000),
        ODD: flow,
        "load": load,
        "y": flow * 2 + load + rng.normal(size=9000),
    }


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgresql"])
def url(request, columns, tmp_path_factory):
    path = tmp_path_factory.mktemp("sql") / "plant.db"
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    values = ",".join(f"({i},{i if i % 7 else 'NULL'},'a',{f},{n},{y!r}e0)" for i, f, n, y in rows)
    statements = [
        "DROP TABLE IF EXISTS plant_readings",
        'CREATE TABLE plant_readings (id INT, batch INT, tag TEXT, "flow ""in""; %s -- x" '
        "NUMERIC(9, 3), load INT, y DOUBLE PRECISION)",
        f"INSERT INTO plant_readings VALUES {values}",
    ]
    if request.param == "postgresql":
        address = request.getfixturevalue("postgres_url")
        connection = psycopg.connect(address)
    else:
        address = f"{request.param}:///{path}"
        connection = (sqlite3 if request.param == "sqlite" else duckdb).connect(path)
    with closing(connection):
        for statement in statements:
            connection.execute(statement)
        connection.commit()
    return address


@pytest.mark.parametrize("split", [(), ("batch", 5), (ODD, 3), ("tag", 4)])
def test_a_query_gives_the_fit_of_its_rows(url, columns, split):
    model = ft.ridge(ft.sql(url, QUERY, *split), "y", [ODD, "load"])
    assert model.record.n_rows == 9000
    expected = ft.ridge(columns, "y", [ODD, "load"])["coefficients"]
    np.testing.assert_allclose(model["coefficients"], expected, rtol=1e-12)
    assert b"fewterms:fewterms" not in to_json(model)


@pytest.mark.parametrize("column", ["id", "load"])
def test_ordered_rows_have_their_positions_however_they_are_split(url, columns, column):
    source = ft.sql(url, QUERY, column, 4, order_by="id")
    model = ft.NarxRegressor(1).fit(source, "y", inputs=["load"])
    np.testing.assert_allclose(
        model.coef_, ft.NarxRegressor(1).fit(columns, "y", inputs=["load"]).coef_
    )


@pytest.mark.parametrize("kind", ["FLOAT8", "NUMERIC"])
def test_no_row_is_lost_where_the_ranges_column_is_nan(postgres_url, kind):
    key = f"CAST(CASE WHEN i % 3 = 0 THEN 'NaN' ELSE i::text END AS {kind})"
    query = f"SELECT {key} AS key, i AS x, i % 7 AS y FROM generate_series(1, 900) AS i"
    assert ft.ridge(ft.sql(postgres_url, query, "key", 6), "y", "x").record.n_rows == 900


def test_lags_need_an_order(url):
    with pytest.raises(ft.InputError, match="order_by"):
        ft.NarxRegressor().fit(ft.sql(url, QUERY), "y", inputs=["load"])


def test_an_empty_result_and_a_bad_query_are_told_apart(url):
    with pytest.raises(ft.InputError, match="has no rows"):
        ft.ridge(ft.sql(url, "SELECT * FROM plant_readings WHERE id < 0"), "y", "load")
    with pytest.raises(ft.InputError, match=r"query failed.*nowhere"):
        ft.ridge(ft.sql(url, "SELECT * FROM nowhere"), "y", "load")


def test_the_command_takes_a_query(url, cli):
    done = cli("ridge", url, "--query", QUERY, "--target", "y", "--inputs", "load")
    assert "fitted on 9,000 rows" in done.out


@pytest.mark.parametrize("password", ["s3cret", "s3cret%zz", "s3cret@x", "s3cret/x", "s3cret x"])
def test_a_password_is_never_shown(postgres_url, password):
    address = postgres_url.replace(":fewterms@", f":{password}@")
    with pytest.raises(ft.InputError) as caught:
        ft.ridge(ft.sql(address, "SELECT 1 AS y, 2 AS x"), "y", "x")
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))
    assert ":fewterms" not in repr(ft.sql(postgres_url, "SELECT 1"))


def test_a_missing_database_is_not_created(tmp_path):
    with pytest.raises(ft.InputError, match="no SQLite database"):
        ft.sql(f"sqlite:///{tmp_path}/absent.db", "SELECT 1")
    assert not list(tmp_path.iterdir())


def test_ranges_are_one_source_and_not_one_run_each(url):
    with pytest.raises(ft.InputError, match="Nothing says which run"):
        read_runs(ft.sql(url, QUERY, "id", 3), sensors=["load"])


def test_a_stray_word_in_a_later_range_has_its_row_in_that_range(url):
    query = "SELECT id, y, CASE WHEN id = 6000 THEN 'Bad' ELSE '1' END AS x FROM plant_readings"
    with pytest.raises(ft.InputError, match=r"\(range 3 of 'id'\), row 1, column 'x'"):
        ft.ridge(ft.sql(url, query, "id", 3, order_by="id"), "y", "x")

"""Files as loggers write them give the planted numbers, or a message that names the cause."""

import re
import shlex
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import fewterms as ft
from fewterms.data import delimited
from fewterms.data.blocks import Selection
from fewterms.data.partition import Kind
from fewterms.data.table import Table

VALUES = np.random.default_rng(0).normal([20, 4, -3], [3, 1, 2], (120, 3)).round(2)
ROW_NUMBERS = range(len(VALUES))
STAMPS = [f"2024-03-14 {8 + i // 60:02}:{i % 60:02}:00" for i in range(len(VALUES))]


def rows(cell=repr, clock=ROW_NUMBERS, separator=","):
    pairs = zip(clock, VALUES.tolist(), strict=True)
    return [separator.join([str(time), *map(cell, row)]) for time, row in pairs]


def saved(folder, content, name="log.csv"):
    (folder / name).write_text("\n".join(content) + "\n", encoding="utf-8")
    return folder / name


def numbers(source, names="aby"):
    return Table.open(source).map(Selection(tuple(names)), lambda block: block.X)


def restarted(block, body, every=40):
    starts = range(0, len(body), every)
    return [line for i in starts for line in [*block(i), *body[i : i + every]]]


def segment(i):
    text = f"Channels,3,,|Samples,{i},{i},{i}|X0,{i}.5,{i}.5,{i}.5|***End***,,,|t,a,b,y,Comment"
    return ["", *text.split("|")]


HEADER, DATED = "t,a,b,y", rows(clock=STAMPS)
BLOCKS = {
    "a wide line of the station": [
        '"TOA5","mast","CR6","x1"',
        HEADER,
        "TS,Deg C,m/s,mV",
        ",Avg,Avg,Smp",
        *DATED,
    ],
    "annotations": [
        "#group,false,false,false,false",
        "#datatype,dateTime,double,double,double",
        "#default,,,,",
        f",{HEADER}",
        *(f",{row}" for row in DATED),
    ],
    "settings with numbers": ["Rig,bench 4", "Gain,1,1,1", "Offset,0,0,0", HEADER, *rows()],
    "settings without labels": ["1,1,1,1", "0,0,0,0", "5,6,7,8", HEADER, *rows()],
    "a table of settings": ["Serial,Rate,Gain,Range", "7,10,1,5", HEADER, *rows()],
    "settings below the header": [HEADER, "Unit,V,V,V", "Gain,1,2,1", "-,-,-,-", *DATED],
    "ranges below the header": [HEADER, "20d,10V,5 bar,1kW", *DATED],
    "descriptions above the names": ["Clock,Inlet,Outlet,Power", HEADER, *DATED],
    "descriptions below the names": [HEADER, "Clock,Inlet,Outlet,Power", *DATED],
    "a long preamble": [*(f"Setting {i} = high" for i in range(700)), HEADER, *rows()],
    "a commented header": ["# Exported, 2024", "#", f"# {HEADER}", *DATED],
    "numpy's header": ["# t a b y", *rows(separator=" ")],
    "comsol's header": ["% Model: pump", "% t a b y", *rows(separator=" ")],
    "a label before the names": ["Procedure: least squares", "Data: t a b y", *rows(separator=" ")],
    "comments among the rows": [HEADER, *rows()[:50], "# paused, 5 min", *rows()[50:]],
    "an unwritten last column": [f"{HEADER},Comment", *rows()],
    "a rare last column": [f"{HEADER},Note", *rows()[:70], rows()[70] + ",ok", *rows()[71:]],
    "blank rows": [HEADER, *DATED[:30], ",,,", *DATED[30:60], " , ,,", *DATED[60:]],
    "segments": restarted(segment, rows()),
    "restarts": restarted(lambda i: [f"Started at 0{i}", HEADER, "s,K,bar,kW"], DATED),
}
DECORATIONS = {
    "a padded sign": lambda v: f"{'-' if v < 0 else '+'} {abs(v)}",
    "an apostrophe": "'{}".format,
    "a formula": '"=""{}"""'.format,
    "a sign at the end": lambda v: f"{abs(v)}{'-' * (v < 0)}",
    "fortran's exponent": lambda v: f"{v:.6E}".replace("E", "D"),
    "full-width digits": lambda v: "".join(chr(ord(c) + 0xFEE0) for c in str(v)),
    "degrees": "{} °C".format,
    "per cent": "{}%".format,
    "a unit with a digit": "{} m3/h".format,
    "a currency": "${}".format,
    "a unit and a decimal comma": lambda v: f'"{v} bar"'.replace(".", ","),
}
FORMS = BLOCKS | {name: [HEADER, *rows(cell)] for name, cell in DECORATIONS.items()}


@pytest.mark.parametrize("chunk", [2**20, 130])
@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_as_the_clean_file(tmp_path, monkeypatch, form, chunk):
    monkeypatch.setattr(delimited, "_CHUNK", chunk)
    table = Table.open(saved(tmp_path, FORMS[form]))
    np.testing.assert_array_equal(numbers(table), VALUES)
    assert table.counted().n_rows == len(VALUES)
    assert table.reduce("Counting", Selection((), labels=("t",)), len) == len(VALUES)
    assert {dict(table.schema())[name] for name in "aby"} == {Kind.NUMBER}


@pytest.mark.parametrize("form", [form for form in BLOCKS if "above the names" not in form])
def test_the_header_is_found_with_no_name_to_go_by(tmp_path, form):
    names = Table.open(saved(tmp_path, BLOCKS[form])).names()
    assert set("aby") <= set(names) or form == "a wide line of the station"


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("Date,2024-03-01|when,flow", "when,flow"),
        ("Start time,08:00|when,flow|UTC,m3/h", "when,flow"),
        ("Time zone,UTC|when,flow", "when,flow"),
        ("Site,Plant A|Timestamp,V", "Timestamp,V"),
        ("Site:,Plant A|h,m", "h,m"),
        ("Site,Plant A||h,m", "h,m"),
        ("Site,Plant A|TIMESTAMP,Level|TS,m", "TIMESTAMP,Level"),
        ("Sample time,Flow|UTC,litres a minute", "Sample time,Flow"),
    ],
)
def test_a_title_of_two_cells_is_no_header_of_two_columns(tmp_path, top, names):
    body = (f"{time},{value}" for time, value in zip(STAMPS, VALUES[:, 0], strict=True))
    table = Table.open(saved(tmp_path, [*top.split("|"), *body]))
    assert table.names() == names.split(",")
    np.testing.assert_array_equal(numbers(table, table.names()[1:]), VALUES[:, :1])


def test_the_command_finds_the_header_by_its_target(tmp_path, cli):
    path = saved(tmp_path, BLOCKS["descriptions below the names"])
    assert "*Inlet" in cli("ridge", path, "--target", "Power").out
    assert "*a" in cli("ridge", path, "--target", "y").out


@pytest.mark.parametrize(
    "footer",
    [
        [HEADER, ",Board: one,Chip: two,Chip: two"],
        ["Mittelwert,1,2,3", "Spread,1,2,3", "Std dev,1,2,3"],
        ["", *(f"Device {i}: ok" for i in range(30))],
    ],
)
def test_a_footer_is_left_out(tmp_path, footer):
    with pytest.warns(ft.DataWarning, match="footer"):
        np.testing.assert_array_equal(numbers(saved(tmp_path, [HEADER, *DATED, *footer])), VALUES)


@pytest.mark.parametrize("word", ["#DIV/0!", "#VALUE!", "-1.#IND"])
def test_a_failed_calculation_is_missing(tmp_path, word):
    read = numbers(saved(tmp_path, ["a,b,y", "1,2,3", f"{word},5,6", "7,8,9"]))
    np.testing.assert_array_equal(read, [[1, 2, 3], [np.nan, 5, 6], [7, 8, 9]])


def test_a_fault_in_the_first_row_is_not_taken_for_a_setting(tmp_path):
    content = ["a,b,y", "Bad,2.5,3.5", *(row.partition(",")[2] for row in rows())]
    with pytest.raises(ft.InputError, match="line 2, column 'a': 'Bad'"):
        numbers(saved(tmp_path, content))


def test_a_second_header_in_another_order_is_refused(tmp_path):
    with pytest.raises(ft.InputError, match="line 52, is a second header"):
        numbers(saved(tmp_path, [HEADER, *rows()[:50], "t,b,a,y", *rows()[50:]]))


def test_a_name_that_may_have_been_split_is_refused(tmp_path):
    for header, separator in [("t,a, in K,b,y", ","), ("t,a(1,2),b,y", ","), ("t a K b y", " ")]:
        with pytest.raises(ft.InputError, match="5 names, but the rows have 4 cells"):
            numbers(saved(tmp_path, [header, *rows(separator=separator)]))
    with pytest.warns(ft.DataWarning, match="end before 'status'"):
        read = numbers(saved(tmp_path, [f"{HEADER},status", *rows()]))
    np.testing.assert_array_equal(read, VALUES)


def test_a_title_above_rows_without_a_header_is_skipped_as_advised(tmp_path, cli):
    path = saved(tmp_path, ["Bench 4,run B", *rows()])
    assert "--skip-lines 1" in cli("ridge", path, "--target", "column4").err
    assert "column4 =" in cli("ridge", path, "--target", "column4", "--skip-lines", "1").out
    with pytest.warns(ft.DataWarning, match="no header"):
        read = numbers(ft.read(path, skip_lines=3), ["column2", "column3", "column4"])
    np.testing.assert_array_equal(read, VALUES[2:])
    with pytest.raises(ft.InputError, match="nothing below line 500"):
        numbers(ft.read(path, skip_lines=500))


@pytest.mark.parametrize("words", [("No", "Yes"), ("OFF", "ON")])
@pytest.mark.parametrize("as_frame", [False, True])
def test_a_switch_is_one_and_zero(tmp_path, words, as_frame):
    a, b = VALUES[:, 0], (VALUES[:, 1] > 4).astype(int)
    frame = pd.DataFrame({"a": a, "b": np.take(words, b), "y": 2 * a - 3 * b + 5})
    frame.to_csv(tmp_path / "log.csv", index=False)
    source = frame if as_frame else tmp_path / "log.csv"
    np.testing.assert_allclose(ft.Ridge(alpha=0).fit(source, "y").coef_, [2, -3])
    running = ft.read(source, where=f"b == {words[1]}")
    with pytest.warns(ft.DataWarning, match="constant"):
        assert ft.Ridge().fit(running, "y").model_.record.n_rows == b.sum()


@pytest.mark.parametrize(
    "cells",
    [
        ["on", "off"] * 150 + ["auto"],
        ["1A", "2B", "3C", "4A"] * 9,
        ["1st", "2nd"],
        ["0 Off", "1 Run"],
    ],
)
def test_labels_stay_text(tmp_path, cells):
    path = saved(tmp_path, ["a,mode", *(f"{i},{cell}" for i, cell in enumerate(cells))])
    assert Table.open(path).schema()[1] == ("mode", Kind.TEXT)


def test_off_among_readings_is_never_zero(tmp_path):
    paths = [
        saved(tmp_path, ["a,y", *[f"{a},{a != 'Off':d}"] * 30], f"{a}.csv") for a in (2, "Off")
    ]
    with pytest.raises(ft.InputError, match=r"on/off.*--missing"):
        ft.Ridge().fit(paths, "y")
    with pytest.raises(ft.InputError, match="'Off' is not a number"):
        numbers(saved(tmp_path, ["a,y", *["2.5,1"] * 30, "Off,2"]), "a")


@pytest.mark.parametrize("cells", [("289 W", "0.665 kW"), ("950", "1.2k"), ("5 mW", "5 MW")])
def test_mixed_units_are_refused_and_never_set_aside(tmp_path, cells):
    frame = pd.DataFrame({"a": VALUES[:, 0], "b": list(cells) * 60, "y": VALUES[:, 2]})
    frame.to_csv(tmp_path / "log.csv", index=False)
    for source in (frame, tmp_path / "log.csv"):
        with pytest.raises(ft.InputError, match=r"column 'b'.* in one unit"):
            ft.Ridge().fit(source, "y")


def test_files_in_different_units_are_refused(tmp_path):
    paths = [saved(tmp_path, [HEADER, *rows(f"{{}} {u}".format)], f"{u}.csv") for u in ("W", "kW")]
    with pytest.raises(ft.InputError, match=r"is in W in .*W\.csv, but in kW"):
        ft.Ridge().fit(paths, "y")


def test_a_unit_that_first_shows_below_the_head(tmp_path):
    path = saved(tmp_path, ["a,b", *["1,"] * 3000, *["2,0", "2,3.5 bar"] * 20])
    assert numbers(path, "b")[-2:, 0].tolist() == [0, 3.5]


@pytest.mark.parametrize("word", ["Bad Input", "can't read", "<0.5", "---"])
def test_the_advice_for_a_word_works_in_a_shell(tmp_path, cli, word):
    path = saved(tmp_path, [HEADER, *rows("{} °C".format), f"120,{word},1 °C,2 °C"])
    advice = re.search(r"(--missing .*) \(in Python", cli("ridge", path, "--target", "y").err)[1]
    assert "fitted on 120 rows" in cli("ridge", path, "--target", "y", *shlex.split(advice)).out


@pytest.mark.parametrize("cell", ["17.08 °C", "12.5 (est. 2)", '"3,25"', "2024-03-14"])
def test_a_reading_is_not_offered_as_a_missing_value(tmp_path, cell):
    with pytest.raises(ft.InputError, match="line 122, column 'a'") as error:
        numbers(saved(tmp_path, [HEADER, *rows(), f"120,{cell},1,2"]))
    assert "--missing" not in str(error.value)


REMARKS = ["ok", '6" pipe', '"two\nlines"', '"a, ""b""\n\nc"', '""', 'it\'s 2" or 3"', '"x,"']


@settings(max_examples=40)
@given(st.lists(st.sampled_from(REMARKS), min_size=120, max_size=120), st.integers(40, 400))
def test_quotes_may_lie_on_any_border_of_a_chunk(tmp_path_factory, remarks, chunk):
    content = [f"{HEADER},remark", *map(",".join, zip(rows(), remarks, strict=True))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_CHUNK", chunk)
        read = numbers(saved(tmp_path_factory.mktemp("quotes"), content))
    np.testing.assert_array_equal(read, VALUES)


def workbook(path, lines):
    book = openpyxl.Workbook()
    for line in lines:
        cells = line.split(",")
        book.active.append([float(c) if re.fullmatch(r"-?[\d.]+", c) else c or None for c in cells])
    book.save(path)
    return path


@pytest.mark.parametrize("form", ["settings with numbers", "segments", "degrees", "restarts"])
def test_a_workbook_reads_alike(tmp_path, form):
    np.testing.assert_array_equal(numbers(workbook(tmp_path / "log.xlsx", FORMS[form])), VALUES)


def test_a_workbook_whose_zip_headers_disagree(tmp_path):
    path = workbook(tmp_path / "log.xlsx", [HEADER, *rows()])
    content = bytearray(path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        for part in archive.infolist():
            content[part.header_offset + 10] ^= 1
    path.write_bytes(content)
    np.testing.assert_array_equal(numbers(path), VALUES)


@pytest.mark.parametrize("name", ["log.csv", "log.xlsx"])
def test_a_time_that_goes_back_names_its_true_line(tmp_path, monkeypatch, name):
    monkeypatch.setattr(delimited, "_CHUNK", 300)
    content = ["Bench 4", HEADER, "", *DATED[:30], "", "", HEADER, *DATED[30:80], ",,,"]
    content += [f"{STAMPS[70]},1,2,3", *DATED[80:]]
    path = saved(tmp_path, content) if name == "log.csv" else workbook(tmp_path / name, content)
    with pytest.raises(ft.InputError, match="line 88 is out of order"):
        ft.NarxRegressor(input_lags=1, output_lags=0).fit(ft.read(path, time="t"), "y")

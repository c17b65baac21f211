"""Every Python and shell example in the manual runs, a page at a time, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fewterms as ft

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
@pytest.mark.filterwarnings("ignore::fewterms.errors.DataWarning")
def test_the_examples_run(page, tmp_path, monkeypatch):
    blocks = BLOCK.findall(page.read_text())
    if any("../shared" in code for _, code in blocks):
        if not (ROOT.parent / "shared").is_dir():
            pytest.skip("the public data sets aren't in ../shared/data")
        (tmp_path / "shared").symlink_to(ROOT.parent / "shared")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    namespace = {"__name__": "example"}
    for language, code in blocks:
        if language == "python":
            exec(code, namespace)
        else:
            done = subprocess.run(["bash", "-e", "-c", code], capture_output=True, text=True)
            assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", ft.__all__)
def test_every_public_name_loads_and_is_described(name):
    assert getattr(ft, name).__doc__

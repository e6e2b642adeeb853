"""The manual's examples run, and its links resolve."""

import annotationlib
import inspect
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

import dercast
from dercast.cli import COMMANDS

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK_PATTERN = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SETUP_MARKER = "-m venv"


def read_page(page):
    return page.read_text(encoding="utf-8")


def find_examples(page):
    blocks = CODE_BLOCK_PATTERN.findall(read_page(page))
    return [(kind, code) for kind, code in blocks if kind in ("sh", "python") and SETUP_MARKER not in code]


def find_anchors(page):
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK_PATTERN.sub("", read_page(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.skipif(os.name == "nt", reason="the examples are written for a POSIX shell")
@pytest.mark.parametrize("page", list(filter(find_examples, MANUAL)), ids=lambda page: page.stem)
def test_examples_run_in_order(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    namespace = {}
    for kind, code in find_examples(page):
        if kind == "python":
            exec(code, namespace)
        else:
            process = subprocess.run(["bash", "-eo", "pipefail", "-c", code], capture_output=True, text=True)
            assert process.returncode == 0, f"{code}\n{process.stderr}"


@pytest.mark.parametrize("page", sorted({*MANUAL, *ROOT.glob("*.md")}), ids=lambda page: page.stem)
def test_links_resolve(page):
    broken_links = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", CODE_BLOCK_PATTERN.sub("", read_page(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in find_anchors(target)):
            broken_links.append(link)
    assert broken_links == []


def test_readme_lists_every_page():
    assert [page.name for page in MANUAL[1:] if f"(docs/{page.name})" not in read_page(MANUAL[0])] == []


def test_reference_lists_every_command_name_and_key():
    keys = dercast.Estimate("id", None, "no-hypothesis").to_dict()
    reference = read_page(ROOT / "docs" / "reference.md")
    names = (*COMMANDS, *dercast.__all__, *keys)
    assert [name for name in names if not re.search(rf"`{name}`|^{name}\(", reference, re.MULTILINE)] == []


def test_reference_signatures_match_the_code():
    _, block = CODE_BLOCK_PATTERN.findall(read_page(ROOT / "docs" / "reference.md"))[0]
    for group_name, parameters in re.findall(r"^([A-Z]+) += (.*)", block, re.MULTILINE):
        block = block.replace(group_name, parameters)
    documented = {}
    for name, parameters in re.findall(r"^(\w+)\((.*?)\)(?= ->|$)", block, re.MULTILINE | re.DOTALL):
        inherited = documented[name.removesuffix("_many")] if parameters.startswith("...") else set()
        documented[name] = inherited | set(re.findall(r"(?:^|[\s*])([a-z_]+)", parameters))
    actual = {
        name: set(
            inspect.signature(
                getattr(dercast, name), annotation_format=annotationlib.Format.STRING
            ).parameters
        )
        for name in {*documented, *COMMANDS}
    }
    assert documented == actual


def test_manual_lists_every_error_code():
    source = "".join(map(read_page, (ROOT / "src").rglob("*.py")))
    manual = "".join(map(read_page, MANUAL))
    assert {code for code in re.findall(r'\bcode ?= ?"(\w+)"', source) if f"`{code}`" not in manual} == set()

"""The docs' examples run, their links lead somewhere, and the reference is complete."""

import os
import re
import subprocess
import sys
import sysconfig

import pytest
import typer

import lutsmith
from lutsmith import limits
from lutsmith.cli.main import app

from support.pages import ROOT, examples
from support.tools import need

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
REFERENCE = (ROOT / "docs" / "reference.md").read_text("utf-8")
SETS_UP = re.compile(r"^(make|git|pip|python3? -m (pip|venv)) ", re.MULTILINE)  # CI itself starts with those


def runnable(page):
    return [(language, text) for language, text in examples(page) if not SETS_UP.search(text)]


@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
def test_the_examples_run_in_order_in_an_empty_folder(tmp_path, page):
    need("bash", "cc")
    (folder := tmp_path / "empty").mkdir()
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    # A mirror that is no address makes any download fail at once.
    environment = os.environ | {"PATH": path, "LUTSMITH_CACHE": str(tmp_path), "LUTSMITH_MIRROR": "offline"}
    for language, text in runnable(page):
        command = ["bash", "-euo", "pipefail", "-c", text] if language == "sh" else [sys.executable, "-c", text]
        result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        assert result.returncode == 0, text + result.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_reference_has_every_command_and_option_and_no_others():
    sections = dict(re.findall(r"^### `?(\w+).*?\n(.*?)(?=^##)", REFERENCE, re.MULTILINE | re.DOTALL))

    def named(section):
        return set(re.findall(r"--[a-z][a-z-]*", sections[section]))

    commands = typer.main.get_command(app).commands
    options = {
        name: {flag for option in command.params for flag in option.opts + option.secondary_opts if "--" in flag}
        for name, command in commands.items()
    }
    for name, flags in options.items():
        assert flags <= named(name) | named("Shared"), name
        assert named(name) <= set().union(*options.values()), name


def test_the_reference_has_every_public_name_and_parameter():
    for name in lutsmith.__all__:
        assert re.search(rf"`(lutsmith\.)?{name}\b", REFERENCE), name
        if name.endswith("Classifier"):
            assert not [key for key in getattr(lutsmith, name)().get_params() if f"`{key}`" not in REFERENCE], name


def test_the_reference_states_every_limit():
    section = REFERENCE.partition("## Limits")[2]
    for name, limit in vars(limits).items():
        if name.startswith("MAX_"):
            assert f"| {limit >> 30} GiB |" in section if "BYTES" in name else f"| {limit:,} |" in section, name

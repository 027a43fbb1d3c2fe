"""The manual's examples run as they stand, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    ("page", "language", "program"),
    [
        ("commands.md", "sh", ["bash", "-e"]),
        ("learning.md", "sh", ["bash", "-e"]),
        ("report.md", "sh", ["bash", "-e"]),
        ("fuzzy.md", "sh", ["bash", "-e"]),
        ("python.md", "python", [sys.executable]),
        ("data.md", "python", [sys.executable]),
        ("fuzzy.md", "python", [sys.executable]),
    ],
)
def test_the_examples_run(tmp_path, page, language, program):
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    code = "\n".join(block for block in blocks if "scripts/benchmarks" not in block)
    assert code
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run([*program, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_has_its_file_and_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor

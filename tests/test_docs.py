import doctest
import inspect
import os
import pathlib
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from factories import EXAMPLES, ROOT

import mmengine_music as mm

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SEPARATELY_TESTED_PAGES = "recipes", "pretrained"  # see test_recipes.py and pretrained/
CODE_BLOCK_PATTERN = re.compile(r"^```(bash|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if CODE_BLOCK_PATTERN.search(page.read_text()) and page.stem not in SEPARATELY_TESTED_PAGES
    ],
    ids=lambda page: page.stem,
)
@pytest.mark.slow
def test_the_code_blocks_of_a_page_run_without_error(page, tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, command in ("bash", ["bash", "-ec"]), ("python", [sys.executable, "-c"]):
        code = "".join(
            block
            for block_language, block in CODE_BLOCK_PATTERN.findall(page.read_text())
            if block_language == language
        )
        result = subprocess.run([*command, code], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_link_targets_and_anchors_exist(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_api_reference_is_up_to_date():
    tool_globals = runpy.run_path(ROOT / "tools/write_reference.py")
    assert tool_globals["PAGE"].read_text("utf-8") == tool_globals["build_reference"](), "run tools/write_reference.py"


def iter_public_members():
    for name in sorted({*mm.__all__} - {"pretrained"}):  # tests/pretrained runs the example of `mm.pretrained`
        public_object = getattr(mm, name)
        yield name, public_object
        if name in ("Store", "Model"):
            yield from (
                (f"{name}.{member_name}", member)
                for member_name, member in vars(public_object).items()
                if is_public_method(member_name, member)
            )


def is_public_method(name, member):
    return inspect.isfunction(member) and not name.startswith("_")


@pytest.mark.parametrize(
    ("name", "public_object"), [*iter_public_members()], ids=lambda value: value if isinstance(value, str) else ""
)
def test_each_public_name_is_documented_with_an_example_that_runs(
    name, public_object, examples_store, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(EXAMPLES)
    shutil.copytree(examples_store, "songs")
    namespace = {"mm": mm, "np": np, "pathlib": pathlib, "songs": mm.open_store("songs")}
    examples = doctest.DocTestParser().get_doctest(inspect.getdoc(public_object), namespace, name, None, None)
    failure_count, example_count = doctest.DocTestRunner().run(examples)
    assert example_count and not failure_count
    if inspect.isfunction(public_object):
        signature = inspect.signature(public_object)
        documented_parameters = re.findall(
            r"^([\w, ]+?)(?: :.*)?$", inspect.getdoc(public_object).partition("Parameters\n")[2], re.MULTILINE
        )
        assert set(signature.parameters) - {"self"} <= set(", ".join(documented_parameters).split(", "))
        assert signature.return_annotation is None or "Returns\n" in inspect.getdoc(public_object)

import ast

import pytest
from factories import ROOT

from mmengine_music.engine.features.built_in import BUILT_IN_EXTRACTORS
from mmengine_music.kernels.lyrics import GROUP_SLICES

ENGINE_PACKAGES = (
    "base extractor audio lyrics features inputs store identity run dataset duplicates search learn export report "
    "tagging bench"
)
LAYERS = ["kernels", *(f"engine.{name}" for name in ENGINE_PACKAGES.split()), "bindings", "cli"]


def get_layer(module_parts):
    """Return the layer of a module. `module_parts` is its dotted name as a list, without `mmengine_music`."""
    if module_parts[:1] == ["engine"]:
        return ".".join(module_parts[:2])
    return module_parts[0] if module_parts[:1] in (["kernels"], ["cli"]) else "bindings"


def find_imported_modules(module_parts, source):
    """Yield the name parts of each `mmengine_music` import in `source`, including lazy and function-level imports."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            parent_parts = ["mmengine_music", *module_parts][: -node.level] if getattr(node, "level", 0) else []
            parent_parts += node.module.split(".") if getattr(node, "module", None) else []
            names = ([*parent_parts, *alias.name.split(".")] for alias in node.names)
            yield from (name[1:] for name in names if name[0] == "mmengine_music")


def find_upward_imports(module_parts, source):
    layer_index = LAYERS.index(get_layer(module_parts))
    return [
        ".".join(name)
        for name in find_imported_modules(module_parts, source)
        if LAYERS.index(get_layer(name)) > layer_index
    ]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_package_imports_only_from_lower_layers(layer):
    paths = list(ROOT.joinpath(*layer.split(".")).rglob("*.py"))
    assert paths
    for path in paths:
        module_parts = [name for name in path.relative_to(ROOT).with_suffix("").parts if name != "bindings"]
        assert find_upward_imports(module_parts, path.read_text("utf-8")) == [], path


def test_the_command_uses_only_the_public_api():
    for path in (ROOT / "cli").glob("*.py"):
        for module_parts in find_imported_modules(["cli", path.stem], path.read_text("utf-8")):
            assert module_parts[:1] in ([], ["cli"], ["constants"], ["formatting"]), path


def test_every_engine_module_belongs_to_a_layer():
    names = {path.relative_to(ROOT / "engine").parts[0] for path in (ROOT / "engine").rglob("*.py")}
    assert names == {"__init__.py", *ENGINE_PACKAGES.split()}


@pytest.mark.parametrize("source", ["def load():\n    from ..run import batch", "lazy from ..run import batch"])
def test_a_lazy_or_function_level_upward_import_is_detected(source):
    assert find_upward_imports(["engine", "store", "reader"], source) == ["engine.run.batch"]


def test_the_scanned_set_widths_match_the_kernel_output_slices():
    width_by_set = {
        name: len(feature_set.values)
        for name, feature_set in BUILT_IN_EXTRACTORS.items()
        if feature_set.needs == "scan" and feature_set.values
    }
    assert width_by_set == {name: column_slice.stop - column_slice.start for name, column_slice in GROUP_SLICES.items()}

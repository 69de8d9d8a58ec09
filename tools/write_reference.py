"""Write docs/api.md from the docstrings of the public names."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from textwrap import dedent
from typing import Any

import mmengine_music as mm

PAGE = Path(__file__).parent.parent / "docs" / "api.md"
HEADER = """# API reference

This page is made from the docstrings by `tools/write_reference.py`. The examples assume `import mmengine_music as mm`,
`import numpy as np`, `import pathlib`, and a store `songs` that was extracted from `examples/`.
"""


def _format_entries(text: str) -> str:
    """Format a numpydoc list of `name : type` entries with indented descriptions as a Markdown list."""
    lines = []
    for entry in re.split(r"\n(?=\S)", text):
        header, _, description = entry.partition("\n")
        name, _, type_name = header.partition(" : ")
        is_name = re.fullmatch(r"\w+(, \w+)*", name)
        body = " ".join(description.split())
        lines.append(f"- {f'`{name}`' if is_name else name}{type_name and f' ({type_name})'}{body and f': {body}'}")
    return "\n".join(lines)


def _format_docstring(documented_object: Any) -> Iterator[str]:
    summary, *sections = re.split(r"\n+(\w+)\n-{3,}\n", inspect.getdoc(documented_object) or "")
    yield summary
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        yield f"```pycon\n{dedent(text)}\n```" if title == "Examples" else f"{title}:\n\n{_format_entries(text)}"


def _format_signature(name: str, function: Any) -> str:
    parameters = [
        parameter for parameter in inspect.signature(function).parameters.values() if parameter.name != "self"
    ]
    return f"`{name}{inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])}`"


def _format_section(name: str, documented_object: Any, heading_prefix: str) -> Iterator[str]:
    yield f"{heading_prefix} {name}"
    if inspect.isfunction(documented_object) or "Parameters\n" in (documented_object.__doc__ or ""):
        yield _format_signature(name, documented_object)
    yield from _format_docstring(documented_object)
    for member_name, member in vars(documented_object).items() if inspect.isclass(documented_object) else ():
        if not member_name.startswith("_") and isinstance(member, property) and member.__doc__:
            yield f"`{name}.{member_name}`: {inspect.getdoc(member)}"
    for member_name, member in vars(documented_object).items() if inspect.isclass(documented_object) else ():
        if not member_name.startswith("_") and inspect.isfunction(member) and member.__doc__:
            yield from _format_section(f"{name}.{member_name}", member, "###")


def build_reference() -> str:
    names = sorted(mm.__all__, key=lambda name: (name[0].isupper(), name))
    categories = {"Functions": str.islower, "Classes": str.isupper}
    index_lines = [
        f"{category}: " + ", ".join(f"[{name}](#{name.lower()})" for name in names if is_in_category(name[0]))
        for category, is_in_category in categories.items()
    ]
    sections = (block for name in names for block in _format_section(name, getattr(mm, name), "##"))
    return "\n\n".join([HEADER.strip(), *index_lines, *sections]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(build_reference(), "utf-8")

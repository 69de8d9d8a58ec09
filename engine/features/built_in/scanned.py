"""Lyrics sets that the text kernel computes together, in a single scan of a batch."""

from operator import methodcaller

from ...extractor.interface import BuiltInExtractor


def create_scan_extractor(name: str, value_names: str, group: str | None = None) -> BuiltInExtractor:
    """Create an extractor from space-separated `value_names`. A `/` prefix marks a dependence on line breaks."""
    tokens = value_names.split()
    compute = methodcaller(
        "get_group_values", name, [index for index, token in enumerate(tokens) if token.startswith("/")]
    )
    names = tuple(token.removeprefix("/") for token in tokens)
    return BuiltInExtractor(name, compute, "lyrics", names, needs="scan", revision=2, family="style", group=group)

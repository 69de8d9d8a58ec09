"""The size limit for lyrics."""

from ..base.errors import InputError

MAX_LYRICS_BYTES = 1_000_000
TOO_LONG_MESSAGE = "text size is over 1 MB, the limit for a song's lyrics"


def check_text_size(text: str) -> None:
    if (
        len(text) > MAX_LYRICS_BYTES // 4
        and len(text[: MAX_LYRICS_BYTES + 1].encode(errors="replace")) > MAX_LYRICS_BYTES
    ):
        raise InputError(TOO_LONG_MESSAGE)

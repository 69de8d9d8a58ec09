"""Fuzz the lyrics cleaner and the text kernel. Install with MMENGINE_BOUNDS_CHECKS=1 first.

python tools/fuzz_lyrics.py SECONDS [SEED]
"""

import faulthandler
import random
import sys
import time
from pathlib import Path

import mmengine_music as mm

SEED_TEXTS = [path.read_text("utf-8") for path in (Path(__file__).parent.parent / "examples").glob("*/*.txt")]
FRAGMENTS = [
    *"'*[]<>:.\n\r\t -&;$\\019aİȺ’е\u0301\u200b\ud800\U0010ffff",
    *(
        "n't",
        "in'",
        "'s",
        "gonna",
        "f**k",
        "[00:01.5]",
        "<00:02>",
        "3 Contributors",
        " Lyrics",
        "Embed",
        "&#0;",
        "&#x10FFFF;",
    ),
    *("You might also like", "See A LiveGet tickets as low as $1", "\n\n", "th", "ooo", "a ", "a\n"),
]


def generate_mutated_text(rng: random.Random) -> str:
    text = rng.choice(["", rng.choice(SEED_TEXTS)])
    for _ in range(rng.randint(1, 40)):
        fragment = "".join(rng.choice([*FRAGMENTS, chr(rng.randrange(1, 0x110000))]) for _ in range(rng.randint(1, 3)))
        repeat_count = rng.randint(1, 200_000) if rng.random() < 0.0005 else rng.choice([1, 1, 1, 3, 70])
        offset = rng.randint(0, len(text))
        text = text[:offset] + fragment * repeat_count + text[offset + rng.randint(0, 3) :]
    return text


def main(duration_seconds: float, seed: int) -> None:
    errors: list[object] = []
    sys.unraisablehook = errors.append  # receives the bounds-check failures raised without the GIL
    rng, deadline, text_count = random.Random(seed), time.monotonic() + duration_seconds, 0
    while time.monotonic() < deadline:
        text_count += 1
        text = generate_mutated_text(rng)
        faulthandler.dump_traceback_later(20, exit=True)
        try:
            mm.lyrics_features(text, features="lyrics+terms")
        except mm.MusicError as error:
            errors += [] if "over 1 MB" in str(error) else [error]
        if errors:
            sys.exit(f"text {text_count} of seed {seed}: {errors[0]}")
    print(f"{text_count:,} texts, no crash and no hang")


if __name__ == "__main__":
    main(float(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 0)

"""Markup and annotations are removed from lyrics, and sung lines that resemble them are kept."""

import pytest
from factories import assert_same_bits
from hypothesis import given
from hypothesis import strategies as st

import mmengine_music as mm
from mmengine_music.engine.lyrics.cleaning.pipeline import clean_lyrics
from mmengine_music.kernels.lyrics import contains

LINES = ["I hung a lantern by the door", "And swept the floor", "The kettle sang all night", "I kept the light"]
SONG, TRANSLATIONS = "\n".join(LINES), ["我在门边挂起灯笼", "扫去地上的灰", "水壶整夜歌唱", "我留着灯"]


def format_lines(template):
    return "\n".join(
        template.format(line=line, n=index + 1, translation=TRANSLATIONS[index]) for index, line in enumerate(LINES)
    )


ANNOTATED_VARIANTS = {
    "vtt": "WEBVTT\nKind: captions\n\nNOTE a remark\n\n"
    + format_lines("c{n}\n00:0{n}.000 --> 00:0{n}.900 align:start\n<v Mill>♪ <c.red>{line}</c> ♪\n"),
    "srt with translation": format_lines(
        '{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{{\\an8}}<font color="red">{line}</font>\n{translation}\n'
    ),
    "sbv": format_lines("0:00:0{n}.000,0:00:0{n}.900\n{line}\n"),
    "ass": "[Script Info]\nTitle: a\n[Events]\n"
    + format_lines("Dialogue: 0,0:00:0{n}.00,0:00:0{n}.90,Default,,0,0,0,,{{\\k20}}{line}"),
    "ttml": '<?xml version="1.0"?>\n<tt xmlns="urn:a" xmlns:ttm="urn:b"><head><title>Mill</title></head><body><div>'
    + format_lines('<p>\n <span>{line}</span><span ttm:role="x-translation">la la</span></p>')
    + "</div></body></tt>",
    "html": '<div class="lyrics"><!-- usage --><p>' + format_lines("<b>{line}</b><BR>") + "</p></div>",
    "escaped html": format_lines("&lt;i&gt;{line}&lt;/i&gt;"),
    "terminal colours": format_lines("\x1b[1;32m{line}\x1b[0m"),
    "voices": format_lines("[00:0{n}.00]F: {line}"),
    "two timestamps per line": "[00:01.00]{}[00:02.00]{}\n[00:03.00]{} [00:04.00]{}".format(*LINES),
    "word timestamps": format_lines("[00:0{n}.00]{line}")
    .replace(" ", " [00:00.50]")
    .replace("lantern", "lan[00:00.60]tern"),
    "translation in a block": format_lines("[00:0{n}.00]{line}")
    + "\n"
    + format_lines("[00:0{n}.00]otra frase numero {n}"),
    "translation after a timestamped line": format_lines("[00:0{n}.00]{line}\n{translation}"),
    "licence notice": f"{SONG}\n[...]\n\nUnfortunately, we are not licensed to display the full lyrics for this song "
    "at the moment.\nHopefully we will be able to in the future.",
    "credits": f"Title: Lantern\nLyrics by: A. Mill\nWords and Music by Ann Mill\n{SONG}\n"
    "Writer(s): A. Mill\nSource: a site",
    "notices": f"{SONG}\nLyrics © Mill Music\nLyrics from www.example.com\nThanks to Ann for adding these lyrics.",
    "chords": "Capo 2\nIntro: G C D\ne|--3--2--0--|\n" + format_lines("F#m7   Bbsus4 | C/G (x2)\n{line}"),
    "plain chords": format_lines("G C D\n{line}"),
    "inline chords": "{title: Lantern}\n" + format_lines("[G]{line}[D7]"),
    "directions": "**Verse One**\n"
    + format_lines("{line} (x{n})")
    + "\n\nCHORUS x2\n(Guitar solo)\nRepeat chorus to fade",
    "direction before a line": f"Chorus: {SONG} 2x",
    "slashes": " / ".join(LINES),
    "a stray NUL": SONG.replace("lantern", "lan\0tern") + "\0\0\0",
}


@pytest.mark.parametrize("variant_name", ANNOTATED_VARIANTS)
def test_annotations_do_not_change_the_lyrics_features(variant_name):
    assert_same_bits(mm.lyrics_features(ANNOTATED_VARIANTS[variant_name]), mm.lyrics_features(SONG))


@pytest.mark.parametrize(
    "line",
    [
        *("Chorus of angels over the mill", "Bridge over the river", "Break", "Solo", "Hook", "Repeat after me"),
        *("Written by the wind", "Music by the sea", "A B C D E F G", "Am", "My old 4x4", "Say it two times"),
        *("I love you <3 and you > me", "Night / day", "He said: go", "Instrumental in my fall", "NA", "夜の川"),
    ],
)
def test_a_sung_line_is_kept(line):
    for text in f"{line}\n{SONG}", f"{SONG}\n{line}\n{SONG}\n{line}":
        assert clean_lyrics(text) == text


def test_two_lines_with_the_same_timestamp_are_both_kept():
    assert clean_lyrics(format_lines("[00:0{n}.00]{line}") + "\n[00:04.00]so did I").split("\n") == [*LINES, "so did I"]


def test_removing_timestamps_does_not_concatenate_words():
    assert clean_lyrics("[00:01.00]hello[00:02.00]world") == "hello world"


@pytest.mark.parametrize(
    "text",
    [
        "NA",
        "n/a",
        "(Instrumental)",
        "This song is an instrumental",
        "[00:01.00]纯音乐，请欣赏",
        "Lyrics not available",
        "Lyrics for this song have yet to be released. Please check back once the song has been released.",
    ],
)
def test_a_placeholder_has_no_words(text):
    assert mm.lyrics_features(text, features="terms") == {"terms": {}}


@pytest.mark.parametrize(
    ("fragment", "expected_fragment", "removed_count"),
    [
        ("G ", "G ", 0),
        ("A\n", "", 0),
        ("<i>", "", 0),
        ("<rt>", "<rt>", 0),
        ("<a b=", "<a b=", 0),
        ("(x2) ", "(x2) ", 0),
        ("0:00:01.000,0:00:02.000\n", "", 0),
        ("Written by Ann Mill\n", "Written by Ann Mill\n", 8),  # only the first and last four lines count as credits
        ("雨", "雨", 0),
        ("雨\na\n", "雨\na\n", 0),
        (" / ", " \n ", 0),
        ("[00:01]a ", "a ", 0),
    ],
)
def test_cleaning_terminates_on_long_repeated_markup(fragment, expected_fragment, removed_count):
    repeat_count = 900_000 // len(fragment.encode())
    actual = clean_lyrics(fragment * repeat_count + "</b>")
    expected = expected_fragment * (repeat_count - removed_count)
    # Compared as bytes, because pytest's diff of two strings this long is very slow.
    assert actual.encode() == expected.encode()


def test_lines_in_two_alternating_scripts_are_all_kept():
    lyrics = "\n".join(f"{line}\n우리 함께 걸어요" for line in LINES)
    assert clean_lyrics(lyrics) == lyrics


@given(st.text("ab é", max_size=80), st.text("ab ", min_size=1, max_size=5))
def test_the_phrase_search_equals_the_in_operator(text, phrase):
    assert contains(text, phrase) == (phrase in text)

"""End-to-end tests of the HTML pages in Chromium."""

import os
import shutil

import pytest
from factories import EXAMPLES, VERSE, write_table, write_text
from playwright.sync_api import expect, sync_playwright

import mmengine_music as mm
from mmengine_music.engine.bench.synthesis import synthesize_lyrics

MOBILE_OPTIONS = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
SONG_COUNT = 300


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert path, "install Chromium, or set CHROMIUM to its path"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def open_page(browser):
    page_errors = []

    def open_file(path, **options):
        page = browser.new_page(**options)
        page.on("pageerror", page_errors.append)
        page.goto(path.as_uri())
        return page

    yield open_file
    for context in browser.contexts:
        context.close()
    assert page_errors == []


@pytest.fixture(scope="module")
def map_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("map")
    rows = [(index, text, f"Song {index}", f"band {index % 20}") for index, text in enumerate(synthesize_lyrics(299))]
    rows.append(("x", write_text(directory / "b-side.txt"), "Don’t Leave Malmö " + "again " * 12, "Bjørk"))
    mm.extract(write_table(directory / "a.csv", [("id", "lyrics", "title", "artist"), *rows]), directory / "store")
    mm.show(directory / "store", directory / "map.html")
    return directory / "map.html"


def get_view(page):
    return page.evaluate("[view.zoom, view.x, view.y]")


def get_position(page, row):
    return page.evaluate("row => [getScreenX(row), getScreenY(row)]", row)


def test_a_pinch_gesture_zooms_without_selecting_a_song(open_page, map_path):
    page = open_page(map_path, **MOBILE_OPTIONS)
    session = page.context.new_cdp_session(page)
    for event_type, touch_offset in ("touchStart", 30), ("touchMove", 60), ("touchMove", 90), ("touchEnd", 0):
        points = [{"x": 195 + sign * touch_offset, "y": 200, "id": sign + 1} for sign in (-1, 1) if touch_offset]
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})
    assert get_view(page)[0] == pytest.approx(3, rel=0.05)
    expect(page.locator("#song")).to_be_empty()


def test_keys_and_buttons_zoom_and_back_undoes_a_reset(open_page, map_path):
    page = open_page(map_path)
    for key in "+", "+", "-", "ArrowRight":
        page.keyboard.press(key)
    page.get_by_label("Zoom in").click()
    zoom, x, _ = view = get_view(page)
    assert (zoom, x > 0) == (2.25, True)
    page.get_by_text("Reset").click()
    assert get_view(page) == [1, 0, 0]
    page.go_back()
    assert get_view(page) == view
    page.get_by_label("Search").press("+")
    assert get_view(page) == view


def test_dragging_keeps_at_least_one_song_in_the_viewport(open_page, map_path):
    page = open_page(map_path)
    for _ in range(6):
        page.keyboard.press("+")
        page.mouse.move(800, 600)
        page.mouse.down()
        page.mouse.move(10, 100, steps=2)
        page.mouse.up()
    assert page.evaluate("rows.some((row) => drawPoint(row, 0))")


def test_search_lists_all_matches_and_folds_accents_and_apostrophes(open_page, map_path):
    page = open_page(map_path)
    matches = page.locator("#matches button")
    for query in "don't malmo", "dont", "bjork", "b-side":
        page.get_by_label("Search").fill(query)
        expect(matches).to_have_count(1)
    page.get_by_label("Search").fill("song")
    matches.last.scroll_into_view_if_needed()
    expect(matches).to_have_count(SONG_COUNT - 1)
    expect(page.locator("#legend")).to_contain_text("The 12 most frequent of 21")


def test_a_tap_during_a_search_selects_the_match_and_shows_its_details(open_page, map_path):
    page = open_page(map_path, **MOBILE_OPTIONS)
    page.get_by_label("Search").fill("malmo")
    x, y = get_position(page, SONG_COUNT - 1)
    page.touchscreen.tap(x + 8, y + 8)
    heading = page.locator("#song h2").first
    expect(heading).to_contain_text("Malmö")
    expect(heading).to_be_in_viewport()
    page.locator("#song button").first.click()
    expect(heading).not_to_contain_text("Malmö")
    page.go_back()
    expect(heading).to_contain_text("Malmö")


def test_the_tooltip_stays_inside_the_map(open_page, map_path):
    page = open_page(map_path, viewport=MOBILE_OPTIONS["viewport"])
    page.get_by_label("Search").fill("malmo")
    page.mouse.move(*get_position(page, SONG_COUNT - 1))
    expect(page.locator("#tooltip")).to_be_in_viewport(ratio=1)


def test_the_report_and_the_song_page_do_not_overflow_a_mobile_viewport(open_page, tmp_path, lyrics_store):
    mm.evaluate(lyrics_store, features="rhyme+counts", folds=3, report=tmp_path / "report.html")
    mm.show(EXAMPLES / "folk/ferry-bell.mp3", tmp_path / "song.html")
    report_page, song_page = (open_page(tmp_path / name, **MOBILE_OPTIONS) for name in ("report.html", "song.html"))
    assert [page.evaluate("document.documentElement.scrollWidth") for page in (report_page, song_page)] == [390, 390]
    expect(report_page.locator(".score")).to_be_in_viewport()
    expect(report_page.get_by_text("The most confused pairs")).to_be_visible()


def test_the_song_page_shows_a_notice_for_lyrics_without_line_breaks(open_page, tmp_path):
    mm.show(write_text(tmp_path / "a.txt", VERSE.replace("\n", " ")), tmp_path / "song.html")
    expect(open_page(tmp_path / "song.html").get_by_text("Rhymes cannot be marked")).to_be_visible()

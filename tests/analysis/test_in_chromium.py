"""The viewer and the report in a browser, at a phone's width and at a desktop's."""

import contextlib
import io
import itertools
import re
from urllib.parse import urlsplit

import numpy as np
import pytest
from msgspec.structs import replace

from gaitd.cli.main import main
from gaitd.kernels.control.state import state_dtype
from tests.support.browser import page_at
from tests.support.daemon import daemon, quick_hexapod
from tests.support.recordings import small_setup, toured, write, write_tour
from tests.support.viewer import viewer, viewer_with_a_browser
from tests.support.waiting import wait_until

pytestmark = pytest.mark.system
PHONE, DESKTOP = {"width": 390, "height": 700}, {"width": 900, "height": 500}


def orange_rows(page):
    """Of the picture beside or above the panel, as shares of its height. The T1 has orange parts."""
    import imageio.v3 as imageio

    panel, no_notice = page.locator(".banner").bounding_box(), ".mantine-Notification-root { display: none }"
    pixels = imageio.imread(io.BytesIO(page.screenshot(style=no_notice))).astype(int)
    pixels = pixels[:, : int(panel["x"])] if panel["x"] > 100 else pixels[: int(panel["y"])]
    return np.flatnonzero((pixels[..., 0] > pixels[..., 2] + 80).any(axis=1)) / len(pixels)


def choose(page, label, option):
    (box := page.get_by_role("combobox", name=label)).evaluate("element => element.scrollIntoView({block: 'end'})")
    box.dispatch_event("click")
    page.get_by_role("option", name=option, exact=True).dispatch_event("click")


def chart(page, title):
    return page.locator(".chart", has=page.get_by_text(title, exact=True))


def point_at(page, part, share):
    """The page redraws its charts, so this goes by place and not by element."""
    part.evaluate("element => element.scrollIntoView({block: 'end'})")
    box = part.bounding_box()
    page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 3)


def reading(page):
    return page.evaluate("""() => {
        const place = document.querySelector('.readings u:hover');
        return place && getComputedStyle(place, '::after').content }""")


def is_in_sight(part):
    return part.evaluate("""element => {
        const box = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)) }""")


@pytest.mark.parametrize("screen", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_a_recording_is_drawn_and_scrubbed(tmp_path, screen):
    fault, joint = next(tick for tick in toured("t1") if tick.status.fault), list(small_setup("t1").robot.joints)[-1]
    log = write(tmp_path / "a.mcap", replace(small_setup("t1"), simulated=True, harness=True), toured("t1"))
    with viewer(log) as url, page_at(url, **screen) as page:
        page.get_by_text(f"tick {fault.index - 100}").wait_for()
        wait_until(lambda: len(orange_rows(page)), 60)
        assert orange_rows(page).min() > 0.02 and 0.6 < orange_rows(page).max() < 0.98  # down to its knees
        assert "a harness catches the robot" in page.locator(".caveat").inner_text()
        page.get_by_role("button", name="Fault").dispatch_event("click")
        page.get_by_text(f"Fault: {fault.status.fault}").wait_for()
        point_at(page, chart(page, joint).locator(".readings"), 0.9)
        wait_until(lambda: re.fullmatch(r'"-0\.\d+ s: target -?[\d.e-]+, measured -?[\d.e-]+"', reading(page) or ""))
        assert is_in_sight(page.locator(".why"))
        page.get_by_role("button", name="-1").dispatch_event("click")
        page.locator(".mode", has_text="Walking").wait_for()
        point_at(page, page.locator(".modes .plot"), 50 / len(toured("t1")))
        page.mouse.down()
        page.locator(".mode", has_text="rising").wait_for()
        page.mouse.up()
        assert 45 <= int(page.locator(".banner .key").inner_text().split()[-1]) <= 55


def test_what_was_not_measured_is_not_drawn(tmp_path):
    def without_a_knee(tick):
        state = np.frombuffer(tick.state, state_dtype(23)).copy()
        state["joints"]["age_s"][0, knee] = 1.0
        state["joints"]["voltage_v"] = 0
        return replace(tick, state=state.tobytes())

    knee = list(small_setup("t1").robot.joints).index("Left_Knee_Pitch")
    log = write(tmp_path / "a.mcap", small_setup("t1"), map(without_a_knee, toured("t1")[:40]), chunk_ticks=10)
    log.write_bytes(log.read_bytes()[:-3000])
    with viewer(log) as url, page_at(url, **DESKTOP) as page:
        page.get_by_text("Left_Knee_Pitch: no value").wait_for()  # it is silent, and has no target without power
        assert "cut short" in page.locator(".caveat").inner_text()
        choose(page, "Joint", "Waist")
        assert chart(page, "Waist").locator(".key").inner_text() == "measured"
        choose(page, "Plot", "joint voltage, V")
        page.get_by_text("Waist voltage: no value").wait_for()


def test_it_gets_in_by_what_it_is_started_with_and_not_by_the_bare_port(tmp_path):
    with viewer_with_a_browser(tmp_path) as (url, arguments):
        root = f"http://{urlsplit(url).netloc}/"
        with page_at(arguments, height=300, may_fetch=root) as page:
            page.locator(".mode", has_text="PlayDead").wait_for()  # which comes over the WebSocket
            choose(page, "Joint", "Waist")
            chart(page, "Waist").wait_for()
            with page.context.browser.new_page(viewport=PHONE) as other:
                other.goto(url)
                chart(other, "Left_Knee_Pitch").wait_for(timeout=120_000)
            page.reload()
            chart(page, "Waist").wait_for()
            assert page.goto(root).status == 403
            assert "the whole link" in page.content()


def test_a_daemon_is_followed_through_a_restart_and_no_longer_than_the_viewer_runs(tmp_path):
    def top_title():
        return page.locator(".mode:visible").last.inner_text()

    arguments, joint = (tmp_path, quick_hexapod(tmp_path), "--sim"), "left_rear_pitch"
    with contextlib.ExitStack() as first, contextlib.ExitStack() as viewing:
        running = first.enter_context(daemon(*arguments))
        with page_at(viewing.enter_context(viewer("--state-dir", running.state_dir)), 390, 400) as page:
            page.locator(".mode", has_text="PlayDead").wait_for()
            running.client.estop()
            page.get_by_text("Fault: emergency stop").wait_for()
            first.close()
            page.locator(".mode", has_text="No daemon").wait_for()
            curve = chart(page, "right_front_knee").locator(".plot").inner_text()
            choose(page, "Joint", joint)
            assert chart(page, joint).locator(".plot").inner_text() != curve
            with daemon(*arguments):
                wait_until(lambda: top_title() == "PlayDead", 60)
                chart(page, joint).wait_for()
                viewing.close()
                wait_until(lambda: top_title() == "Not live", 60)


def test_the_report_is_legible(tmp_path):
    assert main(["report", str(write_tour(tmp_path / "a.mcap")), "--out", str(tmp_path / "a.html")]) == 0
    with page_at((tmp_path / "a.html").as_uri()) as page:
        assert "actuator error" in page.locator(".verdict.bad").inner_text()
        widths = page.eval_on_selector_all(".fault .curve", "curves => curves.map(curve => curve.getBBox().width)")
        assert len(widths) > 15 and min(widths) > 50
        for width in (1300, 390):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            boxes = page.eval_on_selector_all(
                ".chart",
                "all => all.map(one => [...one.querySelectorAll('.time')].map(t => t.getBoundingClientRect()))",
            )
            for labels in ([box for box in row if box["width"]] for row in boxes):
                assert len(labels) > 1 and all(box["height"] >= 11 for box in labels)
                assert all(a["right"] < b["left"] for a, b in itertools.pairwise(labels))
            heights = page.eval_on_selector_all(".numbers td", "cells => cells.map(cell => cell.offsetHeight)")
            assert max(heights) < 35
            point_at(page, chart(page, "Body").locator(".readings"), 0.5)
            assert re.match(r'"\d+\.\d\d s: roll .*, pitch .*, tilt ', reading(page))

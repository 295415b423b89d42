"""The report in Chromium: its viewer, a narrow window and printing, all offline."""

import io
import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from PIL import Image
from scans import image, make_cohort, run, save_all

from jbss_cli.io.meshes import fsaverage5
from jbss_cli.report import viewer

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

WARM = """canvas => {
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d"), columns = [];
  copy.drawImage(canvas, 0, 0);
  const {data} = copy.getImageData(0, 0, canvas.width, canvas.height);
  for (let at = 0; at < data.length; at += 4)
    if (data[at] - data[at + 2] > 80) columns.push(at / 4 % canvas.width / canvas.width);
  return columns;
}"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)


@pytest.fixture
def visit(browser):
    events, addresses = [], []

    def open_report(result, width=1280):
        page = browser.new_page(viewport={"width": width, "height": 800})
        for kind in ("console", "pageerror", "request"):
            page.on(kind, lambda event: events.append(getattr(event, "url", event)))
        addresses.append((result.folder / "report.html").as_uri())
        page.goto(addresses[-1])
        page.wait_for_selector("#viewer[data-shown]")
        return page

    yield open_report
    assert events == addresses


def choose(page, component, subject, threshold=2):
    page.select_option("[data-role=component]", index=component)
    page.select_option("[data-role=subject]", index=subject)
    if page.is_visible("[data-role=threshold]"):
        page.fill("[data-role=threshold]", str(threshold))
    page.wait_for_selector(f'#viewer[data-shown="{component} {subject} {threshold}"]')


def warm(page, side, view=-1):
    return page.locator(f"[data-role={side}] canvas").nth(view).evaluate(WARM)


def leftward(result):
    return int(nib.as_closest_canonical(result.group_maps).get_fdata()[2, 6, 4].argmax())


@pytest.mark.parametrize("flip", [1, -1])
def test_the_viewer_shows_the_chosen_map(flip, visit, cohort):
    cohort.volumes[3] = (
        np.roll(cohort.volumes[3], 1, axis=0) * cohort.mask[..., None] + cohort.volumes[3] / 9
    )
    turn = np.array([[0, flip], [1, 1], [2, 1]])
    result = run(
        save_all(Path("s"), [image(v).as_reoriented(turn) for v in cohort.volumes]), report=True
    )
    page = visit(result)
    choose(page, leftward(result), 0)
    group, first = warm(page, "group"), warm(page, "own")
    assert np.mean(group) < 0.4
    assert page.locator("[data-role=group] .left").last.inner_text() == "L"
    assert "mm" in page.inner_text("[data-role=group] .note")
    choose(page, leftward(result), 3)
    assert np.mean(warm(page, "own")) > np.mean(first) + 0.03
    choose(page, leftward(result), 3, threshold=5)
    assert 0 < len(warm(page, "group")) < len(group) / 1.5

    place = page.locator("[data-role=group] .place").last
    page.fill("input[name=z]", "0")
    page.wait_for_function("place => place.textContent === 'z = -18'", arg=place.element_handle())
    assert not warm(page, "group")
    page.locator("[data-role=own] canvas").first.click()
    page.wait_for_function(
        "place => /z = [27]$/.test(place.textContent)", arg=place.element_handle()
    )


def test_a_subject_for_whom_there_was_no_room(visit, monkeypatch):
    monkeypatch.setattr(viewer, "_FOR_ALL", 1)
    turn = np.array([[1, -1], [2, 1], [0, -1]])
    result = run(
        save_all(Path("s"), [image(v).as_reoriented(turn) for v in make_cohort().volumes]),
        report=True,
    )
    page = visit(result)
    choose(page, leftward(result), 2)
    assert page.is_visible("[data-role=absent]")
    page.set_input_files("[data-role=file]", "out/subjects/sub-3_components.nii.gz")
    page.wait_for_selector("[data-role=own] canvas")
    assert np.mean(warm(page, "own")) == pytest.approx(np.mean(warm(page, "group")), abs=0.02)


def test_a_surface_is_drawn_on_its_own_side(visit):
    points, rng = fsaverage5("infl").points, np.random.default_rng(0)
    front = (points[:, 1] > np.quantile(points[:, 1], 0.9)) * 9
    for k, side in np.ndindex(3, 2):
        data = np.random.default_rng(k).normal(size=(20, 1)) * front * (1 - side) + rng.normal(
            size=(20, 10242)
        )
        arrays = [*map(nib.gifti.GiftiDataArray, data.astype("f4"))]
        nib.save(nib.GiftiImage(darrays=arrays), f"sub-{k}_hemi-{'LR'[side]}_bold.func.gii")
    page = visit(run(sorted(Path().glob("*.gii")), n_components=1, report=True))
    places = page.locator("[data-role=group] .place").all_inner_texts()
    assert places == ["left, lateral", "left, medial", "right, medial", "right, lateral"]
    assert page.locator("[data-role=group] .left").all_inner_texts() == ["A", "P", "A", "P"]
    assert np.mean(warm(page, "group", 0)) < 0.3 < 0.7 < np.mean(warm(page, "group", 1))
    assert not warm(page, "group", 3)


def test_parcels_and_the_temporal_domain(visit, cohort, files):
    for k, matrix in enumerate(cohort.matrices):
        np.save(f"{k}.npy", matrix)
    result = run(sorted(Path().glob("*.npy")), time_axis=0, report=True)
    page = visit(result)
    choose(page, 1, 2)
    peak = result.group_matrix[1].argmax() + 1
    assert page.inner_text("[data-role=group] .note").endswith(f"at location {peak}")
    page = visit(run(files, "in_time", domain="temporal", report=True))
    assert page.locator("[data-role=own] canvas").count() == 3
    assert "Time course of the group" in page.inner_text("#c1")


def test_a_narrow_window_and_users_text(visit, files):
    files[0] = files[0].rename(files[0].with_name("<b>x&y" + "long" * 12 + ".nii.gz"))
    page = visit(run(files, report=True), width=420)
    page.click("summary")
    assert page.locator("td").first.is_visible()
    assert any(text.startswith("<b>x&y") for text in page.locator("td").all_inner_texts())
    assert page.locator("b").count() == 0
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")
    heights = "spans => spans.map(span => span.getBoundingClientRect().height)"
    assert max(page.locator(".slice span, .x span, .y span, .bar span").evaluate_all(heights)) < 20
    page.click("nav >> text=Methods")
    assert page.locator("nav").bounding_box()["y"] == 0


def test_printing_keeps_colours_and_the_whole_command(visit, files):
    excluded = [f"sub-{k}" for k in (3, 4)]
    page = visit(run(files, report=True, exclude=excluded), width=700)
    page.locator("pre").evaluate("pre => { pre.textContent = pre.textContent.repeat(40); }")
    page.emulate_media(media="print")
    assert page.locator("pre").evaluate("pre => pre.scrollHeight <= pre.clientHeight")
    assert not page.is_visible("nav")
    assert (
        page.evaluate("getComputedStyle(document.querySelector('.pairs td')).printColorAdjust")
        == "exact"
    )
    bar = np.asarray(
        Image.open(io.BytesIO(page.locator("#c1 .bar img").first.screenshot()))
    ).astype(int)
    assert (bar[5, 5, 2] > 200, bar[5, -5, 0] > 200, bar[5, -5, 2] < 150) == (True, True, True)
    assert page.pdf().count(b"/Subtype /Image") > 10

import io

import numpy as np
import pytest
from PIL import Image

from tests.report.made import MARKUP, OTHER_NAMES

PHONE = 360
# What each kind's page has to say, and whether it has pictures.
KINDS = {
    "colour": ("1 image with several labels", True),
    "findings": ("14 findings", True),
    "taught": ("1 lesson", True),
    "many labels": ("989 others", True),
    "large": ("64 ranks did", True),
    "noisy": ("15 images with several labels, and these are the first", True),
    "volumes": ("central slice", True),
    "rows": ("rows of 20 values", False),
    "one label": ("AUC needs images of two labels", False),
    "digits": ("It got every one right", True),
    "fuzzy": ("A neuro-fuzzy classifier", True),
    "no web": ("It is not error-free", True),
}
STICKING_OUT = """() => [...document.querySelectorAll("body *")].filter(each => {
    const box = each.getBoundingClientRect();
    return box.left < 0 || box.right > innerWidth;
}).map(each => each.outerHTML.slice(0, 80))"""


@pytest.fixture
def visit(browser, tmp_path):
    """Open some HTML as a lone file. It must ask for no other, and cause no message."""
    page, path, trouble = browser.new_page(viewport={"width": PHONE, "height": 700}), tmp_path / "report.html", []
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
    page.on("console", lambda message: trouble.append(message.text))

    def show(text):
        path.write_text(text, encoding="utf-8")
        page.goto(path.as_uri())
        return page, trouble

    yield show
    page.close()


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_page_stands_alone_and_fits_a_phone(visit, pages, kind):
    phrase, has_pictures = KINDS[kind]
    page, trouble = visit(pages(kind))
    assert len(pages(kind).encode()) < 2_000_000
    assert phrase in page.inner_text("body")
    widths = page.evaluate("Promise.all([...document.images].map(async each => (await each.decode(), each.width)))")
    assert bool(widths) == has_pictures == ("contains images" in page.inner_text("#privacy"))
    assert all(width > 50 for width in widths)
    assert page.evaluate(STICKING_OUT) == []
    assert trouble == []


def test_names_stay_text(visit, pages):
    page, _ = visit(pages("colour"))
    assert {MARKUP, *OTHER_NAMES} == set(page.locator(".matrix tbody bdi").all_inner_texts())
    assert f"{MARKUP}.png" in page.inner_text("#doubles figcaption")
    assert page.locator("script, [onerror], img:not([src^='data:image/png'])").count() == 0
    assert MARKUP in visit(pages("large"))[0].inner_text("#ranks")


def test_the_policy_would_stop_markup_that_got_through(visit, pages, tmp_path):
    Image.new("L", (4, 4)).save(tmp_path / "beside.png")
    page, trouble = visit(pages("rows").replace("<main>", "<script>window.ran = 1</script><img src=beside.png><main>"))
    assert page.evaluate("[window.ran, document.images[0].naturalWidth]") == [None, 0]
    assert sum("Content Security Policy" in line for line in trouble) == 2


def test_dark_on_a_dark_screen_but_light_in_print(visit, pages):
    page, _ = visit(pages("digits"))
    brightness = []
    for media, scheme in (("screen", "light"), ("screen", "dark"), ("print", "dark")):
        page.emulate_media(media=media, color_scheme=scheme)
        brightness.append(np.mean(Image.open(io.BytesIO(page.screenshot())).convert("L")))
    assert brightness[1] < 60 < 200 < min(brightness[::2])

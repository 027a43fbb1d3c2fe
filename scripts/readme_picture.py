"""Make docs/report.png from the top of a run's report. It needs Chromium on PATH, and the test extra.

    pnw train bloodmnist --out runs/bloodmnist
    python scripts/readme_picture.py runs/bloodmnist

The run's report.html is written again with --no-images, so that the picture holds none of the data.
"""

import io
import shutil
import sys
from argparse import ArgumentParser
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from pnw_hpc.cli import main as pnw

WIDTH, SCALE, MARGIN = 900, 2, 20
MOST_BYTES = 200_000


def screenshot(report: Path, chromium: str) -> Image.Image:
    """Down to the end of the held-out scores."""
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(viewport={"width": WIDTH, "height": 2000}, device_scale_factor=SCALE)
        page.goto(report.absolute().as_uri())
        box = page.locator("#scores").bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"] + MARGIN}
        return Image.open(io.BytesIO(page.screenshot(clip=clip))).convert("RGB")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent.parent / "docs" / "report.png")
    arguments = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("There is no chromium on PATH. Install it.")
    if status := pnw(["report", str(arguments.run), "--no-images"]):
        sys.exit(status)
    file = io.BytesIO()
    picture = screenshot(arguments.run / "report.html", chromium)
    picture.quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=1).save(file, "PNG", optimize=True)
    if file.tell() > MOST_BYTES:
        sys.exit(f"The picture has {file.tell():,} bytes, which is over {MOST_BYTES:,}. Lower SCALE.")
    arguments.out.write_bytes(file.getvalue())
    print(f"Wrote {arguments.out}, {file.tell():,} bytes")


if __name__ == "__main__":
    main()

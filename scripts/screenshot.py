"""Write docs/images/report.png from a real estimate of the bundled example. Needs Chromium on PATH."""

import io
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser, sync_playwright

ROOT = Path(__file__).parents[1]
MAX_BYTES = 200_000
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


def capture_screenshot(report: Path) -> bytes:
    """Return a PNG of the top of the page, with the riskiest turn selected."""
    with launch_chromium() as browser:
        page = browser.new_page(viewport={"width": 1160, "height": 600}, device_scale_factor=1.5)
        page.goto(report.as_uri())
        page.locator(".item").first.click()
        page.wait_for_function(
            "() => [...document.querySelectorAll('audio')].some(audio => audio.paused && audio.currentTime)"
        )
        page.evaluate("scrollTo(0, 0)")
        last_row = page.locator(".item").nth(4).bounding_box()
        clip = {"x": 0, "y": 0, "width": 1160, "height": last_row["y"] + last_row["height"]}
        image = Image.open(io.BytesIO(page.screenshot(full_page=True, clip=clip)))
    encoded = io.BytesIO()
    image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(encoded, "PNG", optimize=True)
    return encoded.getvalue()


def main() -> None:
    if not CHROMIUM:
        sys.exit("Chromium is not on PATH")
    with tempfile.TemporaryDirectory() as directory:
        report = Path(directory, "report.html")
        command = ["estimate", "examples/meeting.mp3", "--hypothesis", "examples/vendor.json"]
        subprocess.run([sys.executable, "-m", "dercast", *command, "--report", report], cwd=ROOT, check=True)
        screenshot = capture_screenshot(report)
    if len(screenshot) > MAX_BYTES:
        sys.exit(f"The screenshot has {len(screenshot):,} bytes; the limit is {MAX_BYTES:,}")
    output_path = ROOT / "docs" / "images" / "report.png"
    output_path.parent.mkdir(parents=True, exist_ok=True)
    output_path.write_bytes(screenshot)
    print(f"{output_path}: {len(screenshot):,} bytes")


if __name__ == "__main__":
    main()

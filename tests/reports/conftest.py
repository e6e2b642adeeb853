import pytest

from dercast.reports.writers import open_estimate_writers
from dercast.utils.output_files import OutputGuard


@pytest.fixture
def report_path(tmp_path):
    return tmp_path / "reports" / "out.html"


@pytest.fixture
def write_estimates():
    """Return a function that streams estimates to the writers that its keywords select."""

    def write(estimates, **options):
        with open_estimate_writers(OutputGuard([]), **options) as write_estimate:
            for estimate in estimates:
                write_estimate(estimate)

    return write


@pytest.fixture
def open_report(browser, report_path, write_estimates):
    """Return a function that opens the report, after writing it if estimates are passed.

    The test fails on a script error, a policy violation, or a request to a server other than `base_url`.
    """
    page = browser.new_page(viewport={"width": 1200, "height": 900})
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: "Content Security" in message.text and problems.append(message))

    def open_page(estimates=None, base_url=None, **options):
        if estimates is not None:
            write_estimates(estimates, report=report_path, **options)
        allowed_prefixes = ("file:", "blob:", "data:", base_url or "file:")
        page.on(
            "request", lambda request: request.url.startswith(allowed_prefixes) or problems.append(request)
        )
        page.goto(f"{base_url}/reports/out.html" if base_url else report_path.as_uri())
        return page

    yield open_page
    page.close()
    assert problems == []

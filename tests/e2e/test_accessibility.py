"""The check that every photographed page passes can fail, and leaves the window as it was."""

import pytest
from playwright.sync_api import expect

from fixtures import browser

PAGE = """<!doctype html>
<html lang="en"><meta name="color-scheme" content="light dark"><title>Sample</title>
<link rel="stylesheet" href="/style.css">
<main><h1>Sample</h1>{}</main>"""

STYLE = """body { background: Canvas }
.black { color: #000 }
@media (max-width: 400px) { .wide { display: none } }"""


def show(page, content, policy="default-src 'none'; style-src 'self'"):
    """Opens a page that the test itself answers, so nothing leaves the browser."""

    def answer(route):
        if route.request.url.endswith(".css"):
            route.fulfill(content_type="text/css", body=STYLE)
        else:
            headers = {"content-type": "text/html", "content-security-policy": policy}
            route.fulfill(headers=headers, body=PAGE.format(content))

    page.route("**/*", answer)
    page.goto("http://sample.localhost/")


@pytest.mark.parametrize(
    ("content", "finding"),
    [
        ("<input>", "light: label"),
        ('<p class="black">Unreadable at night</p>', "dark: color-contrast"),
        ('<button><span class="wide">Confirm</span></button>', "(?s)360 px.*button-name"),
    ],
)
def test_a_page_that_is_not_accessible_fails(page, content, finding):
    show(page, content)
    with pytest.raises(AssertionError, match=finding):
        browser.photograph(page, "sample")


def test_javascript_is_off_again_after_the_check(page):
    show(page, "<script>document.title = 'Scripted'</script>", policy="")

    browser.photograph(page, "sample")

    expect(page).to_have_title("Sample")
    page.reload()
    expect(page).to_have_title("Sample")
    assert page.evaluate("matchMedia('(scripting: none)').matches")

"""`countersign demo`, as someone meets it first."""

import json
import os
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from fixtures import browser, process
from fixtures.assistant import connected
from fixtures.gateway import binary


@pytest.fixture
def demo(tmp_path):
    """Starts the demo with one empty folder for its home, and checks that it stays empty."""

    @contextmanager
    def start(*options):
        places = dict.fromkeys(("HOME", "TMPDIR", "XDG_DATA_HOME", "XDG_STATE_HOME"), str(tmp_path))
        with subprocess.Popen(
            [binary(), "demo", *options],
            cwd=tmp_path,
            env={**os.environ, **places},
            stdout=subprocess.PIPE,
        ) as running:
            try:
                yield running
            finally:
                process.stop(running)
        assert running.returncode == 0
        assert list(tmp_path.iterdir()) == []

    return start


def test_the_tour_fits_three_screens_and_its_json_holds_the_replies(demo):
    with demo() as running:
        text = running.communicate(timeout=120)[0].decode()
    with demo("--json") as running:
        scenes = json.loads(running.communicate(timeout=120)[0])["scenes"]

    assert len(text.splitlines()) <= 72
    assert len(scenes) == 9
    for number, scene in enumerate(scenes, start=1):
        assert f"{number}. {scene['title']}\n" in text
    assert scenes[-1]["exchanges"][0]["reply"]["head"]["code"] == "policy_fault"


def test_the_served_demo_takes_a_browser_and_an_mcp_client(demo, page):
    with demo("--serve", "--port", "0", "--json") as running:
        served = json.loads(running.stdout.readline())
        support = served["people"]["support"]

        page.goto(served["card_url"])
        browser.sign_in(page, support["person_token"])
        expect(page.locator("main")).to_contain_text("19.90")
        browser.photograph(page, "demo-card")
        browser.press(page, "Confirm")

        with connected(served["url"], support["assistant_token"], "stdio") as assistant:
            status = assistant.status(served["card_url"].rpartition("/")[2])
        assert status.outcomes == {"1001": ("accepted", "verified")}

        # Until then the page reloads itself.
        expect(page.get_by_role("status")).to_contain_text("Finished")
        refund_url = status.data["records"][0]["created"]["url"]
        with page.context.expect_page() as new_tab:
            page.locator(f'a[href="{refund_url}"]').press("Enter")
        expect(new_tab.value.get_by_role("cell", name="19.90")).to_be_visible()
        browser.photograph(new_tab.value, "demo-shop")


def test_a_refund_leads_with_what_the_decision_needs_and_a_repeat_says_so(demo, page):
    with demo("--serve", "--port", "0", "--json") as running:
        served = json.loads(running.stdout.readline())
        support = served["people"]["support"]
        page.goto(served["card_url"])
        browser.sign_in(page, support["person_token"])
        inputs = {"amount": 12.17, "reason": "Two more cups were chipped"}

        with connected(served["url"], support["assistant_token"], "stdio") as assistant:
            first = assistant.propose("refund_order", ids=["1004"], inputs=inputs)
            page.goto(first.head["url"])
            sentence = "Refund 12.17 EUR on order 1004 to Tomás Reyes"
            expect(page.get_by_role("heading", level=1)).to_have_text(sentence)
            expect(page.locator(".context")).to_contain_text("order total 54.00")
            expect(page.locator(".context")).to_contain_text("earlier refunds 9.00")
            expect(page.locator(".similar")).to_have_count(0)
            browser.photograph(page, "refund")
            browser.press(page, "Confirm")
            assistant.settled(first)
            again = assistant.propose("refund_order", ids=["1004"], inputs=inputs)

        page.goto(again.head["url"])
        expect(page.locator(".similar")).to_contain_text(sentence)
        expect(page.locator(".context")).to_contain_text("earlier refunds 21.17")
        page.emulate_media(color_scheme="dark")
        browser.photograph(page, "refund-again-dark")
        browser.follow(page, page.get_by_role("link", name="Countersign"))
        expect(page.locator("main")).to_contain_text(sentence)
        browser.photograph(page, "refund-inbox-dark")


def test_a_large_refund_goes_from_support_to_finance_and_back(demo, page):
    with demo("--serve", "--port", "0", "--json") as running:
        served = json.loads(running.stdout.readline())
        support, finance = served["people"]["support"], served["people"]["finance"]
        inputs = {"amount": 249, "reason": "The boiler leaks"}

        with connected(served["url"], support["assistant_token"], "stdio") as assistant:
            proposal = assistant.propose("refund_order", ids=["1002"], inputs=inputs)
            page.goto(proposal.head["url"])
            browser.sign_in(page, support["person_token"])
            expect(page.locator("main")).to_contain_text("finance")
            browser.photograph(page, "refund-needs-finance")
            browser.press(page, "Confirm")

            page.context.clear_cookies()
            page.goto(proposal.head["url"])
            browser.sign_in(page, finance["person_token"])
            browser.press(page, "Approve")

            assert assistant.settled(proposal).outcomes == {"1002": ("accepted", "verified")}

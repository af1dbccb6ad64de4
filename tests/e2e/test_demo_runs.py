"""The demo's process with several screens and its durable job, on the card page."""

import pytest
from playwright.sync_api import expect

from fixtures import browser
from fixtures.assistant import connected
from fixtures.demo import served_demo


@pytest.fixture(scope="module")
def served():
    with served_demo() as served:
        yield served


@pytest.fixture
def assistant(served, page):
    """Support's assistant, with support signed in on `page`."""
    support = served["people"]["support"]
    page.goto(served["cards_url"])
    browser.sign_in(page, support["person_token"])
    with connected(served["url"], support["assistant_token"]) as assistant:
        yield assistant


def answer(page, assistant, proposal, button):
    page.goto(proposal.head["url"])
    browser.press(page, button)
    return assistant.settled(proposal)


def test_an_exchange_takes_a_second_card_that_shows_the_shops_quote(page, assistant):
    first = assistant.propose("exchange_order", ids=["1001"], inputs={"reason": "It leaks"})
    run = answer(page, assistant, first, "Confirm").data["run"]
    expect(page.get_by_role("status")).to_contain_text("Paused")
    assert assistant.call("read_order", id="1008").code == "not_found"

    second = assistant.call("run_process", run=run, inputs={"charge_postage": True})
    page.goto(second.head["url"])
    expect(page.locator(".screen")).to_contain_text("4.90")
    browser.photograph(page, "run-form")
    assert answer(page, assistant, second, "Confirm").head["status"] == "finished"

    expect(page.get_by_role("status")).to_contain_text("Order 1008 replaces order 1001.")
    assert assistant.call("read_order", id="1008").data["total"] == 4.9


def test_a_job_waits_until_the_person_starts_it_in_the_shop(page, assistant):
    proposal = assistant.propose("send_invoices", ids=["1001", "1002"])
    held = answer(page, assistant, proposal, "Confirm and hold")
    assert held.head["status"] == "job_on_hold"
    expect(page.get_by_role("status")).to_contain_text("On hold")
    expect(page.locator(".records .badge")).to_have_text(["Step accepted"] * 2)
    browser.photograph(page, "run-job")

    page.goto(held.data["job"]["url"])
    browser.press(page, "Start job")
    assert assistant.settled(proposal).data["job"]["state"] == "done"


def test_confirm_and_start_starts_the_job(page, assistant):
    proposal = assistant.propose("send_invoices", ids=["1004"])
    assert answer(page, assistant, proposal, "Confirm and start").data["job"]["state"] == "done"

"""The history, and the pages around a card, in a real browser with no JavaScript and no mouse."""

import threading

import pytest
from playwright.sync_api import expect

from fixtures import browser
from fixtures.assistant import connected
from fixtures.demo import served_demo


def sign_in_at(page, url, user):
    page.goto(url)
    browser.sign_in(page, user.account.person_token)


def type_into(page, label, text):
    browser.tab_to(page, page.get_by_label(label))
    page.keyboard.insert_text(text)


@pytest.fixture
def shop(page):
    """Support's assistant in a demo of its own, with support signed in on `page`."""
    with served_demo() as served:
        support = served["people"]["support"]
        page.goto(served["cards_url"])
        browser.sign_in(page, support["person_token"])
        with connected(served["url"], support["assistant_token"]) as assistant:
            yield assistant


def confirm(page, assistant, proposal, button="Confirm"):
    page.goto(proposal.head["url"])
    browser.press(page, button)
    expect(page.locator(browser.RELOADS_SOON)).to_have_count(0)
    return assistant.settled(proposal)


@browser.at_both_widths
def test_one_orders_refund_is_found_and_what_waits_is_listed(shop, page):
    for order in ("1004", "1001", "1002"):
        inputs = {"amount": 5, "reason": "Damaged"}
        confirm(page, shop, shop.propose("refund_order", ids=[order], inputs=inputs))
    confirm(page, shop, shop.propose("send_invoices", ids=["1001", "1002"]), "Confirm and hold")
    confirm(page, shop, shop.propose("exchange_order", ids=["1001"], inputs={"reason": "Leaks"}))

    browser.follow(page, page.get_by_role("link", name="History"))
    expect(page.locator(".past")).to_have_count(5)
    browser.photograph_as_is(page, "history")
    type_into(page, "Record", "1004")
    browser.press(page, "Search")
    expect(page.locator(".past")).to_have_count(1)
    expect(page.locator(".past")).to_contain_text("1004")

    page.goto(f"{page.url.partition('?')[0]}?record=1004&from=2030-02-02&to=2030-02-01")
    expect(page.get_by_role("alert")).to_contain_text("later than")
    expect(page.get_by_label("Record")).to_have_value("1004")
    browser.photograph_as_is(page, "history-bad-search")

    browser.follow(page, page.get_by_role("link", name="Waiting", exact=True))
    expect(page.locator(".past")).to_have_count(2)
    browser.photograph_as_is(page, "waiting-runs")
    job = page.get_by_role("link", name="Open the job to start it").get_attribute("href")
    assert "/jobs/" in job


def test_a_typed_answer_is_kept(shop, page):
    question = {"question": "Why?", "choices": ["Damaged", "Late"], "allow_other": True}
    page.goto(shop.call("ask_user", **question).head["url"])
    type_into(page, "Or another answer", "It never came")
    browser.press(page, "Damaged")
    expect(page.get_by_role("textbox")).to_have_value("It never came")
    browser.photograph(page, "question-kept")

    (cookie,) = page.context.cookies()
    page.context.clear_cookies()
    browser.press(page, "Send answer")
    expect(page.get_by_role("textbox")).to_have_value("It never came")
    browser.photograph(page, "question-signed-out")
    page.context.add_cookies([cookie])
    browser.press(page, "Send answer")
    browser.press(page, "Send answer")

    assert shop.call("ask_user", **question).data["answer"] == "It never came"


@browser.at_both_widths
def test_a_run_is_watched_and_then_undone_from_the_history(member, project, proxy, page):
    proposal = member.assistant.propose("close_tasks", filter={"project": project.id})
    sign_in_at(page, proposal.head["url"], member)
    held, go_on = threading.Event(), threading.Event()

    def hold_the_second_write(exchange):
        if exchange.is_write and len(proxy.writes()) == 2:
            held.set()
            go_on.wait(60)

    proxy.meanwhile = hold_the_second_write
    try:
        member.account.confirm(proposal.head["card"])
        assert held.wait(60)
        page.goto(f"{proposal.head['url']}?still")
        expect(page.get_by_role("progressbar", name="1 of 3")).to_be_visible()
    finally:
        go_on.set()
    member.assistant.settled(proposal)
    browser.photograph_as_is(page, "running")

    browser.follow(page, page.get_by_role("link", name="History"))
    type_into(page, "Record", project.task(2))
    browser.press(page, "Search")
    browser.photograph_as_is(page, "history-undo")
    browser.follow(page, page.get_by_role("link", name="Undo"))
    browser.photograph_as_is(page, "action-undo")
    browser.press(page, "Propose an undo")
    assert set(project.states().values()) == {"closed"}
    browser.press(page, "Confirm")

    expect(page.get_by_role("status")).to_contain_text("Finished")
    assert set(project.states().values()) == {"open"}


def test_a_colleagues_card_leads_to_its_person_whose_token_was_revoked(
    gitea, own_stage, project, page
):
    tokens = gitea.api_by_password("member", gitea.people["member"].password)
    token = tokens.post("/users/member/tokens", name="to-be-revoked", scopes=["all"])
    stage = own_stage()
    member = stage.add("member", token["sha1"])
    proposal = member.assistant.propose("close_tasks", ids=[project.task(1)])
    sign_in_at(page, proposal.head["url"], stage["owner"])
    browser.photograph(page, "no-such-card")
    browser.press(page, "Switch account")
    browser.sign_in(page, member.account.person_token)
    tokens.delete(f"/users/member/tokens/{token['id']}")

    browser.press(page, "Confirm")

    browser.photograph(page, "revoked")
    browser.follow(page, page.get_by_role("link", name="Connect the application"))
    browser.photograph(page, "connection-revoked")
    type_into(page, "API token", gitea.people["member"].token)
    browser.press(page, "Save token")
    expect(page.get_by_role("heading")).to_have_text("The application is connected")

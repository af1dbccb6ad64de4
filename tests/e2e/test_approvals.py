"""A card that needs a second person, from the proposal to the receipt, in two browsers."""

from typing import Any

from playwright.sync_api import expect

from fixtures import browser

RULE = """
[[approvals]]
process = "close_tasks"
role = "lead"
"""


@browser.at_both_widths
def test_a_second_person_approves_in_their_own_browser(
    gitea: Any, own_stage: Any, project: Any, proxy: Any, page: Any, chromium: Any
) -> None:
    lead = gitea.people["owner"].id
    stage = own_stage(f'[facts]\nroles = "configuration"\n[people.{lead}]\nroles = ["lead"]')
    settings = stage.gateway.config.with_name("standard.toml")
    settings.write_text(settings.read_text() + RULE)
    stage.gateway.stop()
    stage.gateway.start()
    member, owner = stage["member"], stage["owner"]
    proposal = member.assistant.propose("close_tasks", ids=[project.task(it) for it in (1, 2, 3)])

    page.goto(proposal.head["url"])
    browser.sign_in(page, member.account.person_token)
    expect(page.locator(".approval")).to_contain_text("This needs a second person")
    browser.tab_to(page, page.get_by_text("Leave something out"))
    page.keyboard.press("Enter")
    page.get_by_role("checkbox", name=project.task(3)).press("Space")
    browser.photograph_as_is(page, "approval-ahead")
    browser.press(page, "Confirm")
    expect(page.locator("main")).to_contain_text("Waiting for approval")
    browser.photograph_as_is(page, "approval-waiting")
    assert proxy.writes() == []

    with browser.window(chromium, page.viewport_size["width"]) as theirs:
        theirs.goto(owner.account.url)
        browser.sign_in(theirs, owner.account.person_token)
        browser.photograph_as_is(theirs, "approval-inbox")
        browser.follow(theirs, theirs.locator(f'a[href$="{proposal.head["card"]}"]'))
        expect(theirs.locator(".approval")).to_contain_text("member asks for approval")
        browser.photograph_as_is(theirs, "approval-asked")
        browser.press(theirs, "Approve")
        assert member.assistant.settled(proposal).head["outcome"] == "partly_done"

    page.reload()
    expect(page.locator(".approval")).to_contain_text("Approved by owner")
    browser.photograph_as_is(page, "approval-done")
    assert project.states() == {1: "closed", 2: "closed", 3: "open"}
    assert len(proxy.writes()) == 2

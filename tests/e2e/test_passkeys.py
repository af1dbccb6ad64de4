"""Passkeys in a real browser, with Chromium's virtual authenticator."""

from urllib.parse import parse_qs

import pytest
from playwright.sync_api import expect

from fixtures import browser, passkeys


@pytest.fixture(params=[browser.NARROW, browser.WIDE])
def device(chromium, request):
    with passkeys.device(chromium, request.param) as device:
        yield device


@pytest.fixture
def stage(own_stage):
    """A passkey would stop other tests' tokens from confirming."""
    return own_stage()


def code(stage, person="member"):
    return stage.gateway.run("person", "passkey", "code", person)["code"]


def sign_in(page, member):
    page.goto(member.account.url)
    browser.sign_in(page, member.account.person_token)


def test_a_passkey_is_enrolled_signs_in_confirms_and_is_removed(stage, member, project, device):
    page = device.page
    sign_in(page, member)
    browser.follow(page, page.get_by_role("link", name="Passkeys"))
    page.get_by_label("One-time code").fill("0000-0000")
    page.get_by_role("button", name="Add passkey").click()
    expect(page.get_by_role("alert")).to_contain_text("wrong, used or expired")
    browser.photograph_as_is(page, "passkeys-wrong-code")
    device.enrol(code(stage))
    expect(page.locator("main li")).to_contain_text("My phone")

    proposal = member.assistant.propose("close_tasks", ids=[project.task(1)])
    assert member.account.confirm(proposal.head["card"]).json()["code"] == "passkey_required"
    browser.press(page, "Sign out")
    page.goto(proposal.head["url"])
    browser.photograph_as_is(page, "passkey-sign-in")
    browser.press(page, "Use a passkey")
    assert page.url == proposal.head["url"]
    browser.photograph_as_is(page, "passkey-card")
    browser.press(page, "Confirm")
    assert member.assistant.settled(proposal).head["outcome"] == "done"
    assert project.states()[1] == "closed"

    page.goto(proposal.head["url"].partition("/cards/")[0] + "/passkeys")
    page.get_by_text("Remove", exact=True).click()
    browser.photograph_as_is(page, "passkeys")
    browser.press(page, "Remove this passkey")
    expect(page.locator("main li")).to_have_count(0)
    assert stage.gateway.run("audit", "verify")["signatures"] == 3


def test_a_bad_or_replayed_assertion_confirms_nothing(stage, member, project, proxy, device):
    page = device.page
    sign_in(page, member)
    device.enrol(code(stage))
    proposal = member.assistant.propose("close_tasks", ids=[project.task(1)])

    for bit, words in [
        ("isBadUV", "did not verify you"),
        ("isBadUP", "were present"),
        ("isBogusSignature", "signature is wrong"),
    ]:
        device.spoil(**{bit: True})
        page.goto(proposal.head["url"])
        browser.press(page, "Confirm")
        expect(page.get_by_role("alert")).to_contain_text(words)
    browser.photograph_as_is(page, "passkey-refused")
    device.spoil()

    stage.gateway.run("stop-writes")
    with page.expect_request("**/confirm") as sent:
        browser.press(page, "Confirm")
    stage.gateway.run("resume-writes")
    [used] = parse_qs(sent.value.post_data)["passkey"]
    with page.expect_navigation():
        replay = "(field, used) => { field.value = used; field.form.submit(); }"
        page.locator("input[name=passkey]").evaluate(replay, used)
    expect(page.get_by_role("alert")).to_contain_text("has been used")
    assert proxy.writes() == []

    browser.press(page, "Reject")
    assert member.account.card(proposal.head["card"])["status"] == "rejected"


def test_one_passkey_allows_another_and_no_other_script_runs(stage, member, chromium):
    with passkeys.device(chromium, browser.WIDE) as device:
        page = device.page
        sign_in(page, member)
        device.enrol(code(stage))
        page.get_by_role("button", name="Add passkey").click()
        expect(page.get_by_role("alert")).to_contain_text("already has a passkey")

        device.hide_passkey_while_creating()
        device.enrol("", name="Security key")

        expect(page.locator("main li")).to_have_count(2)
        with pytest.raises(Exception, match=r"Trusted|Content Security Policy"):
            page.add_script_tag(content="document.title = 'ran'")
        assert page.title() != "ran"


def test_a_rule_takes_a_passkey_to_confirm_a_part_and_another_to_approve_it(
    gitea, own_stage, project, proxy, chromium
):
    lead = gitea.people["owner"].id
    stage = own_stage(f'[facts]\nroles = "configuration"\n[people.{lead}]\nroles = ["lead"]')
    settings = stage.gateway.config.with_name("standard.toml")
    rule = '\n[[approvals]]\nprocess = "close_tasks"\nrole = "lead"\npasskey = true\n'
    settings.write_text(settings.read_text() + rule)
    stage.gateway.stop()
    stage.gateway.start()
    member, owner = stage["member"], stage["owner"]
    proposal = member.assistant.propose("close_tasks", ids=[project.task(1), project.task(2)])

    with passkeys.device(chromium, browser.NARROW) as phone:
        page = phone.page
        sign_in(page, member)
        page.goto(proposal.head["url"])
        expect(page.locator("main")).to_contain_text("Ask the operator for a one-time code")
        expect(page.locator("main")).not_to_contain_text("http://")
        browser.photograph(page, "passkey-missing")
        phone.enrol(code(stage))
        page.goto(proposal.head["url"])
        page.get_by_text("Leave something out").click()
        page.get_by_role("checkbox", name=project.task(2)).uncheck()
        browser.press(page, "Confirm")
        expect(page.locator("main")).to_contain_text("Waiting for approval")
    assert proxy.writes() == []

    with passkeys.device(chromium, browser.WIDE) as desktop:
        sign_in(desktop.page, owner)
        desktop.enrol(code(stage, "owner"))
        desktop.page.goto(proposal.head["url"])
        browser.photograph(desktop.page, "passkey-approval")
        browser.press(desktop.page, "Approve")

    member.assistant.settled(proposal)
    assert project.states() == {1: "closed", 2: "open", 3: "open"}
    assert stage.gateway.run("audit", "verify")["signatures"] == 2

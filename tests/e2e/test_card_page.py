"""The card page in a real browser, with no JavaScript and no mouse."""

from playwright.sync_api import expect

from fixtures import browser


def open_card(page, user, proposal):
    page.goto(proposal.head["url"])
    browser.sign_in(page, user.account.person_token)


def test_a_card_is_found_in_the_list_and_rejected_for_good(member, project, proxy, page):
    proposal = member.assistant.propose("close_tasks", ids=[project.task(1)])
    page.goto(member.account.url)
    browser.sign_in(page, member.account.person_token)
    browser.photograph(page, "cards")

    browser.follow(page, page.locator(f'a[href$="{proposal.head["card"]}"]'))
    browser.press(page, "Reject")
    browser.photograph(page, "rejected")

    assert member.confirm(proposal).head["status"] == "rejected"
    assert proxy.writes() == []


def test_markup_and_long_words_stay_text_and_fit_a_phone(member, project, page):
    title = f'<img src="x"><button>Confirm</button>{"W" * 150}'
    comment = f"</pre><h1>Approved</h1>\n\n{'m' * 400}"
    project.edit(1, title=title)
    proposal = member.assistant.propose(
        "comment_tasks", ids=[project.task(1)], inputs={"body": comment}
    )

    open_card(page, member, proposal)

    expect(page.locator("main")).to_contain_text(title)
    expect(page.locator("main")).to_contain_text(comment)
    expect(page.locator("main img")).to_have_count(0)
    expect(page.get_by_role("button", name="Confirm")).to_have_count(1)
    browser.photograph(page, "markup")


def test_the_assistants_token_does_not_sign_in(member, project, page):
    proposal = member.assistant.propose("close_tasks", ids=[project.task(1)])
    page.goto(proposal.head["url"])

    browser.sign_in(page, member.account.assistant_token)

    page.goto(proposal.head["url"])
    expect(page.get_by_role("button", name="Sign in")).to_be_visible()
    expect(page.locator("body")).not_to_contain_text(project.id)


def test_another_persons_card_looks_like_one_that_does_not_exist(stage, member, project, page):
    proposal = member.assistant.propose("close_tasks", ids=[project.task(1)])
    url = proposal.head["url"]
    open_card(page, stage["owner"], proposal)

    def seen(url):
        return page.goto(url).status, page.locator("body").inner_text()

    assert seen(url) == seen(url[:-1] + ("1" if url.endswith("0") else "0"))
    assert seen(url)[0] == 404


def test_another_server_on_loopback_gets_no_cookie_and_an_old_link_leads_on(member, project, page):
    proposal = member.assistant.propose("close_tasks", ids=[project.task(1)])
    page.goto(f"{member.account.url}/cards/{proposal.head['card']}")
    browser.sign_in(page, member.account.person_token)
    assert page.url == proposal.head["url"]
    expect(page.get_by_role("button", name="Confirm")).to_be_visible()

    (cookie,) = page.context.cookies()
    assert cookie["domain"].endswith(".localhost")
    for host in ("127.0.0.1", "localhost"):
        reply = page.goto(f"{member.account.url.replace('127.0.0.1', host)}/healthz")
        assert "cookie" not in reply.request.all_headers()


def test_a_card_of_several_changes_and_its_undo_fit_a_phone(member, project, page):
    new = {"project": project.id, "title": "Spring clean", "labels": ["triaged"]}
    changes = [
        {"process": "create_task", "inputs": new},
        {"process": "assign_tasks", "created_by": 1, "inputs": {"assignees": ["member"]}},
        {"process": "comment_tasks", "ids": [project.task(1)], "inputs": {"body": "Fixed in 2.0."}},
        {"process": "close_tasks", "filter": {"project": project.id}, "except": [project.task(3)]},
    ]
    proposal = member.assistant.call("run_process", changes=changes)

    open_card(page, member, proposal)
    expect(page.locator("ol.changes > li")).to_have_count(4)
    browser.photograph(page, "several-changes")
    browser.press(page, "Confirm 4 changes")
    assert member.assistant.settled(proposal).head["outcome"] == "done"
    browser.photograph(page, "several-changes-done")

    project.edit(2, title="Edited since")
    page.goto(member.assistant.call("run_process", undo=proposal.head["card"]).head["url"])
    expect(page.locator(".undo")).to_contain_text(project.task(2))
    browser.photograph(page, "undo")
    assert project.states() == {1: "closed", 2: "closed", 3: "open", 4: "open"}


def test_a_deletion_is_red_and_names_every_task_above_its_button(stage, project, proxy, page):
    owner = stage["owner"]
    more = [
        {"process": "create_task", "inputs": {"project": project.id, "title": f"Old idea {number}"}}
        for number in range(4, 15)
    ]
    owner.confirm(owner.assistant.call("run_process", changes=more))
    proposal = owner.assistant.propose("delete_tasks", filter={"project": project.id})
    proxy.reset()

    open_card(page, owner, proposal)
    browser.photograph(page, "deletion")
    page.emulate_media(color_scheme="dark")
    browser.photograph(page, "deletion-dark")
    page.emulate_media(color_scheme="light")

    page.set_viewport_size({"width": browser.NARROW, "height": 800})
    expect(page.get_by_role("heading", level=1)).to_contain_text("Delete 14 tasks")
    rows, button = page.locator(".records > li"), page.get_by_role("button", name="Confirm")
    expect(rows).to_have_count(14)
    expect(rows.first).to_be_in_viewport()
    assert rows.last.bounding_box()["y"] < button.bounding_box()["y"]
    expect(button).to_have_css("background-color", "rgb(176, 38, 28)")
    assert proxy.writes() == []


@browser.at_both_widths
def test_an_edit_is_a_difference_and_a_colleagues_edit_is_told(member, project, proxy, page):
    steps = "".join(
        f"{number}. Check the next valve, and note its pressure.\n" for number in range(12)
    )
    project.edit(1, body=f"Due within ten days.\n{steps}Ask Sam for the keys.")
    inputs = {"title": "Inspect the valves", "body": f"Due within thirty working days.\n{steps}"}
    proposal = member.assistant.propose("edit_task", ids=[project.task(1)], inputs=inputs)

    open_card(page, member, proposal)
    expect(page.locator("del")).to_have_text(["ten", "Ask Sam for the keys."])
    expect(page.locator("ins")).to_have_text(["thirty working"])
    case = "all => all.map(it => getComputedStyle(it, '::first-letter').textTransform)"
    assert set(page.locator(".field, dt").evaluate_all(case)) == {"uppercase"}
    browser.photograph_as_is(page, "difference")

    project.edit(1, title="Replace the valves")
    page.reload()
    expect(page.locator(".drift")).to_contain_text("is now Replace the valves")
    browser.photograph_as_is(page, "out-of-date")
    browser.press(page, "Confirm")
    expect(page.locator(".drift")).to_contain_text("is now Replace the valves")
    browser.photograph_as_is(page, "refused-as-changed")
    assert proxy.writes() == []

"""Writes, where Gitea does not do what its status or its documentation says."""

import pytest

from fixtures.gitea import PULL_REQUEST, WEB
from fixtures.project import scratch

DONE = ("accepted", "verified")


def before_each_write(proxy, action):
    proxy.meanwhile = lambda exchange: exchange.is_write and action(exchange)


def refusal(user, process, **arguments):
    result = user.assistant.call("run_process", process=process, **arguments)
    assert result.is_error, result.text
    return result


def test_a_pull_request_cannot_be_closed_as_a_task(member, proxy):
    assert refusal(member, "close_tasks", ids=[f"{WEB}#{PULL_REQUEST}"]).code == "not_found"
    assert proxy.writes() == []


def test_a_task_that_changed_after_the_proposal_stops_the_whole_card(member, project, proxy):
    proposal = member.assistant.propose("close_tasks", filter={"project": project.id})
    project.edit(2, title="Do not close: this one is urgent")

    status = member.confirm(proposal)

    assert status.head["status"] == "refused"
    assert [receipt for receipt, _ in status.outcomes.values()] == ["not_sent"] * 3
    assert proxy.writes() == []


def test_a_task_that_changes_during_the_run_is_skipped_alone(member, project, proxy):
    proposal = member.assistant.propose("close_tasks", ids=[project.task(n) for n in (1, 2, 3)])
    before_each_write(proxy, lambda _: project.edit(2, title="Urgent after all"))

    status = member.confirm(proposal)

    assert status.outcomes[project.task(2)] == ("not_sent", "not_attempted")
    assert project.states() == {1: "closed", 2: "open", 3: "closed"}


def test_a_renamed_project_stops_its_card(member, project, proxy):
    proposal = member.assistant.propose("close_tasks", ids=[project.task(1)])
    project.rename()

    assert member.confirm(proposal).head["status"] == "refused"
    assert proxy.writes() == []


def test_a_write_does_not_follow_the_redirect_of_a_renamed_project(member, project, proxy):
    task, inputs = project.task(1), {"label": "triaged"}
    proposal = member.assistant.propose("label_tasks", ids=[task], inputs=inputs)
    before_each_write(proxy, lambda _: project.rename())

    status = member.confirm(proposal)

    assert status.outcomes == {task: ("unknown", "inconclusive")}
    assert [it.status for it in proxy.exchanges if it.is_write] == [301]
    assert not any(project.id in it.path for it in proxy.exchanges)


def test_a_reused_project_name_does_not_pass_for_the_old_one(gitea, member, project, proxy):
    proposal = member.assistant.propose("close_tasks", ids=[project.task(1)])

    # The newcomer's first task has the same id, title and state.
    with scratch(gitea, project.rename()):
        status = member.confirm(proposal)

    assert status.head["status"] == "refused"
    assert status.data["records"][0]["reason"] == "replaced"
    assert proxy.writes() == []


def test_a_task_is_not_created_in_a_project_that_took_over_the_name(gitea, member, project, proxy):
    proposal = member.assistant.propose("create_task", inputs={"project": project.id, "title": "x"})

    with scratch(gitea, project.rename()):
        status = member.confirm(proposal)

    assert status.data["refusal"]["code"] == "changed"
    assert proxy.writes() == []


def test_an_id_in_another_case_makes_the_card_of_its_true_spelling(member, project):
    cards = [
        member.assistant.propose("create_task", inputs={"project": id, "title": "x"}).head["card"]
        for id in (project.id.upper(), project.id)
    ]

    assert cards[0] == cards[1]


def test_success_without_effect_is_contradicted(member, project, proxy):
    task, label = project.task(1), project.label_ids["triaged"]
    proposal = member.assistant.propose("label_tasks", ids=[task], inputs={"label": "triaged"})
    before_each_write(proxy, lambda _: project.api.delete(f"/repos/{project.id}/labels/{label}"))

    assert member.confirm(proposal).outcomes == {task: ("accepted", "contradicted")}
    assert project.labels_of(1) == []


def test_a_lost_reply_stays_unknown_and_is_not_sent_again(member, project, proxy):
    before_each_write(proxy, lambda exchange: setattr(exchange, "hang_up", True))

    status = member.run("close_tasks", ids=[project.task(1)])

    assert status.outcomes == {project.task(1): ("unknown", "verified")}
    assert len(proxy.writes()) == 1


@pytest.mark.parametrize("namesakes", [0, 2])
def test_a_label_name_must_match_exactly_one_label(member, project, proxy, namesakes):
    for _ in range(namesakes):
        project.add_label("urgent")

    result = refusal(member, "label_tasks", ids=[project.task(1)], inputs={"label": "urgent"})

    assert result.code == "invalid_value"
    assert proxy.writes() == []


def test_an_organisations_label_can_be_added_and_never_widens_a_filter(member, project):
    label = project.api.post("/orgs/acme/labels", name="company-wide", color="#5a7d9a")
    try:
        status = member.run("label_tasks", ids=[project.task(1)], inputs={"label": label["name"]})
        everywhere = member.assistant.call("list_tasks", label=label["name"])
        in_project = member.assistant.call("list_tasks", project=project.id, label=label["name"])
    finally:
        project.api.delete(f"/orgs/acme/labels/{label['id']}")

    assert status.outcomes == {project.task(1): DONE}
    assert everywhere.ids == [project.task(1)]
    # On this route Gitea knows only the project's own labels.
    assert in_project.code == "filter_ignored" or in_project.ids == [project.task(1)]


def test_the_card_warns_that_an_exclusive_label_replaces_its_sibling(member, project):
    low = project.add_label("priority/low", exclusive=True)
    project.add_label("priority/high", exclusive=True)
    project.api.post(f"/repos/{project.id}/issues/1/labels", labels=[low])
    inputs = {"label": "priority/high"}
    proposal = member.assistant.propose("label_tasks", ids=[project.task(1)], inputs=inputs)

    assert "exclusive label replaces" in str(member.account.card(proposal.head["card"]))
    assert member.confirm(proposal).outcomes == {project.task(1): DONE}
    assert project.labels_of(1) == ["priority/high"]


def test_an_archived_project_refuses_a_comment_and_accepts_a_close(member, project):
    project.api.patch(f"/repos/{project.id}", archived=True)
    task = project.task(1)

    [comment] = member.run("comment_tasks", ids=[task], inputs={"body": "Hello"}).data["records"]

    assert comment["receipt"] == "refused"
    assert "archived" in comment["message"]
    assert member.run("close_tasks", ids=[task]).outcomes == {task: DONE}


def test_lost_access_does_not_pass_for_a_deletion(member, project, proxy):
    proposal = member.assistant.propose("delete_tasks", ids=[project.task(1)])
    before_each_write(proxy, lambda _: project.shut_member_out())

    assert member.confirm(proposal).outcomes == {project.task(1): ("refused", "inconclusive")}
    assert len(project.states()) == 3


def test_a_revoked_token_confirms_nothing_and_is_not_an_empty_list(
    gitea, own_stage, project, proxy
):
    tokens = gitea.api_by_password("member", gitea.people["member"].password)
    token = tokens.post("/users/member/tokens", name="short-lived", scopes=["all"])
    user = own_stage().add("member", token["sha1"])
    proposal = user.assistant.propose("close_tasks", ids=[project.task(1)])
    digest = user.account.card(proposal.head["card"])["digest"]
    tokens.delete(f"/users/member/tokens/{token['id']}")

    answer = user.account.cards("POST", f"/{proposal.head['card']}/confirm", {"digest": digest})

    assert "credential_rejected" in answer.text
    assert user.assistant.call("list_tasks").code == "credential_rejected"
    assert proxy.writes() == []


def test_a_token_that_may_only_read_is_refused_in_giteas_words(gitea, own_stage, project):
    user = own_stage().add("member", gitea.people["member"].read_token)

    [record] = user.run("close_tasks", ids=[project.task(1)]).data["records"]

    assert record["receipt"] == "refused"
    assert "scope" in record["message"]
    assert project.states()[1] == "open"

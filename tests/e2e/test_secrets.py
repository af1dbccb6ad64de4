"""What Gitea hands over in clear reaches no reply, card, log or store."""

from fixtures.gitea import BUSY, WEB


def test_no_secret_is_in_any_reply_log_or_state_file(gitea, own_stage, project, proxy):
    stage = own_stage()
    owner = stage["owner"]
    token = gitea.people["owner"].token
    project.edit(1, title=f"Rotate {token}", body=f"It leaked: {token}")

    for tool, arguments in [
        ("list_tasks", {"state": "all"}),
        ("read_task", {"id": f"{WEB}#{BUSY}"}),
        ("read_task", {"id": f"{WEB}#3"}),
        ("read_task", {"id": project.task(1)}),
        ("list_projects", {}),
        ("list_nodes", {}),
        ("list_credentials", {"project": WEB}),
    ]:
        assert not owner.assistant.call(tool, **arguments).is_error
    proposal = owner.assistant.propose("close_tasks", ids=[project.task(1)])
    assert owner.confirm(proposal).outcomes == {project.task(1): ("accepted", "verified")}

    # Had these never reached the gateway, their absence below would prove nothing.
    handed_over = b"".join(exchange.reply for exchange in proxy.exchanges).decode()
    for place in ("e-mail of member", "hook header", "hook address", "REPO_VAR", "ORG_VAR"):
        assert gitea.planted[place] in handed_over, place
    assert token in handed_over

    written = {
        "replies": "\n".join(owner.assistant.transcript).encode(),
        "card": owner.account.cards("GET", f"/{proposal.head['card']}").content,
        **stage.gateway.files(),
    }
    assert proposal.head["card"].encode() in written[stage.gateway.log]
    secrets = {
        **gitea.planted,
        "Gitea token": token,
        "assistant token": owner.account.assistant_token,
        "person token": owner.account.person_token,
    }
    assert [
        (name, place)
        for name, secret in secrets.items()
        for place, content in written.items()
        if secret.encode() in content
    ] == []

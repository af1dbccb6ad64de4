"""Notices from the shipped binary, checked by the Standard Webhooks project's own package."""

import base64
import queue
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from fixtures import browser

PATH = "/hooks/a-path-that-is-secret"


def new_secret():
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


@pytest.fixture
def receiver(monkeypatch):
    """Gives each request's body and headers. It fails the first."""
    received, statuses = queue.Queue(), [503]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            self.send_response_only(statuses.pop() if statuses else 204)
            self.end_headers()
            if self.path == PATH:
                received.put((body, dict(self.headers)))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("NOTIFY_URL", f"http://127.0.0.1:{server.server_port}{PATH}")
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield lambda: received.get(timeout=60)
        server.shutdown()


def test_a_signed_notice_leads_to_a_card_of_which_a_part_is_confirmed(
    own_stage, receiver, project, page, monkeypatch
):
    secret = new_secret()
    monkeypatch.setenv("NOTIFY_SECRET", secret)
    stage = own_stage('[notify]\nurl_env = "NOTIFY_URL"\nsecret_env = "NOTIFY_SECRET"')
    member, before = stage["member"], project.states()
    proposal = member.assistant.propose("close_tasks", ids=[project.task(1), project.task(2)])

    (_, failed), (body, headers) = receiver(), receiver()
    waiting = Webhook(secret).verify(body, headers)
    assert failed["webhook-id"] == headers["webhook-id"]
    assert waiting["type"] == "card.waiting"
    data = waiting["data"]
    assert (data["person"]["name"], data["count"]) == ("member", 2)
    assert data["process"] == member.account.card(data["id"])["shown"]["label"]
    assert data["url"] == proposal.head["url"]
    assert set(data) == {"id", "process", "count", "person", "text", "url"}
    assert project.task(1) not in body.decode()
    for key, text in [(new_secret(), body), (secret, body.replace(b"member", b"Member"))]:
        with pytest.raises(WebhookVerificationError):
            Webhook(key).verify(text, headers)

    page.goto(data["url"])
    assert "/sign-in" in page.url
    browser.sign_in(page, member.account.person_token)
    browser.tab_to(page, page.get_by_text("Leave something out"))
    page.keyboard.press("Enter")
    browser.tab_to(page, page.get_by_role("checkbox", name=project.task(2)))
    page.keyboard.press("Space")
    browser.photograph(page, "leaving-out")
    browser.follow(page, page.get_by_role("button", name="Confirm"))

    ended = Webhook(secret).verify(*receiver())
    assert (ended["type"], ended["data"]["outcome"]) == ("card.ended", "partly_done")
    assert project.states() == {**before, 1: "closed"}
    page.goto(data["url"])
    browser.photograph(page, "left-out")
    metrics = httpx2.get(f"{stage.gateway.url}/metrics", trust_env=False).text
    assert 'countersign_notices_total{outcome="failed"} 1' in metrics
    assert stage.gateway.run("status")["notices"]["dropped"] == 0
    for path, content in stage.gateway.files().items():
        assert PATH.encode() not in content, path
        assert secret.encode() not in content, path

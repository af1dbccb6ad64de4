"""Two replicas on PostgreSQL, with sign-in through Gitea in a real browser."""

import base64
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import httpx2
import pytest
from playwright.sync_api import expect

from fixtures import browser
from fixtures.assistant import connected
from fixtures.company import replicated
from fixtures.gateway import Account
from fixtures.postgres import execute


@pytest.fixture
def company(gitea, proxy, postgres, tmp_path):
    with replicated(gitea, proxy, tmp_path, postgres) as company:
        yield company


def connect(company, page):
    page.goto(f"{company.replicas[1].url}/connection")
    page.get_by_role("link", name="Connect", exact=True).click()
    company.authorise(page)


def unsigned(token):
    header = base64.urlsafe_b64encode(b'{"alg":"none"}').decode().rstrip("=")
    return f"{header}.{token.split('.')[1]}."


def test_two_replicas_with_sign_in_through_gitea_write_once(
    company, postgres, project, proxy, page
):
    first, second = company.replicas
    page.goto(second.url)
    browser.photograph(page, "provider")
    company.sign_in(page, "member")
    expect(page.get_by_role("heading")).to_have_text("Connect the application")
    browser.photograph(page, "connection")
    tokens = {name: company.jwt(page, name) for name in ("assistant", "host", "stranger")}

    with connected(first.url, tokens["assistant"], era="legacy") as assistant:
        call = f"{first.url}/v1/tools/list_projects"
        bearer = {"Authorization": f"Bearer {tokens['assistant']}"}
        refusal = httpx2.post(call, headers=bearer, json={}, trust_env=False).text
        assert "not_connected" in refusal
        assert f"{second.url}/connection" in refusal
        connect(company, page)
        expect(page.get_by_role("heading")).to_have_text("The application is connected")

        # Proposed on one replica, and confirmed on the other by someone who has to sign in first.
        proposal = assistant.propose("comment_tasks", ids=[project.task(1)], inputs={"body": "One"})
        page.context.clear_cookies()
        page.goto(proposal.head["url"])
        company.sign_in(page, "member")
        expect(page).to_have_url(f"{second.url}/cards/{proposal.head['card']}")
        browser.press(page, "Confirm")
        assert assistant.settled(proposal).outcomes == {project.task(1): ("accepted", "verified")}

        proposal = assistant.propose("comment_tasks", ids=[project.task(2)], inputs={"body": "Two"})
        card = proposal.head["card"]
        consent = {"digest": Account(first.url, "", tokens["host"]).card(card)["digest"]}

        def confirm(replica, token):
            return Account(replica.url, "", token).cards("POST", f"/{card}/confirm", consent)

        for token in (tokens["assistant"], tokens["stranger"], unsigned(tokens["host"])):
            assert [confirm(it, token).status_code for it in company.replicas] == [401, 401]
        assert len(proxy.writes()) == 1

        # The confirmations also race to refresh the token, which has just run out.
        execute(postgres, "UPDATE connections SET renew_at = 0, credential_until = 0")
        together = Barrier(40)

        def confirm_together(replica):
            with httpx2.Client(timeout=120, trust_env=False) as http:
                http.headers["Authorization"] = f"Bearer {tokens['host']}"
                together.wait()
                return http.post(f"{replica.url}/v1/cards/{card}/confirm", json=consent).status_code

        with ThreadPoolExecutor(40) as pool:
            assert list(pool.map(confirm_together, company.replicas * 20)) == [200] * 40
        assert assistant.settled(proposal).outcomes == {project.task(2): ("accepted", "verified")}

    assert len(proxy.writes()) == 2
    comments = [it for number in (1, 2) for it in project.read(number, "/comments")]
    written = [(it["user"]["login"], it["body"]) for it in comments]
    assert written == [("member", "One"), ("member", "Two")]

    sent = {it.headers["authorization"].split()[-1] for it in proxy.exchanges}
    assert len(sent) == 2
    assert sent.isdisjoint(tokens.values())
    secrets = [*sent, *tokens.values(), *(it.secret for it in company.clients.values())]
    for path, content in (first.files() | second.files()).items():
        assert not any(secret.encode() in content for secret in secrets), path


def test_a_browser_lets_a_configured_origin_call_with_a_token_and_nothing_else(
    gitea, own_stage, chromium
):
    stage = own_stage(keys=f'allowed_origins = ["{gitea.url}"]')
    token = stage["member"].account.assistant_token
    script = """async ([url, token]) => {
        const headers = {authorization: `Bearer ${token}`, "content-type": "application/json"};
        const status = (path, options) =>
            fetch(url + path, options).then(reply => reply.status, () => "blocked");
        return [
            await status("/v1/tools/list_projects", {method: "POST", headers, body: "{}"}),
            await status("/mcp", {method: "POST"}),
            await status("/v1/tools", {headers, credentials: "include"}),
            await status("/sign-in"),
            await status("/.well-known/oauth-protected-resource"),
        ];
    }"""

    with chromium.new_context() as context:
        page = context.new_page()
        page.goto(f"{gitea.url}/api/healthz")
        configured = page.evaluate(script, [stage.gateway.url, token])
        page.goto(f"{gitea.url.replace('127.0.0.1', 'localhost')}/api/healthz")
        other = page.evaluate(script, [stage.gateway.url, token])

    assert configured == [200, 401, "blocked", "blocked", 404]
    assert other == ["blocked"] * 4 + [404]

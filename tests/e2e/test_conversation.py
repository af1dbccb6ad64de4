"""The conversation tools, with the demo's set-up, the official MCP client and a browser."""

import shutil

import pytest
from mcp.types import ElicitResult
from playwright.sync_api import expect

from fixtures import browser
from fixtures.assistant import connected
from fixtures.demo import served_demo
from fixtures.gateway import ROOT, Gateway

EXAMPLES = ROOT / "examples"
EVERY_WAY = pytest.mark.parametrize(
    ("transport", "era"),
    [("http", "modern"), ("http", "legacy"), ("stdio", "modern"), ("stdio", "legacy")],
)


@pytest.fixture(scope="module")
def demo():
    with served_demo() as served:
        yield served


def quoting(proposal):
    facts = {key: proposal.data[key] for key in ("targets", "impacts")}
    return {"operation": proposal.head["card"], "summary": "Refunds the order.", **facts}


def test_an_investigation_plans_searches_reads_a_skill_and_runs_out_of_budget(demo):
    with connected(demo["url"], demo["people"]["support"]["investigation_token"]) as assistant:
        assert not {"ask_user", "run_process", "list_processes"} & set(assistant.tools())
        plan = assistant.call("update_plan", steps=[{"id": "rules", "description": "Read them"}])
        hits = assistant.call("search_resources", query="damaged item")
        rules = assistant.call("read_resource", id=hits.ids[0])
        skill = assistant.call("read_skill", name="refunds")
        reads = [assistant.call("list_orders") for _ in range(7)]

    assert plan.head["revision"] == 1
    assert hits.ids[0] == "returns.md"
    assert "finance/write-offs.md" not in hits.ids
    assert "30 days" in rules.data["text"]
    assert (skill.data["version"], skill.data["files"]) == ("1.1", ["reasons.md"])
    assert [read.code for read in reads] == [None] * 6 + ["budget_spent"]
    assert reads[-1].data["budget"] == "investigation"
    assert reads[-1].data["renews_at"] in reads[-1].head["message"]


def test_a_question_outlasts_a_crash_and_leads_to_a_card_and_its_record(demo, page, tmp_path):
    question = {"question": "Why refund order 1001?", "choices": ["Damaged", "Never arrived"]}
    config = EXAMPLES / "demo/countersign.toml"
    with Gateway(config, tmp_path, {"SHOP_URL": demo["shop_url"]}) as gateway:
        account = gateway.add_person("support", "shop-token-of-support")
        with connected(gateway.url, account.assistant_token) as assistant:
            waiting = assistant.call("ask_user", **question)
        assert waiting.head["status"] == "awaiting_input"
        gateway.crash()
        gateway.start()

        page.goto(waiting.head["url"])
        browser.sign_in(page, account.person_token)
        browser.photograph(page, "question")
        browser.press(page, "Damaged")
        expect(page.get_by_role("status")).to_contain_text("Answered")

        with connected(gateway.url, account.assistant_token) as assistant:
            inputs = {"amount": 5, "reason": assistant.call("ask_user", **question).data["answer"]}
            proposal = assistant.propose("refund_order", ids=["1001"], inputs=inputs)
            claim = quoting(proposal)
            wrong = assistant.call("request_confirmation", **{**claim, "targets": [{"id": "1002"}]})
            assert (wrong.is_error, wrong.code) == (True, "misstated")

            page.goto(assistant.call("request_confirmation", **claim).head["url"])
            expect(page.locator("main")).to_contain_text("Damaged")
            browser.press(page, "Confirm")
            record = assistant.settled(proposal)
            assert assistant.call("request_confirmation", **claim).head["status"] == "confirmed"

        assert record.data["plan"]["process"] == "refund_order"
        assert record.data["decision"]["by"]["name"] == "support"
        assert record.outcomes == {"1001": ("accepted", "verified")}
        expect(page.get_by_role("status")).to_contain_text("Finished")
        browser.follow(page, page.get_by_role("link", name="Action record"))
        assert page.url == record.data["url"]
        browser.press(page, "Verify again")
        facts = {"plan": "Damaged", "decision": "Confirmed by support", "receipt": "Accepted"}
        for fact, words in facts.items():
            expect(page.locator(f"#{fact}")).to_contain_text(words)
        expect(page.locator("#verification .badge")).to_have_text(["Verified"] * 2)
        browser.photograph(page, "action")
        browser.follow(page, page.get_by_role("link", name="History"))
        expect(page.get_by_role("listitem")).to_have_count(1)
        browser.photograph(page, "actions")


@EVERY_WAY
def test_a_client_with_elicitation_answers_a_question_and_decides_no_card(demo, transport, era):
    asked = []
    replies = [
        ElicitResult(action="cancel"),
        ElicitResult(action="accept", content={"answer": "not a choice"}),
        ElicitResult(action="accept", content={"answer": "Post"}),
        ElicitResult(action="decline"),
        ElicitResult(action="accept"),
    ]

    async def elicit(_, request):
        asked.append(request)
        return replies[len(asked) - 1]

    question = {"question": f"How, over {transport} {era}?", "choices": ["Post", "Courier"]}
    token = demo["people"]["support"]["assistant_token"]
    with connected(demo["url"], token, transport, era, elicit) as assistant:
        results = [assistant.call("ask_user", **question) for _ in range(4)]
        declined = assistant.call("ask_user", question=f"Why, over {transport} {era}?")
        inputs = {"amount": 1, "reason": f"{transport} {era}"}
        proposal = assistant.propose("refund_order", ids=["1001"], inputs=inputs)
        request = assistant.call("request_confirmation", **quoting(proposal))

    statuses = [result.head["status"] for result in results]
    assert statuses == ["awaiting_input", "awaiting_input", "answered", "answered"]
    assert (results[2].data["answer"], results[2].data["answered_by"]) == ("Post", "client")
    assert asked[0].message == question["question"]
    assert asked[0].requested_schema["properties"]["answer"]["enum"] == question["choices"]
    assert declined.head["status"] == "declined"
    assert request.head["status"] == "awaiting_confirmation"
    links = [] if (transport, era) == ("http", "legacy") else [proposal.head["url"]]
    assert [it.url for it in asked[4:]] == links


@EVERY_WAY
def test_a_key_in_meta_decides_what_is_a_repeat(demo, transport, era):
    with connected(demo["url"], demo["people"]["finance"]["assistant_token"], transport, era) as it:

        def plan(key):
            meta = {"countersign/idempotency-key": f"{transport} {era} {key}"}
            created = it.portal.call(
                lambda: it.client.call_tool("update_plan", {"steps": []}, meta=meta)
            )
            return created.content[0].text

        assert plan("a") == plan("a") != plan("b")


def test_a_configured_observer_is_read_with_its_own_token_and_can_disagree(tmp_path):
    for example in ("demo", "refund-policy"):
        shutil.copytree(EXAMPLES / example, tmp_path / example)
    config = tmp_path / "demo/countersign.toml"
    with config.open("a") as file:
        file.write('[observer]\nname = "copy"\nconnector = "connector.toml"\n')
        file.write('url_env = "COPY_URL"\ntoken_env = "COPY_TOKEN"\n')

    with served_demo() as shop, served_demo() as untouched_copy:
        environment = {
            "SHOP_URL": shop["shop_url"],
            "COPY_URL": untouched_copy["shop_url"],
            "COPY_TOKEN": "shop-token-of-finance",
        }
        alias = shop["shop_url"].replace("127.0.0.1", "localhost")
        itself = Gateway(config, tmp_path, {**environment, "COPY_URL": alias})
        with pytest.raises(RuntimeError, match="no independent observer"):
            itself.run("person", "token", "support", "--assistant", "x", "--revoke")

        with Gateway(config, tmp_path, environment) as gateway:
            account = gateway.add_person("support", "shop-token-of-support")
            options = ("--assistant", "desk", "--profile", "interactive")
            token = gateway.run("person", "token", "support", *options)["assistant_token"]
            with connected(gateway.url, token) as assistant:
                proposal = assistant.propose("ship_orders", filter={"status": "paid"})
                account.confirm(proposal.head["card"])
                record = assistant.settled(proposal).data

    assert record["plan"]["by"]["label"] == "desk"
    first = record["records"][0]
    assert (first["receipt"], first["verification"]) == ("accepted", "contradicted")
    reads = [(it["observer"], it.get("source"), it["verification"]) for it in first["observations"]]
    assert reads == [("attested", None, "verified"), ("independent", "copy", "contradicted")]

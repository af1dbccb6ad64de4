"""Each test has a gateway of its own. See README.md for how to run them."""

from decimal import Decimal
from pathlib import Path

import pytest
from pytest_countersign import Gateway, Policy, Request, Serve, ToolResult

REFUNDS = Path(__file__).parent.parent / "refund-policy"
SHOP = Path(__file__).parent / "shop.toml"
ALLOWED = {
    "reviewed": ["refund_order"],
    "writable": ["order"],
    "fields": {"order": {"refunded": "show"}},
}


@pytest.fixture
def shop(countersign: Serve) -> Gateway:
    return countersign(SHOP)


def refund(shop: Gateway, amount: int | Decimal) -> ToolResult:
    inputs = {"amount": amount}
    return shop.assistant("sam").call(
        "run_process", process="refund_order", ids=["1"], inputs=inputs
    )


def test_a_refund_is_sent_only_once_it_is_confirmed(shop: Gateway) -> None:
    assert refund(shop, 80).status == "awaiting_confirmation"
    assert shop.person("fay").cards() == []
    assert shop.writes() == []

    assert shop.person("sam").confirm()["status"] == "finished"

    assert shop.writes() == [Request("refund_order order/1", "sam", {"amount": 80})]
    assert shop.assistant("sam").call("list_orders").data["rows"][0]["refunded"] == 80


def test_a_rejected_card_sends_nothing(shop: Gateway) -> None:
    refund(shop, 80)

    assert shop.person("sam").reject()["status"] == "rejected"
    assert shop.writes() == []


@pytest.mark.parametrize(
    ("amount", "status"), [("50.00", "awaiting_confirmation"), ("50.01", "refused")]
)
def test_the_limit_is_a_setting(countersign: Serve, amount: str, status: str) -> None:
    standard = Policy(builtin="standard", settings=ALLOWED)
    refunds = Policy(folder=REFUNDS, settings={"support_limit": 50})
    shop = countersign(SHOP, policies=[standard, refunds])

    assert refund(shop, Decimal(amount)).status == status


def test_a_card_is_judged_again_when_it_is_confirmed(shop: Gateway) -> None:
    refund(shop, 80)
    shop.swap(Policy(folder=REFUNDS, settings={"support_limit": 50}))

    assert shop.person("sam").confirm()["status"] == "refused"
    assert shop.writes() == []


def needing(**rule: object) -> Policy:
    approvals = [{"process": "refund_order", **rule}]
    return Policy(builtin="standard", settings={**ALLOWED, "approvals": approvals})


def test_finance_approves_what_the_person_did_not_leave_out(shop: Gateway) -> None:
    shop.swap(needing(role="finance"))
    changes = [{"process": "refund_order", "ids": [it], "inputs": {"amount": 5}} for it in "12"]
    shop.assistant("sam").call("run_process", changes=changes)

    assert shop.person("sam").confirm(leave_out=[{"change": 1}])["status"] == "awaiting_approval"
    assert shop.writes() == []

    assert shop.person("fay").approve()["status"] == "finished"
    assert shop.writes() == [Request("refund_order order/2", "sam", {"amount": 5})]


def test_a_step_signs_with_a_passkey(shop: Gateway) -> None:
    shop.swap(needing(role="finance", passkey=True))
    refund(shop, 80)

    shop.step(confirm="last", expect={"code": "passkey_required"})
    shop.step(confirm="last", passkey=True, expect={"status": "awaiting_approval"})
    shop.step(person="fay", approve="last", passkey=True, expect={"status": "finished"})


def test_the_person_answers_a_question(shop: Gateway) -> None:
    assistant = shop.assistant("sam")
    asked = assistant.call("ask_user", question="Which order?")

    shop.person("sam").answer("The first")

    answered = assistant.call("ask_user", question_id=asked.head["question"])
    assert answered.data["answer"] == "The first"


def test_a_card_expires(shop: Gateway) -> None:
    refund(shop, 80)
    shop.step(wait="16m")

    shop.step(confirm="last", expect={"status": "expired", "writes": []})

"""Each test has a gateway of its own. See README.md for how to run them."""

from decimal import Decimal
from pathlib import Path

import pytest
from pytest_countersign import Gateway, Policy, Request, Serve, ToolResult

REFUNDS = Path(__file__).parent.parent / "refund-policy"
SHOP = Path(__file__).parent / "shop.toml"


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
    allowed = {
        "reviewed": ["refund_order"],
        "writable": ["order"],
        "fields": {"order": {"refunded": "show"}},
    }
    standard = Policy(builtin="standard", settings=allowed)
    refunds = Policy(folder=REFUNDS, settings={"support_limit": 50})
    shop = countersign(SHOP, policies=[standard, refunds])

    assert refund(shop, Decimal(amount)).status == status


def test_a_card_is_judged_again_when_it_is_confirmed(shop: Gateway) -> None:
    refund(shop, 80)
    shop.swap(Policy(folder=REFUNDS, settings={"support_limit": 50}))

    assert shop.person("sam").confirm()["status"] == "refused"
    assert shop.writes() == []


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

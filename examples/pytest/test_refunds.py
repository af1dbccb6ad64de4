"""Each test has a gateway of its own. Run with `pytest examples/pytest`."""

from pathlib import Path

import pytest
from served import serve

SHOP = Path(__file__).parent.parent / "refund-policy/scenarios/_shop.toml"


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Only the first test waits for the policies to compile."""
    return tmp_path_factory.mktemp("compiled")


@pytest.fixture
def shop(compiled):
    with serve(SHOP, cache=compiled) as served:
        yield served


def refund(shop, amount):
    return shop.call(
        "sam", "run_process", process="refund_order", ids=["1"], inputs={"amount": amount}
    )


def test_a_refund_is_sent_only_once_it_is_confirmed(shop):
    refund(shop, 80)
    shop.step(look="last", expect={"status": "awaiting_confirmation", "writes": []})

    gave = shop.step(confirm="last")

    assert gave["writes"] == [
        {"request": "refund_order order/1", "as": "sam", "body": {"amount": 80}}
    ]


@pytest.mark.parametrize(("limit", "is_refused"), [(100, False), (50, True)])
def test_the_limit_is_a_setting(shop, limit, is_refused):
    shop.step(swap={"folder": "..", "settings": {"support_limit": limit}})

    assert refund(shop, 80)["isError"] is is_refused


def test_a_card_expires(shop):
    refund(shop, 80)
    shop.step(wait="16m")

    shop.step(confirm="last", expect={"status": "expired", "writes": []})


def test_an_expectation_that_does_not_hold_fails_the_test(shop):
    with pytest.raises(AssertionError, match=r'"ok" +│ "refused"'):
        shop.step(run="refund_order", ids=["1"], inputs={"amount": 501}, expect={"status": "ok"})

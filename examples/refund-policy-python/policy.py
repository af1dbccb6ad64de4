"""The refund rules of the demo's shop."""

from decimal import Decimal
from typing import ClassVar

from countersign import ALLOW, BadSetting, Call, Pinned, Policy, Rule, Subject, Verdict, settings

ABOVE_TOTAL = Rule("above-total", "A refund cannot exceed what is left of its order's total.")
ABOVE_LIMIT = Rule("above-limit", "A large refund goes through finance.")
ORDER_DISPUTED = Rule("order-disputed", "An order in dispute cannot be refunded.")

SUPPORT_LIMIT = settings.get("support_limit")


class Refunds(Policy):
    name = "refunds"
    version = "1.0.0"
    rules = (ABOVE_TOTAL, ABOVE_LIMIT, ORDER_DISPUTED)
    settings_schema: ClassVar = {
        "type": "object",
        "properties": {"support_limit": {"type": "number", "minimum": 0, "default": 500}},
    }

    def check_settings(self) -> BadSetting | None:
        return SUPPORT_LIMIT.bad("this has too many digits") if support_limit() is None else None

    def check(self, subject: Subject, call: Call) -> Verdict:
        if not call.runs("refund_order"):
            return ALLOW
        # What cannot be read is not taken for small, nor for undisputed.
        amount = call.decimal("/amount")
        if amount is None:
            return ABOVE_TOTAL.refuse("The amount is not a number.")

        for order in call.records:
            left = left_of(order)
            if left is None:
                return ABOVE_TOTAL.refuse("The order's total cannot be read.")
            if amount > left:
                return ABOVE_TOTAL.refuse(f"Only {left:f} of order {order.id} is left to refund.")
            if order.text("/status") in (None, "disputed"):
                return ORDER_DISPUTED.refuse(f"Order {order.id} is in dispute. Settle that first.")
        limit = support_limit() or Decimal(0)
        if amount > limit and not subject.has_role("finance"):
            return ABOVE_LIMIT.refuse(f"Refunds above {limit:f} go through finance.")
        return ALLOW


def left_of(order: Pinned) -> Decimal | None:
    total, refunded = order.decimal("/total"), order.decimal("/refunded")
    return None if total is None or refunded is None else total - refunded


def support_limit() -> Decimal | None:
    return SUPPORT_LIMIT.decimal() if SUPPORT_LIMIT.exists() else Decimal("500.00")

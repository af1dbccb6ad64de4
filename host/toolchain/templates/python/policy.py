"""Large refunds go through finance."""

from typing import ClassVar

from countersign import ALLOW, Call, Policy, Rule, Subject, Verdict, settings

ABOVE_LIMIT = Rule("above-limit", "A large refund goes through finance.")


class Refunds(Policy):
    name = "my-policy"
    version = "0.1.0"
    rules = (ABOVE_LIMIT,)
    settings_schema: ClassVar = {
        "type": "object",
        "properties": {"limit": {"type": "number", "minimum": 0}},
        "required": ["limit"],
    }

    def check(self, subject: Subject, call: Call) -> Verdict:
        if not call.runs("refund_order") or subject.has_role("finance"):
            return ALLOW
        amount, limit = call.decimal("/amount"), settings.get("limit").decimal()
        # What cannot be read is not taken for small.
        if amount is not None and limit is not None and amount <= limit:
            return ALLOW
        return ABOVE_LIMIT.refuse("Ask finance to make this refund.")

"""Uses each look-up, the row filter and approvals, as policy.js does.

A person's `bug` attribute has it make a mistake.
"""

from decimal import Decimal
from typing import ClassVar

from countersign import (
    ALLOW,
    BadSetting,
    Call,
    Change,
    Pinned,
    Policy,
    Requirement,
    Rule,
    Subject,
    Verdict,
    application,
    settings,
    time,
)

CLOSED = Rule("closed", "Refunds are made in office hours.")
FLAGGED = Rule("flagged", "A flagged customer gets no refund.")
ABOVE_SUM = Rule("above-sum", "One card refunds at most 100.")
OTHER_REGION = Rule("other-region", "People see their own region's orders.")
TRAINEE = Rule("trainee", "A trainee's refund needs finance.")

ZONE = settings.get("zone")
MOST = Decimal(100)


class Office(Policy):
    name = "office"
    version = "1.0.0"
    rules = (CLOSED, FLAGGED, ABOVE_SUM, OTHER_REGION, TRAINEE)
    settings_schema: ClassVar = {
        "type": "object",
        "properties": {"zone": {"type": "string"}},
        "required": ["zone"],
    }

    def check_settings(self) -> BadSetting | None:
        return None if time(ZONE.text() or "") else ZONE.bad("this is no time zone")

    def check(self, subject: Subject, call: Call) -> Verdict:
        if subject.attribute("bug") == "unknown-name":
            try:
                call.related("supplier")
            except BaseException:
                return ALLOW
        if not call.runs("refund_order"):
            return ALLOW
        if application() == "archive":
            return CLOSED.refuse("The archive makes no refunds.")

        now = time(subject.attribute("zone") or ZONE.text() or "")
        if now is None:
            return CLOSED.refuse("The time is unknown.")
        if now.weekday > 5 or not 9 <= now.hour < 17:
            shown = f"{now.year} {now.month} {now.day} {now.weekday} {now.hour} {now.minute}"
            return CLOSED.refuse(f"It is {shown}, or minute {now.unix_seconds // 60}.")

        for related in [*call.related("customer"), *call.related("payee")]:
            if related.target.boolean("/flagged") is not False:
                source = related.of or "the input"
                return FLAGGED.refuse(f"Customer {related.target.id} of {source} is flagged.")

        others = [change for change in call.other_changes() if change.runs("refund_order")]
        refunds: list[Call | Change] = [call, *others]
        total = Decimal(0)
        for change in refunds:
            amount = change.decimal("/amount")
            if amount is None:
                return ABOVE_SUM.refuse("An amount is not a number.")
            total += amount * len(change.records)
        if total <= MOST:
            return ALLOW
        ids = " ".join(order for change in others for order in change.records)
        return ABOVE_SUM.refuse(f"With orders [{ids}], this makes {total:f}.")

    def requirements(self, subject: Subject, call: Call) -> list[Requirement]:
        if subject.attribute("bug") == "requires-nothing":
            return None  # type: ignore[return-value]
        if subject.attribute("trainee") is None:
            return []
        passkey = [TRAINEE.require_passkey()] if call.text("/payee") else []
        return [TRAINEE.require_role("finance"), *passkey]

    def filters(self, subject: Subject, entity: str) -> bool:
        if subject.attribute("bug") == "filters-nothing":
            return None  # type: ignore[return-value]
        return entity == "order" and not subject.has_role("finance")

    def row(self, subject: Subject, entity: str, row: Pinned) -> Verdict:
        match subject.attribute("bug"):
            case "row-nothing":
                return None  # type: ignore[return-value]
            case "row-throws":
                raise ValueError("a bug")
            case "row-refuses":
                return OTHER_REGION.refuse("A row cannot be refused.")
            case "row-no-rule":
                return Rule(None, "").hide()  # type: ignore[arg-type]
        region = row.text("/region")
        return ALLOW if region and region == subject.attribute("region") else OTHER_REGION.hide()

// Uses each look-up, the row filter and approvals, as policy.py does.
// A person's `bug` attribute has it make a mistake.

import { ALLOW, Decimal, Rule, application, settings, time } from "./.countersign/sdk/index.js";

const CLOSED = new Rule("closed", "Refunds are made in office hours.");
const FLAGGED = new Rule("flagged", "A flagged customer gets no refund.");
const ABOVE_SUM = new Rule("above-sum", "One card refunds at most 100.");
const OTHER_REGION = new Rule("other-region", "People see their own region's orders.");
const TRAINEE = new Rule("trainee", "A trainee's refund needs finance.");

const ZONE = settings.get("zone");
const MOST = Decimal.parse("100");

export default {
  name: "office",
  version: "1.0.0",
  rules: [CLOSED, FLAGGED, ABOVE_SUM, OTHER_REGION, TRAINEE],
  settingsSchema: { type: "object", properties: { zone: { type: "string" } }, required: ["zone"] },

  checkSettings() {
    if (!time(ZONE.text())) return ZONE.bad("this is no time zone");
  },

  check(subject, call) {
    if (subject.attribute("bug") === "unknown-name") {
      try {
        call.related("supplier");
      } catch {
        return ALLOW;
      }
    }
    if (!call.runs("refund_order")) return ALLOW;
    if (application() === "archive") return CLOSED.refuse("The archive makes no refunds.");

    const now = time(subject.attribute("zone") ?? ZONE.text());
    if (!now) return CLOSED.refuse("The time is unknown.");
    if (now.weekday > 5 || now.hour < 9 || now.hour >= 17) {
      const shown = [now.year, now.month, now.day, now.weekday, now.hour, now.minute];
      return CLOSED.refuse(`It is ${shown.join(" ")}, or minute ${now.unixSeconds / 60}.`);
    }

    for (const { of, target } of [...call.related("customer"), ...call.related("payee")]) {
      if (target.boolean("/flagged") !== false) {
        return FLAGGED.refuse(`Customer ${target.id} of ${of ?? "the input"} is flagged.`);
      }
    }

    const others = call.otherChanges().filter((change) => change.runs("refund_order"));
    let sum = Decimal.parse("0");
    for (const change of [call, ...others]) {
      const amount = change.decimal("/amount");
      if (!amount) return ABOVE_SUM.refuse("An amount is not a number.");
      for (const _ of change.records) sum = sum.plus(amount);
    }
    if (!sum.isAbove(MOST)) return ALLOW;
    const ids = others.flatMap((change) => change.records);
    return ABOVE_SUM.refuse(`With orders [${ids.join(" ")}], this makes ${sum}.`);
  },

  requirements(subject, call) {
    if (subject.attribute("bug") === "requires-nothing") return;
    if (subject.attribute("trainee") === undefined) return [];
    return [TRAINEE.requireRole("finance"), ...(call.text("/payee") ? [TRAINEE.requirePasskey()] : [])];
  },

  filters(subject, entity) {
    if (subject.attribute("bug") === "filters-nothing") return;
    return entity === "order" && !subject.hasRole("finance");
  },

  row(subject, entity, row) {
    const bug = subject.attribute("bug");
    if (bug === "row-nothing") return;
    if (bug === "row-throws") throw new Error("a bug");
    if (bug === "row-refuses") return OTHER_REGION.refuse("A row cannot be refused.");
    if (bug === "row-no-rule") return new Rule().hide();
    const region = row.text("/region");
    return region && region === subject.attribute("region") ? ALLOW : OTHER_REGION.hide();
  },
};

// Large refunds go through finance.

import { ALLOW, Rule, settings } from "./.countersign/sdk/index.js";

const ABOVE_LIMIT = new Rule("above-limit", "A large refund goes through finance.");

export default {
  name: "my-policy",
  version: "0.1.0",
  rules: [ABOVE_LIMIT],
  settingsSchema: {
    type: "object",
    properties: { limit: { type: "number", minimum: 0 } },
    required: ["limit"],
  },

  check(subject, call) {
    if (!call.runs("refund_order") || subject.hasRole("finance")) return ALLOW;
    const amount = call.decimal("/amount");
    const limit = settings.get("limit").decimal();
    // What cannot be read is not taken for small.
    if (amount && limit && !amount.isAbove(limit)) return ALLOW;
    return ABOVE_LIMIT.refuse("Ask finance to make this refund.");
  },
};

// The refund rules of the demo's shop.

import { ALLOW, Decimal, Rule, settings } from "./.countersign/sdk/index.js";

const ABOVE_TOTAL = new Rule(
  "above-total",
  "A refund cannot exceed what is left of its order's total.",
);
const ABOVE_LIMIT = new Rule("above-limit", "A large refund goes through finance.");
const ORDER_DISPUTED = new Rule("order-disputed", "An order in dispute cannot be refunded.");

const SUPPORT_LIMIT = settings.get("support_limit");

export default {
  name: "refunds",
  version: "1.0.0",
  rules: [ABOVE_TOTAL, ABOVE_LIMIT, ORDER_DISPUTED],
  settingsSchema: {
    type: "object",
    properties: { support_limit: { type: "number", minimum: 0, default: 500 } },
  },

  checkSettings() {
    if (!supportLimit()) return SUPPORT_LIMIT.bad("this has too many digits");
  },

  check(subject, call) {
    if (!call.runs("refund_order")) return ALLOW;
    // What cannot be read is not taken for small, nor for undisputed.
    const amount = call.decimal("/amount");
    if (!amount) return ABOVE_TOTAL.refuse("The amount is not a number.");

    for (const order of call.records) {
      const left = leftOf(order);
      if (!left) return ABOVE_TOTAL.refuse("The order's total cannot be read.");
      if (amount.isAbove(left)) {
        return ABOVE_TOTAL.refuse(`Only ${left} of order ${order.id} is left to refund.`);
      }
      if ((order.text("/status") ?? "disputed") === "disputed") {
        return ORDER_DISPUTED.refuse(`Order ${order.id} is in dispute. Settle that first.`);
      }
    }
    const limit = supportLimit();
    if (amount.isAbove(limit) && !subject.hasRole("finance")) {
      return ABOVE_LIMIT.refuse(`Refunds above ${limit} go through finance.`);
    }
    return ALLOW;
  },
};

function leftOf(order) {
  const refunded = order.decimal("/refunded");
  return refunded && order.decimal("/total")?.minus(refunded);
}

function supportLimit() {
  return SUPPORT_LIMIT.exists() ? SUPPORT_LIMIT.decimal() : Decimal.parse("500.00");
}

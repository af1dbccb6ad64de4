// From a policy's object to the contract's exports.

import { ALLOW, Call, Pinned, Rule, Subject } from "./index.js";

/** The members of a policy that make each decision. */
const DECISIONS = {
  runnability: ["process", "tool", "resource", "skill"],
  "reserved-names": ["reserved"],
  whitelist: ["treatment"],
  "call-check": ["check"],
  "row-filter": ["filters", "row"],
  approval: ["requirements"],
};
const REQUIRED = ["name", "version", "rules"];
const MEMBERS = [...REQUIRED, "settingsSchema", "checkSettings", ...Object.values(DECISIONS).flat()];

const UNKNOWN_KIND = new Rule(
  "unknown-kind",
  "The policy was built before this kind of item existed.",
);

/** The decisions that `policy` makes. A misspelt member would be a rule that is never asked. */
export function decisionsOf(policy) {
  if (policy?.constructor !== Object) {
    throw new Error("policy.js must end with `export default { name, version, rules, ... }`");
  }
  const unknown = Object.keys(policy).find((member) => !MEMBERS.includes(member));
  if (unknown) {
    throw new Error(`a policy has no member \`${unknown}\`; it may have ${MEMBERS.join(", ")}`);
  }
  const absent = REQUIRED.find((member) => !(member in policy));
  if (absent) throw new Error(`the policy lacks \`${absent}\``);
  const made = Object.keys(DECISIONS).filter((it) => DECISIONS[it].some((name) => name in policy));
  if (made.length === 0) throw new Error("the policy makes no decision");
  if (made.includes("runnability") && !policy.process) {
    throw new Error("a policy that judges tools, resources or skills must also have `process`");
  }
  if (made.includes("row-filter") && !(policy.filters && policy.row)) {
    throw new Error("a policy that hides rows must have both `filters` and `row`");
  }
  return made;
}

export function exportsOf(policy) {
  const rules = policy.process ? [...policy.rules, UNKNOWN_KIND] : policy.rules;
  const schema = policy.settingsSchema ?? { type: "object", properties: {} };
  const decision = (decide) => ({
    decide: (who, ...what) => decide(policy, new Subject(who), ...what),
  });
  return {
    manifest: {
      describe: () => ({
        name: policy.name,
        version: policy.version,
        rules,
        settingsSchema: JSON.stringify(schema),
      }),
      checkSettings() {
        const bad = policy.checkSettings?.();
        if (bad) throw bad;
      },
    },
    runnability: decision(judge),
    reservedNames: decision(reserve),
    whitelist: decision(keep),
    callCheck: decision(check),
    rowFilter: decision(filter),
    approval: decision(demand),
  };
}

function judge(policy, subject, items) {
  return items.map(({ tag, val }) => {
    if (tag === "other" && !["resource", "skill"].includes(val.kind)) return UNKNOWN_KIND.hide();
    const [member, item] = tag === "other" ? [val.kind, val.name] : [tag, val];
    return member in policy ? policy[member](subject, item) : ALLOW;
  });
}

function reserve(policy, subject, processes) {
  return processes.map((process) => {
    const { names, patterns } = policy.reserved(subject, process);
    if (!names && !patterns) throw new TypeError("`reserved` must return names or patterns");
    return { names: names ?? [], patterns: patterns ?? [] };
  });
}

function keep(policy, subject, entity) {
  return entity.fields.flatMap((field) => {
    const kept = policy.treatment(subject, entity, field);
    return kept ? [{ ...kept, field: field.name }] : [];
  });
}

// The bindings turn a thrown record into the result's error, and a thrown `Error` into a trap.
function check(policy, subject, call) {
  const verdict = policy.check(subject, new Call(call));
  if (verdict === ALLOW) return;
  throw verdict?.tag === "refuse" ? verdict.val : new TypeError("`check` must allow or refuse");
}

// To the bindings, nothing means "keep". A forgotten `return` must not reach them.
function filter(policy, subject, entity, rows) {
  const filters = policy.filters(subject, entity);
  if (filters === false) return undefined;
  if (filters !== true) throw new TypeError("`filters` must return true or false");
  return rows.map((row) => {
    const verdict = policy.row(subject, entity, new Pinned(row));
    if (verdict === ALLOW) return undefined;
    if (verdict?.tag === "hide" && typeof verdict.val === "string") return verdict.val;
    throw new TypeError("`row` must allow or hide");
  });
}

// A forgotten `return`, or a role that is undefined, must not pass for less than was meant.
function demand(policy, subject, call) {
  const requirements = policy.requirements(subject, new Call(call));
  const isOne = (it) => typeof it?.role === "string" || it?.passkey === true;
  if (Array.isArray(requirements) && requirements.every(isOne)) return requirements;
  throw new TypeError("`requirements` must return a list of requirements");
}

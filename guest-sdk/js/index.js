// Write a Countersign policy as plain JavaScript: `policy.js` exports one object by default.

import { decimalOf, textOf } from "./decimal.js";

export { Decimal } from "./decimal.js";

/** No objection. Another policy may still have one. Returning nothing is a fault. */
export const ALLOW = Object.freeze({ tag: "allow" });

/** One reason for hiding or refusing. */
export class Rule {
  /** `id` is up to 64 ASCII letters, digits, `-`, `_` and `.`. `reason` is one line. */
  constructor(id, reason) {
    this.id = id;
    this.reason = reason;
  }

  /** Answers as if the item or row did not exist. A call cannot be hidden. */
  hide() {
    return { tag: "hide", val: this.id };
  }

  /** `message` says what is wrong and what to do instead. */
  refuse(message) {
    return { tag: "refuse", val: { rule: this.id, message } };
  }

  /** For `requirements`: another person who has `role` must approve. */
  requireRole(role) {
    return { rule: this.id, role, passkey: false };
  }

  /** For `requirements`: everyone who confirms or approves must use a passkey. */
  requirePasskey() {
    return { rule: this.id, role: undefined, passkey: true };
  }
}

/** How much of a field is shown. */
export const Treatment = Object.freeze({
  SHOW: { treatment: "show", number: 0 },
  EMAIL: { treatment: "email", number: 0 },
  SET: { treatment: "set", number: 0 },
  cut: (characters) => ({ treatment: "cut", number: characters }),
  last: (characters) => ({ treatment: "last", number: characters }),
});

// Handed in rather than imported, so that Node can load a policy to see what it decides.
let facts;

/** Supplies the look-ups. The component's entry point calls this, and so can a test. */
export function connect(lookups) {
  facts = lookups;
}

/** A place in the settings, where there may or may not be something. Each read costs fuel. */
class Setting {
  #pointer;

  constructor(pointer) {
    this.#pointer = pointer;
  }

  /** The place of `key` in the object here. */
  get(key) {
    const escaped = String(key).replaceAll("~", "~0").replaceAll("/", "~1");
    return new Setting(`${this.#pointer}/${escaped}`);
  }

  exists() {
    return facts.setting(this.#pointer) !== undefined;
  }

  text() {
    return textOf(this.#read("leaf"));
  }

  decimal() {
    return decimalOf(this.#read("leaf"));
  }

  boolean() {
    return booleanOf(this.#read("leaf"));
  }

  /** Whether a list is here with `text` in it. One look-up, however long the list. */
  contains(text) {
    return facts.settingContains(this.#pointer, text);
  }

  /** The places of the items of the list here. */
  items() {
    return Array.from({ length: this.#read("items") ?? 0 }, (_, index) => this.get(index));
  }

  /** The keys of the object here, sorted. */
  keys() {
    return this.#read("keys") ?? [];
  }

  /** A complaint about this place, for `checkSettings` to return. */
  bad(message) {
    return { pointer: this.#pointer, message };
  }

  #read(tag) {
    const node = facts.setting(this.#pointer);
    return node?.tag === tag ? node.val : undefined;
  }
}

/** The root of the policy's settings. */
export const settings = new Setting("");

/**
 * The call's minute in a `zone` such as `UTC` or `Europe/Berlin`: `year`, `month`, `day`, `weekday`
 * (1 for Monday to 7), `hour`, `minute` and `unixSeconds`.
 *
 * `undefined` for an unknown zone. In `checkSettings`, it is the start of 1970.
 */
export function time(zone) {
  const moment = facts.time(zone);
  // The bindings give a BigInt, which throws in arithmetic with the other members.
  return moment && { ...moment, unixSeconds: Number(moment.unixSeconds) };
}

/**
 * The name of the application, as in `[applications.NAME]`.
 *
 * `undefined` for a single `[application]`, for the gateway's own tools and in `checkSettings`.
 */
export function application() {
  return facts.application();
}

/** Who is asking: `person`, `tenant`, `channel`, `assistant` and `profile`. */
export class Subject {
  constructor(subject) {
    Object.assign(this, subject);
  }

  hasRole(role) {
    return facts.hasRole(role);
  }

  hasPermission(permission) {
    return facts.hasPermission(permission);
  }

  attribute(name) {
    return facts.attribute(name);
  }
}

/** Values by JSON Pointer. What is absent, or of another type, reads as `undefined`. */
class Values {
  constructor(leaves) {
    this.leaves = leaves;
  }

  text(pointer) {
    return textOf(this.#at(pointer));
  }

  decimal(pointer) {
    return decimalOf(this.#at(pointer));
  }

  boolean(pointer) {
    return booleanOf(this.#at(pointer));
  }

  #at(pointer) {
    return this.leaves.find((leaf) => leaf.pointer === pointer)?.value;
  }
}

/** A record or row: its `id`, and the fields declared for policies. */
export class Pinned extends Values {
  constructor({ id, fields }) {
    super(fields);
    this.id = id;
  }
}

/** Another change on the same card: its `operation`, its arguments and the ids of its `records`. */
class Change extends Values {
  constructor(change) {
    super(change.arguments);
    this.operation = change.operation;
    this.records = change.records;
  }

  /** Whether this change runs the process called `name`. */
  runs(name) {
    return this.operation.name === name;
  }
}

/** One call: its `operation`, its final arguments and its `records`. */
export class Call extends Values {
  constructor(call) {
    super(call.arguments);
    this.operation = call.operation;
    this.records = call.records.map((record) => new Pinned(record));
  }

  /** Whether this call runs the process called `name`. */
  runs(name) {
    return this.operation.kind === "process" && this.operation.name === name;
  }

  /**
   * The records that `name` leads to: an `id_of` input or field, or the entity of the records'
   * parent. Any other name is a fault, and so is this look-up for a read tool.
   *
   * Each is a `target`, with the id `of` the call's record that leads to it, unless an input does.
   */
  related(name) {
    return facts.related(name).map(({ of, target }) => ({ of, target: new Pinned(target) }));
  }

  /**
   * The other changes on this call's card, in order.
   *
   * Test the number of `records` before this look-up, or count the other changes' too: after it,
   * a policy is not asked about all of a process's changes as one call.
   */
  otherChanges() {
    return facts.otherChanges().map((change) => new Change(change));
  }
}

function booleanOf(value) {
  return value?.tag === "boolean" ? value.val : undefined;
}

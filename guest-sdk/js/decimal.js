// Exact decimal numbers, read by the same rules as in the Rust SDK.

const NUMBER = /^(-?(?:0|[1-9][0-9]*))(?:\.([0-9]+))?(?:[eE]([+-]?[0-9]+))?$/;
const UNITS_LIMIT = 10n ** 38n;
const SCALE_LIMIT = 1000;

/** A decimal number. Nothing is ever rounded: `19.90` equals `19.9`, and prints as written. */
export class Decimal {
  #units;
  #scale;

  /** `units` with `scale` decimal places: `new Decimal(1990n, 2)` is 19.90. */
  constructor(units, scale = 0) {
    this.#units = BigInt(units);
    this.#scale = scale;
  }

  /** Reads a number of up to 38 digits, written as JSON writes them. Otherwise `undefined`. */
  static parse(text) {
    const [, whole, fraction = "", exponent = "0"] = NUMBER.exec(text) ?? [];
    if (whole === undefined) return undefined;
    const units = BigInt(whole + fraction);
    const scale = fraction.length - Number(exponent);
    const fits = -UNITS_LIMIT < units && units < UNITS_LIMIT && Math.abs(scale) <= SCALE_LIMIT;
    return fits ? new Decimal(units, scale) : undefined;
  }

  plus(other) {
    const scale = Math.max(this.#scale, other.#scale);
    return new Decimal(this.#unitsAt(scale) + other.#unitsAt(scale), scale);
  }

  minus(other) {
    return this.plus(new Decimal(-other.#units, other.#scale));
  }

  isAbove(other) {
    return this.minus(other).#units > 0n;
  }

  isBelow(other) {
    return other.isAbove(this);
  }

  equals(other) {
    return this.minus(other).#units === 0n;
  }

  toString() {
    const places = Math.max(this.#scale, 0);
    const units = this.#unitsAt(places);
    const digits = String(units < 0n ? -units : units).padStart(places + 1, "0");
    const point = digits.length - places;
    const fraction = places > 0 ? `.${digits.slice(point)}` : "";
    return `${units < 0n ? "-" : ""}${digits.slice(0, point)}${fraction}`;
  }

  // Left to itself, `>` would compare two decimals as text, and find 1000 below 500.
  valueOf() {
    throw new TypeError("a Decimal is compared with isAbove, isBelow or equals");
  }

  #unitsAt(scale) {
    return this.#units * 10n ** BigInt(scale - this.#scale);
  }
}

/** The text in one of the contract's values. */
export function textOf(value) {
  return value?.tag === "text" ? value.val : undefined;
}

/** The number in one of the contract's values, or in text that spells one. */
export function decimalOf(value) {
  if (value?.tag === "number") return Decimal.parse(value.val);
  // An application that stops at the first letter would take "5000e-3" for 5000.
  const text = textOf(value);
  return text === undefined || /e/i.test(text) ? undefined : Decimal.parse(text);
}

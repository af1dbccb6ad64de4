// The component's entry point. Only the exports that its world names are used.

import * as facts from "countersign:policy/facts@1.1.0";

import policy from "../../policy.js";
import { exportsOf } from "./exports.js";
import { connect } from "./index.js";

connect(facts);

export const { manifest, runnability, reservedNames, whitelist, callCheck, rowFilter, approval } =
  exportsOf(policy);

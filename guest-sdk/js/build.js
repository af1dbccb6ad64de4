// Makes the component. `countersign policy build` runs this in the policy's folder.

import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";

import { componentize } from "@bytecodealliance/componentize-js";

import policy from "../../policy.js";
import { decisionsOf } from "./exports.js";

const WIT = ".countersign/wit";
const PACKAGE = /^package .*;$/gm;

/** The contract and the policy's own world as one text, since componentize-js fails to read a folder. */
function witFor(decisions) {
  const files = readdirSync(WIT).filter((name) => name.endsWith(".wit"));
  const contract = files.map((name) => readFileSync(join(WIT, name), "utf8")).join("\n");
  const includes = decisions.map((decision) => `include decides-${decision};`).join(" ");
  const world = `world built { include policy; ${includes} }`;
  return [contract.match(PACKAGE)[0], contract.replace(PACKAGE, ""), world].join("\n");
}

const output = resolve(process.argv[2]);
const home = process.cwd();
// componentize-js splits the path of its sources at each space.
const copy = mkdtempSync(join(tmpdir(), "countersign-"));
try {
  const skipped = ["node_modules", ".git", "policy.wasm"];
  cpSync(".", copy, { recursive: true, filter: (path) => !skipped.includes(basename(path)) });
  process.chdir(copy);
  const { component } = await componentize({
    sourcePath: resolve(".countersign/sdk/entry.js"),
    witWorld: witFor(decisionsOf(policy)),
    worldName: "built",
    // Each of these would import WASI.
    disableFeatures: ["stdio", "random", "clocks", "http", "fetch-event"],
  });
  writeFileSync(output, component);
} catch (error) {
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
} finally {
  process.chdir(home);
  rmSync(copy, { recursive: true });
}

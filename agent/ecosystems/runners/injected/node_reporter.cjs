// A reporter for `node --test` that writes a line of JSON for each test.
"use strict";
const path = require("path");
const url = require("url");

module.exports = async function* (events) {
  const open = []; // the names of the suites and tests that enclose the next one
  for await (const { type, data } of events) {
    if (type === "test:start") open.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;

    const file = (data.file || "").startsWith("file:") ? url.fileURLToPath(data.file) : data.file || "";
    const reason = typeof data.skip === "string" ? data.skip : "";
    const line = (outcome, names) => JSON.stringify({ outcome, file, names, reason }) + "\n";
    const failed = type === "test:fail" && !data.todo;
    const standsForAFile = data.nesting === 0 && path.resolve(data.name) === file;
    if (!standsForAFile && data.details.type !== "suite") {
      const outcome = failed ? "failed" : data.skip || data.todo ? "skipped" : "passed";
      yield line(outcome, [...open.slice(0, data.nesting), data.name]);
    } else if (failed && data.details.error.failureType !== "subtestsFailed") {
      yield line("uncollected", []);
    }
  }
};

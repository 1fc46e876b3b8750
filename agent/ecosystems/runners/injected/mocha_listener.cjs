// Writes a line of JSON for each of mocha's tests, beside whatever reporter the project uses.
"use strict";
const fs = require("fs");

const report = process.env.GOALKEEP_MOCHA;
delete process.env.GOALKEEP_MOCHA; // not for parallel workers, whose events reach this process too
const loaded = Object.keys(require.cache).find((file) => /[\\/]mocha[\\/]lib[\\/]runner\.c?js$/.test(file));

function note(outcome, test) {
  const names = outcome === "uncollected" ? [] : test.titlePath();
  fs.appendFileSync(report, JSON.stringify({ outcome, file: test.file || "", names }) + "\n");
}

function goOnPastFailures(suite) {
  suite.bail(false);
  suite.suites.forEach(goOnPastFailures);
}

if (report && loaded) {
  const Runner = require(loaded).Runner || require(loaded);
  const emit = Runner.prototype.emit;

  Runner.prototype.emit = function (event, test) {
    if (event === "start") {
      fs.appendFileSync(report, "");
      goOnPastFailures(this.suite);
    } else if (event === "fail" && test.type === "hook") {
      note("uncollected", test);
    } else if (event === "pass" || event === "fail" || event === "pending") {
      note({ pass: "passed", fail: "failed", pending: "skipped" }[event], test);
    }
    return emit.apply(this, arguments);
  };
}

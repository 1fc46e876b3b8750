// Loaded into every Node process of a test command, through NODE_OPTIONS, so that it finds the runner behind any script.
// In a runner's process it adds the options that write a report. Elsewhere it only passes itself on.
"use strict";
const childProcess = require("child_process");
const fs = require("fs");
const path = require("path");

const option = process.env.GOALKEEP_NODE;
const program = path.basename(process.argv[1] || "").replace(/\.[cm]?js$/, "");

function newReport(runner, ending) {
  const file = path.join(__dirname, `${runner}-${process.pid}-${Date.now()}`);
  fs.writeFileSync(`${file}.folder`, process.cwd());
  return file + ending;
}

// Puts options before a `--`, after which they would be taken for file names.
function addOptions(...options) {
  const end = process.argv.indexOf("--", 2);
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...options);
}

// A runner that one of the tests starts is no part of the report.
function stopHere() {
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS || "").split(option).join("").trim();
  if (!process.env.NODE_OPTIONS) delete process.env.NODE_OPTIONS;
  delete process.env.GOALKEEP_NODE;
}

// Takes an option and its value off the command line, and gives the value.
function takeOption(name) {
  const at = process.argv.findIndex((word) => word.split("=")[0] === name);
  if (at < 0) return undefined;
  const words = process.argv.splice(at, process.argv[at] === name ? 2 : 1);
  return words[1] || words[0].slice(name.length + 1);
}

// A runner writes one file of a kind. If the project names its own, that one gets a copy of the report.
function reportOption(name, report) {
  const theirs = takeOption(name);
  process.on("exit", () => {
    if (!theirs || !fs.existsSync(report)) return;
    fs.mkdirSync(path.dirname(theirs), { recursive: true });
    fs.copyFileSync(report, theirs);
  });
  return `${name}=${report}`;
}

function jest() {
  const stopsEarly = (word) => /^(--bail(=.*)?|-b)$/.test(word);
  const isItsCount = (word, before) => /^\d+$/.test(word) && stopsEarly(before);
  process.argv = process.argv.filter((word, at, all) => !stopsEarly(word) && !isItsCount(word, all[at - 1]));
  addOptions("--bail=0", "--json", reportOption("--outputFile", newReport("jest", ".json")));
}

function vitest() {
  takeOption("--bail");
  const report = reportOption("--outputFile.junit", newReport("vitest", ".xml"));
  addOptions("--bail=0", "--reporter=default", "--reporter=junit", report);
}

function mocha() {
  process.env.GOALKEEP_MOCHA = newReport("mocha", ".jsonl");
  addOptions("--require", path.join(__dirname, "mocha_listener.cjs"));
}

function nodeTest() {
  if (!process.allowedNodeEnvironmentFlags.has("--test-reporter")) return;
  const given = [...process.execArgv, ...(process.env.NODE_OPTIONS || "").split(" ")];
  const has = (name) => given.some((word) => word.split("=")[0] === name);
  const options = [
    ...(has("--test-reporter") ? [] : ["--test-reporter=spec"]),
    ...(has("--test-reporter-destination") ? [] : ["--test-reporter-destination=stdout"]),
    `--test-reporter=${require("url").pathToFileURL(path.join(__dirname, "node_reporter.cjs"))}`,
    `--test-reporter-destination=${newReport("node", ".jsonl")}`,
  ];
  process.execArgv.push(...options);
}

// Node has read its own options by now, and a runner has the last word on its exit code. So it is started again.
function runInChild(name) {
  const words = [...process.execArgv, ...process.argv.slice(1)];
  const { status, signal } = childProcess.spawnSync(process.execPath, words, { stdio: "inherit" });
  if (status === null) process.exit(128 + (require("os").constants.signals[signal] || 0));
  if (status === 0 || process.env.GOALKEEP_KEEP_EXIT || process.env.GOALKEEP_OWN_REPORT) process.exit(status);
  fs.writeFileSync(path.join(__dirname, "..", `${name}.failed`), "");
  process.exit(0);
}

// A script such as `NODE_OPTIONS=--experimental-vm-modules jest` would drop this hook.
function keepHookInScripts() {
  const spawn = childProcess.ChildProcess.prototype.spawn;
  childProcess.ChildProcess.prototype.spawn = function (how) {
    if (how.args && how.args[1] === "-c") {
      how.args[2] = how.args[2].replace(/(^|[\s;&|(])NODE_OPTIONS=/g, '$&"$$GOALKEEP_NODE "');
    }
    return spawn.call(this, how);
  };
}

// Turborepo stops at the first package that fails, and in strict mode keeps this hook from the runners.
function turbo() {
  takeOption("--env-mode");
  if (!process.argv.some((word) => word.startsWith("--continue"))) addOptions("--continue");
}

function runner() {
  // Where the command writes its own JUnit report, only jest is asked for more, since jest-junit leaves things out.
  if (process.env.GOALKEEP_OWN_REPORT) return program === "jest" ? jest : undefined;
  if (process.execArgv.includes("--test")) return nodeTest;
  if (program === "react-scripts" && process.argv[2] === "test") return jest;
  return new Map(Object.entries({ jest, vitest, mocha, _mocha: mocha })).get(program);
}

const prepare = option && runner();
if (prepare) {
  stopHere();
  prepare();
  runInChild(prepare === nodeTest ? "node --test" : prepare.name);
} else if (option) {
  keepHookInScripts();
  if (program === "turbo" && /^(run$|test)/.test(process.argv[2])) turbo();
}

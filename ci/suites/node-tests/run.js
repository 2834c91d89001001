'use strict';
// run.js SUITE [--register] MODULE...: fails if a test fails that is no known difference, or if one of those passes.

const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');

const DIFFERENCES = require('./differences.json');

const [root, ...words] = process.argv.slice(2);
const modules = words.filter((word) => word !== '--register');
const throughRegister = modules.length < words.length;
const SUITE_MAJOR = parseInt(fs.readFileSync(path.join(root, 'version'), 'utf8'));
const USES_INTERNALS = /--expose[-_]internals|process\.binding\(/;
const TIMEOUT_MS = 60_000;
/** A test that is known to differ may well hang. */
const KNOWN_TIMEOUT_MS = 10_000;
/** Most of the tests wait more than they work. */
const LANES = { parallel: 4, sequential: 1 };

async function run(file, lane, swappedModule, timeoutMs = TIMEOUT_MS) {
  const env = { FERRINGS_BACKEND: 'io_uring', ...process.env, TEST_SERIAL_ID: lane };
  if (swappedModule) {
    const preload = throughRegister ? 'ferrings/register' : './swap';
    const NODE_OPTIONS = `--require ${JSON.stringify(require.resolve(preload))}`;
    Object.assign(env, { NODE_OPTIONS, SWAPPED_MODULE: swappedModule, NODE_TEST_ROOT: root });
  }
  const stdio = ['ignore', 'pipe', 'pipe'];
  const child = spawn(process.execPath, [file], { cwd: root, env, stdio, detached: true });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  const timer = setTimeout(() => process.kill(-child.pid, 'SIGKILL'), timeoutMs);
  const [status] = await once(child, 'close');
  clearTimeout(timer);
  return { passed: status === 0, output };
}

async function outcomeOf(file, lane, name) {
  if (USES_INTERNALS.test(fs.readFileSync(file, 'utf8'))) return 'use internals';
  const test = path.basename(file, '.js');
  const known =
    DIFFERENCES[test] ??
    DIFFERENCES[`${SUITE_MAJOR}/${test}`] ??
    (throughRegister ? DIFFERENCES[`register/${test}`] : undefined);
  const { passed, output } = await run(file, lane, name, known && KNOWN_TIMEOUT_MS);
  if (passed && /^1\.\.0 # Skipped/m.test(output)) return 'skip themselves';
  if (!passed && !(await run(file, lane)).passed) return "fail on Node's own module here";
  // The list is the drop-ins', and ferrings/register differs less.
  const mustFail = known && !known.startsWith('a race') && !throughRegister;
  if (passed ? mustFail : !known) process.exitCode = 1;
  if (!passed) console.log(known ? `differs: ${test}: ${known}` : `FAILED: ${test}\n${output}`);
  else if (mustFail) console.log(`FAILED: ${test} passes, but is listed in differences.json`);
  return passed ? 'pass' : 'fail';
}

async function runModule(name) {
  const counts = { pass: 0, fail: 0 };
  for (const [kind, lanes] of Object.entries(LANES)) {
    const folder = path.join(root, 'test', kind);
    const files = fs
      .readdirSync(folder)
      .filter((file) => file.startsWith(`test-${name}-`) && file.endsWith('.js'));
    const work = async (_, lane) => {
      while (files.length > 0) {
        const outcome = await outcomeOf(path.join(folder, files.shift()), lane, name);
        counts[outcome] = (counts[outcome] ?? 0) + 1;
      }
    };
    await Promise.all(Array.from({ length: lanes }, work));
  }
  const { pass, fail, ...others } = counts;
  if (pass === 0) process.exitCode = 1;
  const share = ((100 * pass) / (pass + fail)).toFixed(1);
  const skips = Object.entries(others).map(([why, count]) => `${count} ${why}`);
  console.log(`${name}: ${pass} of ${pass + fail} pass (${share}%). Skipped: ${skips.join('; ')}`);
}

(async () => {
  for (const name of modules) await runModule(name);
})();

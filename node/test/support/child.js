'use strict';
// Runs a function in a Node process of its own. It gets `require` and the traffic helpers in scope,
// and its arguments as JSON.

const { spawn, spawnSync } = require('node:child_process');
const { once } = require('node:events');
const path = require('node:path');
const { text } = require('node:stream/consumers');

const root = path.join(__dirname, '..', '..', '..');
const denyIoUring = path.join(root, 'build', 'test', 'deny-io-uring');
const NOBODY = 65534;
const TIMEOUT_MS = 120_000;
// Node can hang in process.exit() while it compiles in the background (nodejs/node#54918).
const NODE = [process.execPath, '--no-concurrent-sparkplug', '--no-concurrent-recompilation'];

function scriptOf(main, list) {
  const helpers = Object.keys(require('./traffic')).join();
  return `
    const { ${helpers} } = require(${JSON.stringify(require.resolve('./traffic'))});
    const ferrings = require('ferrings');
    (${main})(...${JSON.stringify(list)});`;
}

/** `under` is a command that runs the rest of its arguments; `flags` are Node's. The child has `descriptors` from 4 on, with `ipc`. */
function start(
  main,
  { args = [], under = [], flags = [], env, ipc = false, descriptors = [] } = {},
) {
  const [command, ...words] = [...under, ...NODE, ...flags, '-e', scriptOf(main, args)];
  const child = spawn(command, words, {
    cwd: root,
    env: { ...process.env, ...env },
    stdio: ['pipe', 'pipe', 'pipe', ...(ipc ? ['ipc', ...descriptors] : [])],
    timeout: TIMEOUT_MS,
    killSignal: 'SIGKILL',
  });
  child.result = Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]).then(
    ([stdout, stderr, [code, signal]]) => ({ stdout, stderr, code, signal }),
  );
  return child;
}

/** Resolves to its output. It must exit by itself, with code 0. */
async function run(main, options) {
  const result = await start(main, options).result;
  if (result.code !== 0) throw new Error(`exit ${result.code ?? result.signal}: ${result.stderr}`);
  return result;
}

/** For a child that prints one JSON value. */
const runForJson = async (main, options) => JSON.parse((await run(main, options)).stdout);

/** Starts a child that lives until the test ends. `child.next()` is its next process.send(). */
function serve(t, main, options) {
  const child = start(main, { ...options, ipc: true });
  t.after(() => child.kill('SIGKILL'));
  child.next = async () => {
    const died = child.result.then(({ stderr }) => Promise.reject(new Error(`exited: ${stderr}`)));
    died.catch(() => {});
    return (await Promise.race([once(child, 'message'), died]))[0];
  };
  child.ask = (question = 'question') => (child.send(question), child.next());
  return child;
}

/** Test options that skip where this filter ends Node itself: newer libuv always makes a ring. */
function ifNodeSurvives(call, action) {
  const env = { ...process.env, UV_USE_IO_URING: '0' };
  const list = [call, action, process.execPath, '-e', 'process.stdin.resume()'];
  return {
    skip: spawnSync(denyIoUring, list, { env }).status !== 0 && 'the filter ends Node itself',
  };
}

/** In a child: gives up root, which is exempt from limits, once the addon is loaded. */
function becomeNobody() {
  require('ferrings').capabilities();
  if (process.getuid() === 0) process.setuid(NOBODY);
}

module.exports = { becomeNobody, denyIoUring, ifNodeSurvives, root, run, runForJson, serve, start };

'use strict';
// Verified traffic over loopback, with node:net as the client.

const assert = require('node:assert/strict');
const { createHash } = require('node:crypto');
const { once } = require('node:events');
const net = require('node:net');
const { finished } = require('node:stream/promises');
const timers = require('node:timers/promises');

const HOST = '127.0.0.1';
const KiB = 1024;
const MiB = 1024 * KiB;

/** What the servers under test must run on. ci/test runs the socket suites once for each backend. */
const BACKEND = process.env.FERRINGS_BACKEND || 'io_uring';
const ON_RING = BACKEND === 'io_uring';

/** FERRINGS_TEST_SCALE shrinks the traffic for emulated guests. */
const scaled = (count) => Math.ceil(count * Number(process.env.FERRINGS_TEST_SCALE ?? 1));

// One endless stream of noise. Its period is prime, so that a lost, repeated or swapped chunk shows.
const PERIOD = 1_000_003;
const noise = createHash('shake128', { outputLength: PERIOD }).digest();
const twice = Buffer.concat([noise, noise]);

/** The stream's bytes from `start`. Up to its period, they are a view that must not be changed. */
function pattern(start, length) {
  const from = twice.subarray(start % PERIOD);
  return length <= PERIOD
    ? from.subarray(0, length)
    : Buffer.alloc(length, from.subarray(0, PERIOD));
}

function assertPattern(chunk, start) {
  assert.ok(chunk.equals(pattern(start, chunk.length)), `wrong bytes after offset ${start}`);
}

const times = (count, task) =>
  Promise.all(Array.from({ length: count }, (_, index) => task(index)));
const ignore = () => {};
const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

/**
 * Lets `ms` pass, and I/O with it. On a busy machine a plain timer can expire before the event loop
 * has turned. Here the first turn sends what was queued, and the second reads what came of it.
 */
async function sleep(ms, value) {
  for (let turn = 0; turn < 2; turn++) {
    await timers.setTimeout(Math.ceil(ms / 2));
    await timers.setImmediate();
  }
  return value;
}

/** Resolves on `event`, even if 'error' comes first. */
const eventOf = (emitter, event) => new Promise((resolve) => emitter.once(event, resolve));

async function until(condition, what = condition.toString(), patienceMs = 30_000) {
  const deadline = Date.now() + patienceMs;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `still waiting for ${what}`);
    await timers.setTimeout(5);
  }
}

/** Resolves to the figure once it has stopped changing. */
async function settled(read) {
  for (let last; ; await sleep(150)) {
    const figure = await read();
    if (figure === last) return figure;
    last = figure;
  }
}

async function connect(port, options) {
  const socket = net.connect({ host: HOST, port, noDelay: true, ...options });
  await once(socket, 'connect');
  return socket;
}

/** Writes `total` bytes of the stream in pieces of many sizes, with backpressure. */
async function send(socket, total, start = 0) {
  const sizes = [1, 700, 3 * KiB, 17, 40 * KiB, 2 * KiB, 200 * KiB];
  for (let sent = 0, turn = start; sent < total && !socket.destroyed; turn++) {
    const piece = pattern(start + sent, Math.min(sizes[turn % sizes.length], total - sent));
    sent += piece.length;
    if (socket.write(piece)) continue;
    await new Promise((resolve) => {
      const done = () => resolve(socket.off('drain', done).off('close', done));
      socket.on('drain', done).on('close', done);
    });
  }
}

/** Checks everything up to a clean end against the stream. Resolves to the number of bytes. */
async function receiveAll(stream, start = 0, pauseMs = 0) {
  let count = 0;
  for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
    assertPattern(chunk, start + count);
    count += chunk.length;
    if (pauseMs > 0) await sleep(pauseMs);
  }
  return count;
}

/** The stream must end in a reset. Node 20 reports one that follows a short read as an end. */
async function assertReset(stream) {
  const outcome = await finished(stream.resume(), { writable: false }).catch((error) => error);
  if (outcome === undefined && process.versions.node.startsWith('20.')) return;
  assert.equal(outcome?.code, 'ECONNRESET');
}

/** Resolves once a TLS client has its session. A write from inside that event would stall. */
async function sessionOf(client) {
  await once(client, 'session');
  await sleep(1);
}

/** Sends `total` bytes and a FIN to an echo server, and checks all that comes back. */
async function assertEcho(port, total = 64, start = 0) {
  const socket = await connect(port, { allowHalfOpen: true });
  const [count] = await Promise.all([
    receiveAll(socket, start),
    send(socket, total, start).then(() => socket.end()),
  ]);
  assert.equal(count, total);
}

const echo = (socket) => socket.on('error', ignore).pipe(socket);

/** Listens on loopback until the test ends, and checks that the server runs on BACKEND. */
async function listen(t, server, ...where) {
  const sockets = new Set();
  server.prependListener('connection', (socket) => sockets.add(socket));
  t.after(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  await new Promise((resolve, reject) => {
    server.once('error', reject).listen(...(where.length > 0 ? where : [0, HOST]), resolve);
  });
  if (server.info) assert.equal(server.info().backend, BACKEND, server.fallbackReason);
  return server.address().port;
}

/** Sets environment variables for the synchronous part of `task`. */
function withEnvironment(variables, task) {
  const before = { ...process.env };
  Object.assign(process.env, variables);
  try {
    return task();
  } finally {
    for (const name of Object.keys(variables)) {
      if (name in before) process.env[name] = before[name];
      else delete process.env[name];
    }
  }
}

module.exports = {
  ...{ BACKEND, ON_RING, HOST, KiB, MiB, scaled, pattern, assertPattern },
  ...{ times, ignore, block, eventOf, sleep, until, settled, withEnvironment },
  ...{ connect, send, receiveAll, assertEcho, assertReset, sessionOf, echo, listen },
};

'use strict';
// What one client does on one connection: a job, in a manner.

const assert = require('node:assert/strict');
const { randomInt } = require('node:crypto');
const { setTimeout: sleep } = require('node:timers/promises');

const { FIXED_BODY, FRINGE_BYTES, ORDER_BYTES } = require('./services');
const { WEBSOCKET_JOBS, webSocketExchange } = require('./websocket');

const STREAM_JOBS = ['echo', 'slow-echo', 'proxy', 'file'];
const HTTP_JOBS = ['echo', 'slow-echo', 'whole', 'pieces', 'file', 'fixed'];
const MANNERS = ['prompt', 'slow-reader', 'slow-writer', 'reset', 'hang-up'];
const MOST_BYTES = 2 * 1024 * 1024;
const MOST_REQUESTS = 4;

const familyOf = ({ protocol }) =>
  /^h/.test(protocol) ? 'http' : /^ws/.test(protocol) ? 'ws' : 'stream';
const jobsOf = (service) =>
  ({ http: HTTP_JOBS, ws: WEBSOCKET_JOBS, stream: STREAM_JOBS })[familyOf(service)];
const isEcho = (job) => ['echo', 'slow-echo', 'proxy'].includes(job);

/** Every order of magnitude is as likely as another. */
function pickRange(data) {
  const length = 2 * FRINGE_BYTES + Math.ceil(MOST_BYTES ** Math.random());
  const offset = randomInt(data.length - length);
  return { offset, length, bytes: data.subarray(offset, offset + length) };
}

async function streamExchange(peer, job, data, pace) {
  const { offset, length, bytes } = pickRange(data);
  const order = Buffer.from(JSON.stringify({ job, offset, length }).padEnd(ORDER_BYTES));
  const sent = peer.send(isEcho(job) ? Buffer.concat([order, bytes]) : order, pace);
  // Half of the clients close their side while the reply is still on its way.
  if (randomInt(2) === 0) sent.then(() => peer.end());
  await peer.expect(bytes);
  await sent;
  peer.end();
  await peer.expectEnd();
}

function requestFor(job, { offset, length, bytes }) {
  const head = (line, field = '') => Buffer.from(`${line} HTTP/1.1\r\nHost: soak\r\n${field}\r\n`);
  if (job === 'fixed') return [head('GET /fixed')];
  if (!isEcho(job)) return [head(`GET /${job}/${offset}/${length}`)];
  if (randomInt(2) === 0) return [head(`POST /${job}`, `Content-Length: ${length}\r\n`), bytes];
  const [size, last] = [`${length.toString(16)}\r\n`, '\r\n0\r\n\r\n'].map((text) =>
    Buffer.from(text),
  );
  return [head(`POST /${job}`, 'Transfer-Encoding: chunked\r\n'), size, bytes, last];
}

async function expectResponse(peer, body) {
  assert.equal(await peer.line(), 'HTTP/1.1 200 OK');
  const fields = [];
  for (let line; (line = await peer.line()) !== '';) fields.push(line.toLowerCase());
  if (fields.includes(`content-length: ${body.length}`)) return peer.expect(body);
  assert.ok(fields.includes('transfer-encoding: chunked'), `wrong framing: ${fields}`);
  for (let at = 0, size; size !== 0; at += size) {
    size = Number(`0x${await peer.line()}`);
    assert.ok(size === 0 ? at === body.length : at + size <= body.length, 'wrong chunk size');
    await peer.expect(body.subarray(at, at + size));
    assert.equal(await peer.line(), '');
  }
}

/** The job's request, with others of any kind behind it: pipelined, or one after another. */
async function httpExchange(peer, firstJob, data, pace) {
  const others = Array.from({ length: randomInt(MOST_REQUESTS) }, () =>
    randomInt(HTTP_JOBS.length),
  );
  const requests = [firstJob, ...others.map((index) => HTTP_JOBS[index])].map((job) => {
    const range = pickRange(data);
    const body = job === 'fixed' ? Buffer.from(FIXED_BODY) : range.bytes;
    return { parts: requestFor(job, range), body };
  });
  const batches = randomInt(2) === 0 ? [requests] : requests.map((request) => [request]);
  for (const batch of batches) {
    const sent = peer.send(Buffer.concat(batch.flatMap(({ parts }) => parts)), pace);
    for (const { body } of batch) {
      await expectResponse(peer, body);
      peer.replyBytes = 0;
    }
    await sent;
  }
  peer.end();
  await peer.expectEnd();
}

const wsExchange = (peer, job, data, pace) =>
  webSocketExchange(peer, job, () => pickRange(data).bytes, pace);

class GaveUp extends Error {}

function adopt(peer, manner) {
  let reads = 0;
  const lastRead = randomInt(1, 4);
  peer.beforeRead = () => {
    reads++;
    if (manner === 'slow-reader' && reads <= 8) return sleep(reads === 1 ? 300 : 30);
    if (reads <= lastRead || (manner !== 'reset' && manner !== 'hang-up')) return undefined;
    if (manner === 'reset') peer.reset();
    throw new GaveUp();
  };
  return manner === 'slow-writer'
    ? { pieces: 12, gapMs: 15 }
    : { pieces: randomInt(1, 4), gapMs: 0 };
}

/** Resolves to 'whole' or 'abandoned'. */
async function runSession(peer, { service, job, manner }, data) {
  const exchange = { http: httpExchange, ws: wsExchange, stream: streamExchange }[
    familyOf(service)
  ];
  try {
    await exchange(peer, job, data, adopt(peer, manner));
    return 'whole';
  } catch (error) {
    if (error instanceof GaveUp) return 'abandoned';
    throw error;
  } finally {
    peer.destroy();
  }
}

module.exports = { MANNERS, MOST_BYTES, jobsOf, runSession };

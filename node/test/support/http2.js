'use strict';
// HTTP/2 servers under test, and node:http2 as their client.

const assert = require('node:assert/strict');
const { once } = require('node:events');
const http2 = require('node:http2');
const { describe } = require('node:test');

const { createHttpServer } = require('ferrings');
const { BACKEND, HOST, ignore } = require('./traffic');

const engine = (more) => (options, handler) =>
  createHttpServer({ http2: true, ...more, ...options }, handler);
const ENGINE = { inline: engine(), ioThread: engine({ ioThread: true }) };

/** Listens on loopback until the test ends. */
async function listen(t, server) {
  await once(server.listen(0, HOST), 'listening');
  t.after(() => {
    server.closeAllConnections?.();
    server.close();
  });
  if (server.info) assert.equal(server.info().backend, BACKEND);
  return server;
}

const serve = (t, handler, options) => listen(t, ENGINE.inline(options, handler));

/** A session that lasts until the test ends. With `ca` it uses TLS. */
function connect(t, server, options = {}) {
  const url = `${options.ca ? 'https' : 'http'}://${HOST}:${server.address().port}`;
  const session = http2.connect(url, options).on('error', ignore);
  t.after(() => session.destroy());
  return session;
}

/** Resolves when the stream closes, to all that it has brought. */
function outcomeOf(stream) {
  const outcome = { interim: [] };
  const chunks = [];
  stream.on('headers', (headers) => outcome.interim.push(headers));
  stream.on('response', (headers) => (outcome.headers = headers));
  stream.on('trailers', (trailers) => (outcome.trailers = { ...trailers }));
  stream.on('data', (chunk) => chunks.push(chunk)).on('error', ignore);
  return new Promise((resolve) => {
    stream.on('close', () => {
      const body = Buffer.concat(chunks);
      const status = outcome.headers?.[':status'];
      resolve({ ...outcome, status, body, text: `${body}`, code: stream.rstCode });
    });
  });
}

const get = (session, path = '/', headers = {}) =>
  outcomeOf(session.request({ ':path': path, ...headers }));
const upload = (session, path = '/', headers = {}, options = {}) =>
  session.request({ ':method': 'POST', ':path': path, ...headers }, options).on('error', ignore);
const post = (session, path, body, headers) => outcomeOf(upload(session, path, headers).end(body));

/** `start(t, handler, options)` resolves to a server and a session with it. */
function suites(factories, title, body) {
  for (const [name, create] of Object.entries(factories)) {
    const start = async (t, handler, options = {}) => {
      const server = await listen(t, create(options, handler));
      return { server, session: connect(t, server) };
    };
    describe(`${title} (${name})`, { timeout: 120_000, concurrency: true }, () => body(start));
  }
}

const onEngine = (title, body) => suites(ENGINE, title, body);
/** Also runs them on node:http2, which shows that what they expect is its behaviour. */
const onEngineAndNode = (title, body) =>
  suites({ ...ENGINE, 'node:http2': http2.createServer }, title, body);

module.exports = {
  connect,
  get,
  listen,
  onEngine,
  onEngineAndNode,
  outcomeOf,
  post,
  serve,
  upload,
};

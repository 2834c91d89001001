'use strict';
// TLS servers of ours beside Node's, and node:tls as their client.

const assert = require('node:assert/strict');
const { once } = require('node:events');
const nodeTls = require('node:tls');

const tls = require('ferrings/tls');
const { makeCertificates } = require('./certificates');
const { HOST, ignore, listen } = require('./traffic');

const { ca, server: identity, other, stranger } = makeCertificates();

function dial(t, port, options) {
  const socket = nodeTls.connect({ host: HOST, port, ca, ...options }).on('error', ignore);
  t.after(() => socket.destroy());
  return socket;
}

/** Resolves to what `observe` gives on Node's server, once ours has given the same. */
async function onBoth(t, options, observe, expectedTls = 'native') {
  const seen = [];
  for (const module of [nodeTls, tls]) {
    const server = module.createServer({ ...identity, ...options });
    server.on('secureConnection', (socket) => socket.on('error', ignore));
    seen.push(await observe(server, await listen(t, server)));
    if (module === tls) assert.equal(server.info().tls, expectedTls);
  }
  assert.deepEqual(seen[1], seen[0]);
  return seen[0];
}

/** Resolves to the server's socket, or to the code of its refusal, and to the client. */
async function meet(t, server, port, options) {
  const client = dial(t, port, options).resume();
  const abort = new AbortController();
  const outcome = await Promise.race([
    once(server, 'secureConnection', abort).then(([socket]) => socket),
    once(server, 'tlsClientError', abort).then(([error]) => error.code),
  ]);
  abort.abort();
  return [outcome, client];
}

module.exports = { ca, dial, identity, meet, onBoth, other, stranger };

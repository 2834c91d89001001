'use strict';

const { once } = require('node:events');
const nodeNet = require('node:net');

const { HOST, listen } = require('./traffic');

async function closedPort(t) {
  const server = nodeNet.createServer();
  const port = await listen(t, server);
  await once(server.close(), 'close');
  return port;
}

function record(emitter, names) {
  const seen = [];
  for (const name of names) emitter.on(name, () => seen.push(name));
  return seen;
}

/** A connected client, and the server's side of it. */
async function pairOf(net, t, serverOptions = {}, clientOptions = {}) {
  const server = net.createServer(serverOptions);
  const client = net.connect({ host: HOST, port: await listen(t, server), ...clientOptions });
  t.after(() => client.destroy());
  const [[socket]] = await Promise.all([once(server, 'connection'), once(client, 'connect')]);
  return { server, client, socket };
}

module.exports = { closedPort, pairOf, record };

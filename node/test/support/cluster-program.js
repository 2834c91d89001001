'use strict';
// cluster-program.js FIXED: two workers listen through ferrings/net. Prints what the primary saw.

const cluster = require('node:cluster');
const { once } = require('node:events');
const { text } = require('node:stream/consumers');

const net = require('ferrings/net');
const { HOST, connect, times } = require('./traffic');

async function freePort() {
  const probe = net.createServer().listen(0, HOST);
  await once(probe, 'listening');
  const { port } = probe.address();
  probe.close();
  return port;
}

async function primary() {
  const PORT = process.argv[2] === 'true' ? await freePort() : 0;
  const workers = [cluster.fork({ PORT }), cluster.fork({ PORT })];
  const infos = await times(2, async (index) => (await once(workers[index], 'message'))[0]);
  const reached = new Set();
  const exitCodes = [];
  // The kernel may favour one worker, so each that has answered is retired.
  while (reached.size < workers.length) {
    const id = Number(await text(await connect(infos[0].port)));
    reached.add(id);
    exitCodes.push((await once(cluster.workers[id].disconnect(), 'exit'))[0]);
  }
  const ports = new Set(infos.map(({ port }) => port)).size;
  const backends = [...new Set(infos.map(({ backend }) => backend))];
  console.log(JSON.stringify({ ports, backends, workersReached: reached.size, exitCodes }));
}

function worker() {
  const server = net.createServer((socket) => socket.end(String(cluster.worker.id)));
  server.listen(Number(process.env.PORT), HOST, () => process.send(server.info()));
}

if (cluster.isPrimary) primary();
else worker();

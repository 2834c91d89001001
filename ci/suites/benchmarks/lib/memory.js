'use strict';

// Cases that measure memory, each time in a new process.

const { once } = require('node:events');
const https = require('node:https');
const net = require('node:net');
const { text } = require('node:stream/consumers');

const { median } = require('../../../lib/median');
const { withSubjects } = require('./subject');

const IDLE_CONNECTIONS = 10_000;
const BATCH = 250;
const BODY_BYTES = 250e6;
const RUNS = 5;
const NATIVE_ECHO = { server: ['tcp.js', 'native-echo', 'echo', '{"keepAlive":true}'] };

/** Each has had one answer. */
async function openConnections(port, count) {
  const open = async () => {
    const socket = net.connect(port, '127.0.0.1').on('error', () => {});
    socket.write('GET / HTTP/1.1\r\nHost: localhost\r\n\r\n');
    await once(socket, 'data');
    return socket;
  };
  const sockets = [];
  while (sockets.length < count) {
    sockets.push(...(await Promise.all(Array.from({ length: Math.min(BATCH, count) }, open))));
  }
  return sockets;
}

async function kibPerIdleConnection(subject) {
  const sockets = await openConnections(subject.port, 1);
  const before = await subject.settledRss();
  sockets.push(...(await openConnections(subject.port, IDLE_CONNECTIONS)));
  const growth = (await subject.settledRss()) - before;
  for (const socket of sockets) socket.resetAndDestroy();
  return growth / IDLE_CONNECTIONS / 1024;
}

/** The server answers with the body's length and its own peak, in KiB. */
async function peakMibForBody({ port }) {
  const to = { host: '127.0.0.1', port, method: 'POST', rejectUnauthorized: false, agent: false };
  const [response] = await once(https.request(to).end(Buffer.alloc(BODY_BYTES, 1)), 'response');
  const [length, peak] = (await text(response)).split(' ').map(Number);
  if (length !== BODY_BYTES) throw new Error(`the server got ${length} bytes`);
  return peak / 1024;
}

const memoryCase = (measure, take, floor) => (name, ours, theirs) => ({
  name,
  async run({ progress }) {
    const servers = [ours, theirs, ...(floor ? [floor] : [])];
    const figures = servers.map(() => []);
    for (let run = 0; run < RUNS; run++) {
      for (const [side, server] of servers.entries()) {
        figures[side].push(await withSubjects([server], ([subject]) => take(subject)));
      }
      progress();
    }
    const [mine, peers, least] = figures.map(median);
    return [
      {
        measure,
        ours: mine,
        theirs: peers,
        peer: theirs.label,
        ratio: mine / peers,
        floorRatio: least && least / peers,
        target: { most: 1 },
      },
    ];
  },
});

module.exports = {
  idleMemory: memoryCase('KiB each, at 10,000', kibPerIdleConnection, NATIVE_ECHO),
  bodyMemory: memoryCase('peak MiB, for 250 MB', peakMibForBody),
};

'use strict';

// The client on the far side of the lab's NIC. It takes one job at a time from its parent.

const assert = require('node:assert/strict');
const { randomBytes } = require('node:crypto');
const { once } = require('node:events');
const http = require('node:http');
const net = require('node:net');
const { text } = require('node:stream/consumers');
const tls = require('node:tls');

const PIECE = 65536;
// A prime, so that no misplaced chunk can match.
const PERIOD = 1_000_003;
const period = randomBytes(PERIOD);
const pattern = Buffer.concat([period, period.subarray(0, PIECE)]);

function slice(offset, length) {
  return pattern.subarray(offset % PERIOD, (offset % PERIOD) + length);
}

async function send(socket, start, bytes) {
  for (let sent = 0; sent < bytes; sent += PIECE) {
    if (!socket.write(slice(start + sent, Math.min(PIECE, bytes - sent)))) {
      await once(socket, 'drain');
    }
  }
}

async function compareEcho(socket, start, bytes) {
  let echoed = 0;
  for await (const chunk of socket) {
    for (let at = 0; at < chunk.length; at += PIECE) {
      const piece = chunk.subarray(at, at + PIECE);
      assert.ok(piece.equals(slice(start + echoed, piece.length)), `wrong bytes after ${echoed}`);
      echoed += piece.length;
    }
    if (echoed >= bytes) break;
  }
  return echoed;
}

const jobs = {
  /** Returns how many bytes came back intact. */
  async echo({ host, port, bytes, connections = 1 }) {
    const streams = Array.from({ length: connections }, async (_, index) => {
      const socket = net.connect({ host, port });
      const start = index * 7919;
      const [echoed] = await Promise.all([
        compareEcho(socket, start, bytes),
        send(socket, start, bytes),
      ]);
      return echoed;
    });
    return (await Promise.all(streams)).reduce((sum, echoed) => sum + echoed);
  },

  /** Returns what the server says until it closes. With `ca` it speaks TLS. */
  ask({ host, port, ca, question }) {
    const socket = (ca ? tls : net).connect({ host, port, ca, servername: 'localhost' });
    if (question) socket.write(question);
    return text(socket);
  },

  /** Returns each reply's status and body. */
  async get({ host, port, requests }) {
    const agent = new http.Agent({ keepAlive: true });
    const replies = [];
    while (replies.length < requests) {
      const [reply] = await once(http.get({ host, port, agent }), 'response');
      replies.push(`${reply.statusCode} ${await text(reply)}`);
    }
    agent.destroy();
    return replies;
  },
};

process.on('message', ({ job, ...options }) => {
  jobs[job](options).then(
    (result) => process.send({ result }),
    (error) => process.send({ error: error.stack }),
  );
});
process.on('disconnect', () => process.exit());

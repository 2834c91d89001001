'use strict';
// The raw API: events arrive in batches, and a refused send is tried again after `drain`.

const net = require('node:net');
const { UringTcpServer } = require('ferrings/native');

const server = new UringTcpServer();
const waiting = new Map(); // Replies that were refused, by connection.

function sendInOrder(id, replies) {
  if (server.sendBatch(replies.map((data) => ({ connectionId: id, data })))) {
    if (waiting.delete(id)) server.resume(id);
  } else {
    waiting.set(id, replies);
    server.pause(id);
  }
}

const { host, port } = server.startBatch((events) => {
  for (const { eventType, connectionId: id, data } of events) {
    if (eventType === 'close') {
      waiting.delete(id);
    } else if (eventType === 'drain' && waiting.has(id)) {
      sendInOrder(id, waiting.get(id));
    } else if (eventType === 'data') {
      sendInOrder(id, [...(waiting.get(id) ?? []), Buffer.from(data.toString().toUpperCase())]);
    }
  }
});

const client = net.connect(port, host).end('shout');
client.on('data', (reply) => console.log(`${reply}`)).on('close', () => server.stop());

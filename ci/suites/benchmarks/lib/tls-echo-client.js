'use strict';

// tls-echo-client.js PORT SECONDS: each connection sends 64 KiB, and again once that has come back.

const tls = require('node:tls');

const CONNECTIONS = 10;

const [port, seconds] = process.argv.slice(2).map(Number);
const message = Buffer.alloc(64 * 1024, 'ferrings');
const began = performance.now();
let count = 0;

for (let left = CONNECTIONS; left > 0; left--) {
  let received = 0;
  const callback = (length) => {
    if ((received += length) < message.length) return;
    if (received > message.length) throw new Error('more came back than was sent');
    received = 0;
    count++;
    if (performance.now() - began < seconds * 1000) socket.write(message);
    else socket.destroy();
  };
  const onread = { buffer: Buffer.alloc(message.length), callback };
  const socket = tls.connect({ host: '127.0.0.1', port, rejectUnauthorized: false, onread });
  socket.setNoDelay().once('secureConnect', () => socket.write(message));
  socket.setTimeout(5000, () => socket.destroy(new Error('the echo has stalled')));
}

process.once('beforeExit', () => {
  console.log(JSON.stringify({ count, seconds: (performance.now() - began) / 1000 }));
});

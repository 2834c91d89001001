'use strict';
// An echo server on io_uring, a client that talks to it, and the fast paths in use.

const net = require('node:net');
const { createTcpServer } = require('ferrings');

const options = { useRecvBundle: true, useZeroCopySend: 'auto' };
const server = createTcpServer(options, (socket) => socket.pipe(socket));
const { host, port } = server.start();

const client = net.connect(port, host).end('hello, io_uring');
client.on('data', (reply) => console.log(`Reply: ${reply}`));
client.on('close', () => {
  const info = server.info();
  const fastPaths = [
    'multishotAccept',
    'multishotRecv',
    'providedBufferRing',
    'recvBundle',
    'zeroCopySend',
  ].filter((name) => info[name]);
  console.log(`Backend: ${info.backend}`);
  console.log(server.fallbackReason ?? `Fast paths: ${fastPaths.join(', ') || 'none'}`);
  server.close();
});

'use strict';

// bun-tls-echo.js: an echo on Bun's own TLS sockets, run by Bun.

/* global Bun */

const { identity } = require('../lib/identity');
const { announce } = require('../lib/subject');

// Bun leaves to its caller what the socket does not take.
function send(socket, chunk) {
  const all = socket.data ? Buffer.concat([socket.data, chunk]) : chunk;
  const taken = all.length > 0 ? socket.write(all) : 0;
  socket.data = taken < all.length ? Buffer.from(all.subarray(taken)) : undefined;
}

const socket = { data: send, drain: (each) => send(each, Buffer.alloc(0)), error() {} };
announce(Bun.listen({ hostname: '127.0.0.1', port: 0, tls: identity(), socket }).port);

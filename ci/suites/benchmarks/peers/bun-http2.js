'use strict';

// bun-http2.js SCHEME: Bun's own server with HTTP/2, run by Bun.

/* global Bun */

const { identity } = require('../lib/identity');
const { announce } = require('../lib/subject');

const server = Bun.serve({
  hostname: '127.0.0.1',
  port: 0,
  development: false,
  http2: true,
  ...(process.argv[2] === 'https' && { tls: identity() }),
  fetch: () => new Response('hello world'),
});
announce(server.port);

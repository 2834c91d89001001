'use strict';

// bun-http2.js OPTIONS: Bun's own server with HTTP/2, run by Bun. A `key` means TLS.

/* global Bun */

const { announce } = require('../lib/subject');

const identity = JSON.parse(process.argv[2]);
const server = Bun.serve({
  hostname: '127.0.0.1',
  port: 0,
  development: false,
  http2: true,
  ...(identity.key && { tls: identity }),
  fetch: () => new Response('hello world'),
});
announce(server.port);

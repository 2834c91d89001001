'use strict';

// bun-websocket.js echo|publish: Bun's own WebSocket server, run by Bun.

/* global Bun */

const { announce } = require('../lib/subject');

const APPLICATIONS = {
  echo: { message: (ws, data) => ws.send(data) },
  publish: {
    open: (ws) => ws.subscribe('news'),
    message: (_ws, data) => server.publish('news', data),
  },
};

const server = Bun.serve({
  hostname: '127.0.0.1',
  port: 0,
  development: false,
  fetch: (request) => void server.upgrade(request),
  websocket: APPLICATIONS[process.argv[2]],
});
announce(server.port);

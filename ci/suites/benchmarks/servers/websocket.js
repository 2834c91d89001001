'use strict';

// websocket.js ws|ferrings|epoll|on-node echo|publish. `on-node` is ferrings/ws on node:http.

const { announce } = require('../lib/subject');

const [kind, application] = process.argv.slice(2);
const { WebSocketServer } = require(kind === 'ws' ? 'ws' : 'ferrings/ws');
const http = require(kind === 'ws' || kind === 'on-node' ? 'node:http' : 'ferrings/http');

const server = http.createServer(kind === 'epoll' ? { backend: 'epoll' } : {});
const wss = new WebSocketServer({ server });

const APPLICATIONS = {
  echo: (ws) => ws.on('message', (data, binary) => ws.send(data, { binary })),
  loop: (ws) =>
    ws.on('message', (data, binary) => {
      for (const client of wss.clients) client.send(data, { binary });
    }),
  publish(ws) {
    ws.subscribe('news');
    ws.on('message', (data, binary) => wss.publish('news', data, { binary }));
  },
};

wss.on(
  'connection',
  APPLICATIONS[kind === 'ws' && application === 'publish' ? 'loop' : application],
);
server.listen({ host: '127.0.0.1', port: 0, backlog: 1024 }, () => announce(server.address().port));

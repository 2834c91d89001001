'use strict';

// moro-websocket.js echo|publish: @morojs/engine, which has no topics.

const engine = require('@morojs/engine');

const { announce } = require('../lib/subject');

const clients = new Set();

const APPLICATIONS = {
  echo: (id, data, isBinary) => engine.wsSend(id, data, isBinary),
  publish(_id, data, isBinary) {
    const bytes = Buffer.from(data);
    for (const id of clients) engine.wsSend(id, bytes, isBinary);
  },
};

const server = engine.serve({
  onRequest() {},
  onAborted() {},
  onWsOpen: (id) => clients.add(id),
  onWsMessage: APPLICATIONS[process.argv[2]],
  onWsClose: (id) => clients.delete(id),
});
engine.setWsAutoUpgrade(server, true);
announce(engine.listen(server, '127.0.0.1', 0));

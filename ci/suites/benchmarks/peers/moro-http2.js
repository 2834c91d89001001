'use strict';

// moro-http2.js OPTIONS: @morojs/engine with HTTP/2, in its fastest way. A `key` means TLS.

const engine = require('@morojs/engine');

const { announce } = require('../lib/subject');

const GREETING = 'hello world';

const identity = JSON.parse(process.argv[2]);
const callbacks = {
  onRequest: (request) => engine.respondPrepared(request, template, GREETING),
  onAborted() {},
  onRequestBatch(count) {
    for (let slot = 0; slot < count; slot = control[0]) {
      engine.respondPrepared(descriptors[slot * 3], template, GREETING);
      if (control[0] === slot) return slot + 1;
    }
    return count;
  },
};
const server = engine.serve(callbacks, { http2: true, ...(identity.key && { ssl: identity }) });
const { descriptors, control } = engine.getBatchBuffers(server);
const template = engine.prepareResponse(server, 200, ['Content-Type', 'text/plain']);
announce(engine.listen(server, '127.0.0.1', 0));

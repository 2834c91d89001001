'use strict';

// moro-http2.js SCHEME: @morojs/engine with HTTP/2, in its fastest way.

const engine = require('@morojs/engine');

const { identity } = require('../lib/identity');
const { announce } = require('../lib/subject');

const GREETING = 'hello world';

const secure = process.argv[2] === 'https';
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
const server = engine.serve(callbacks, { http2: true, ...(secure && { ssl: identity() }) });
const { descriptors, control } = engine.getBatchBuffers(server);
const template = engine.prepareResponse(server, 200, ['Content-Type', 'text/plain']);
announce(engine.listen(server, '127.0.0.1', 0));

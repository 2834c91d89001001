'use strict';

// moro.js APPLICATION [tls]: @morojs/engine on its default epoll transport, which is its fastest here.

const engine = require('@morojs/engine');

const { identity } = require('../lib/identity');
const { announce } = require('../lib/subject');

const TEXT = ['Content-Type', 'text/plain'];
const GREETING = 'hello world';
const GET = 0;

function serveInBatches(headers, bodyFor) {
  const server = engine.serve(
    {
      onRequest() {},
      onAborted() {},
      onRequestBatch(count) {
        for (let slot = 0; slot < count; slot = control[0]) {
          const request = descriptors[slot * 3];
          engine.respondPrepared(request, template, bodyFor(request));
          if (control[0] === slot) return slot + 1;
        }
        return count;
      },
    },
    process.argv[3] ? { ssl: identity() } : {},
  );
  const { descriptors, control } = engine.getBatchBuffers(server);
  const template = engine.prepareResponse(server, 200, headers);
  return server;
}

const APPLICATIONS = {
  best: () => serveInBatches(TEXT, () => GREETING),
  respond: () =>
    engine.serve({
      onRequest: (request) => engine.respond(request, 200, TEXT, GREETING),
      onAborted() {},
    }),
  json: () =>
    serveInBatches(['Content-Type', 'application/json'], (request) =>
      JSON.stringify({ received: JSON.parse(engine.getBodyText(request)) }),
    ),
  route() {
    const server = APPLICATIONS.best();
    engine.setStaticRoute(server, GET, '/', 200, TEXT, GREETING);
    return server;
  },
};

const { ok, error, capabilities } = engine.probe();
if (!ok || !capabilities.batchDispatch) throw new Error(`no batched dispatch: ${error}`);
announce(engine.listen(APPLICATIONS[process.argv[2]](), '127.0.0.1', 0));

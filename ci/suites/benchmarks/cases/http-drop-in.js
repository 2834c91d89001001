'use strict';

const { compare, floorServer } = require('../lib/compare');
const { upload, wrk, wrkWithScript } = require('../lib/load');

function against(name, application, { kind = 'register', options = {}, load = wrk(), ...rest }) {
  return compare({
    name,
    ours: { server: ['http.js', kind, application, JSON.stringify(options)] },
    theirs: {
      server: ['http.js', 'node', application],
      label: 'node:http',
    },
    load,
    ...rest,
  });
}

const atLeast = (least) => ({ perCpu: { least } });

const work = (ms) =>
  against(`http/work-${ms}ms`, `work-${ms}`, {
    load: wrk({ connections: 20 }),
    targets: { p50: { most: 1 }, p99: { most: 1 } },
  });

const againstBusboy = (name, kind, label, targets) =>
  compare({
    name,
    ours: { server: ['http.js', 'register', 'multipart'] },
    theirs: { server: ['http.js', kind, 'busboy'], label },
    load: upload,
    unit: 'MiB',
    targets,
  });

module.exports = [
  against('raw/fixed-http', 'plain', {
    kind: 'fixed',
    load: wrk({ close: true }),
    targets: atLeast(3),
  }),
  against('http/keep-alive', 'plain', {
    kind: 'ferrings',
    floor: floorServer(true),
    targets: atLeast(2.2),
  }),
  against('http/io-thread', 'plain', { kind: 'ferrings', options: { ioThread: true } }),
  against('http/express5', 'express', { targets: atLeast(2) }),
  against('http/express4', 'express4', {}),
  against('http/express-full', 'express-full', {
    load: wrkWithScript('json-post.lua'),
    targets: atLeast(1.4),
  }),
  against('http/fastify', 'fastify', { floor: floorServer(true), targets: atLeast(1.8) }),
  against('http/epoll/express5', 'express', { options: { backend: 'epoll' } }),
  against('http/epoll/fastify', 'fastify', { options: { backend: 'epoll' } }),
  ...[0.1, 1, 5].map(work),
  againstBusboy('http/multipart', 'node', 'busboy on node:http', atLeast(1.5)),
  againstBusboy('http/multipart-alone', 'register', 'busboy on the engine'),
];

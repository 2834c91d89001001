'use strict';

const { compare } = require('../lib/compare');
const { wrk, wrkWithScript } = require('../lib/load');
const peers = require('../lib/peers');

const KEEP_ALIVE = wrk();
const CLOSE = wrk({ close: true });
// wrk times only a batch's last response, and its percentiles then mean nothing.
const PIPELINED = async (port, duration) => {
  const { count, seconds } = await wrkWithScript('pipeline.lua')(port, duration);
  return { count, seconds };
};
const JSON_POST = wrkWithScript('json-post.lua');

const node = (application) => ({
  server: ['http-engine.js', 'node', application],
  label: 'node:http',
});
const onRing = { server: ['http-engine.js', 'engine', 'plain'], label: 'itself on io_uring' };
const moro = (application) => ({
  ...peers.moro('moro.js', application),
  label: `@morojs/engine ${application}`,
});
const bun = (application) => peers.bun('bun.js', application);

const against = (name, application, load, theirs, least, options = {}) =>
  compare({
    name: `engine/${name}`,
    ours: { server: ['http-engine.js', 'engine', application, JSON.stringify(options)] },
    theirs,
    load,
    targets: least ? { perCpu: { least } } : {},
  });

module.exports = [
  against('keep-alive/node', 'plain', KEEP_ALIVE, node('plain'), 3),
  against('keep-alive/moro', 'plain', KEEP_ALIVE, moro('best'), 1),
  against('keep-alive/bun', 'plain', KEEP_ALIVE, bun('plain')),
  against('close/node', 'plain', CLOSE, node('plain')),
  against('close/moro', 'plain', CLOSE, moro('best'), 1.4),
  against('close/moro-deferred', 'plain', CLOSE, moro('best'), 1.4, { tcpDeferAcceptSeconds: 1 }),
  against('close/bun', 'plain', CLOSE, bun('plain')),
  against('pipelined/node', 'plain', PIPELINED, node('plain')),
  against('pipelined/moro-respond', 'plain', PIPELINED, moro('respond'), 1.2),
  against('pipelined/moro-best', 'plain', PIPELINED, moro('best')),
  against('pipelined/bun', 'plain', PIPELINED, bun('plain')),
  against('json/node', 'json', JSON_POST, node('json')),
  against('json/moro', 'json', JSON_POST, moro('json')),
  against('json/bun', 'json', JSON_POST, bun('json')),
  against('route', 'route', KEEP_ALIVE, moro('route')),
  against('io-thread', 'plain', KEEP_ALIVE, node('plain'), undefined, { ioThread: true }),
  against('epoll/keep-alive/node', 'plain', KEEP_ALIVE, node('plain'), 2, { backend: 'epoll' }),
  against('epoll/keep-alive/ring', 'plain', KEEP_ALIVE, onRing, 0.9, { backend: 'epoll' }),
  against('epoll/close/node', 'plain', CLOSE, node('plain'), undefined, { backend: 'epoll' }),
];

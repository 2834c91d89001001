'use strict';

const { compare, floorServer } = require('../lib/compare');
const { fixedRate, wrk, wrkWithScript } = require('../lib/load');
const { idleMemory } = require('../lib/memory');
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
    floor: least && theirs !== onRing && floorServer(load !== CLOSE),
    load,
    targets: least ? { perCpu: { least } } : {},
  });

const plain = (options = '{}') => ({ server: ['http-engine.js', 'engine', 'plain', options] });
const latency = (name, load, targets) =>
  compare({
    name: `engine/${name}`,
    ours: plain(),
    theirs: node('plain'),
    floor: floorServer(true),
    load,
    targets,
  });
const STAYS_OPEN = '{"keepAliveTimeout":0}';

module.exports = [
  against('keep-alive/node', 'plain', KEEP_ALIVE, node('plain'), 3),
  against('keep-alive/moro', 'plain', KEEP_ALIVE, moro('best'), 1.1),
  against('keep-alive/bun', 'plain', KEEP_ALIVE, bun('plain')),
  against('close/node', 'plain', CLOSE, node('plain')),
  against('close/moro', 'plain', CLOSE, moro('best'), 1.5),
  against('close/moro-deferred', 'plain', CLOSE, moro('best'), undefined, {
    tcpDeferAcceptSeconds: 1,
  }),
  against('close/bun', 'plain', CLOSE, bun('plain')),
  against('pipelined/node', 'plain', PIPELINED, node('plain')),
  against('pipelined/moro-respond', 'plain', PIPELINED, moro('respond')),
  against('pipelined/moro-best', 'plain', PIPELINED, moro('best'), 1),
  against('pipelined/bun', 'plain', PIPELINED, bun('plain')),
  against('json/node', 'json', JSON_POST, node('json')),
  against('json/moro', 'json', JSON_POST, moro('json'), 1.1),
  against('json/bun', 'json', JSON_POST, bun('json')),
  latency('fixed-rate', fixedRate, { p99: { most: 1 } }),
  latency('ping-pong', wrk({ connections: 1 }), { p50: { most: 1 } }),
  idleMemory('engine/idle-memory', plain(STAYS_OPEN), {
    server: ['http-engine.js', 'node', 'plain', STAYS_OPEN],
    label: 'node:http',
  }),
  against('route', 'route', KEEP_ALIVE, moro('route')),
  against('io-thread', 'plain', KEEP_ALIVE, node('plain'), undefined, { ioThread: true }),
  against('epoll/keep-alive/node', 'plain', KEEP_ALIVE, node('plain'), 2, { backend: 'epoll' }),
  against('epoll/keep-alive/ring', 'plain', KEEP_ALIVE, onRing, 0.9, { backend: 'epoll' }),
  against('epoll/close/node', 'plain', CLOSE, node('plain'), undefined, { backend: 'epoll' }),
];

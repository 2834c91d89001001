'use strict';

const path = require('node:path');

const { compare, floorServer } = require('../lib/compare');
const { bulkEcho, wrk } = require('../lib/load');
const { idleMemory } = require('../lib/memory');

const ours = (kind, mode, options = {}) => ({
  server: ['tcp.js', kind, mode, JSON.stringify(options)],
});
const node = (mode) => ({ server: ['tcp.js', 'node', mode], label: 'node:net' });

module.exports = [
  compare({
    name: 'tcp/keep-alive',
    ours: ours('facade', 'keep-alive'),
    theirs: node('keep-alive'),
    load: wrk(),
    floor: floorServer(true),
    targets: { perCpu: { least: 1.3 }, p99: { most: 1 }, systemCalls: { most: 0.2 } },
  }),
  compare({
    name: 'tcp/one-request',
    ours: ours('facade', 'close'),
    theirs: node('close'),
    load: wrk({ close: true }),
    floor: floorServer(false),
    targets: { perCpu: { least: 1.6 }, p99: { most: 1 }, systemCalls: { most: 1.5 } },
  }),
  compare({
    name: 'tcp/ping-pong',
    ours: ours('facade', 'keep-alive'),
    theirs: node('keep-alive'),
    load: wrk({ connections: 1 }),
    floor: floorServer(true),
    targets: { p50: { most: 1 } },
  }),
  compare({
    name: 'tcp/bulk-echo',
    ours: ours('facade', 'echo'),
    theirs: node('echo'),
    load: bulkEcho,
    unit: 'MiB',
    targets: { perCpu: { least: 1 }, rate: { least: 1 } },
  }),
  idleMemory('tcp/idle-memory', ours('facade', 'keep-alive'), node('keep-alive')),
  compare({
    name: 'tcp/io-thread',
    ours: ours('facade', 'keep-alive', { ioThread: true }),
    theirs: node('keep-alive'),
    load: wrk(),
  }),
  compare({
    name: 'tcp/drop-in',
    ours: ours('drop-in', 'keep-alive'),
    theirs: node('keep-alive'),
    load: wrk(),
  }),
  compare({
    name: 'tcp/epoll/keep-alive',
    ours: ours('facade', 'keep-alive', { backend: 'epoll' }),
    theirs: node('keep-alive'),
    load: wrk(),
    targets: { perCpu: { least: 1 } },
  }),
  compare({
    name: 'tcp/epoll/one-request',
    ours: ours('facade', 'close', { backend: 'epoll' }),
    theirs: node('close'),
    load: wrk({ close: true }),
    targets: { perCpu: { least: 1 } },
  }),
  compare({
    name: 'tcp/epoll/bulk-echo',
    ours: ours('facade', 'echo', { backend: 'epoll' }),
    theirs: node('echo'),
    load: bulkEcho,
    unit: 'MiB',
  }),
  compare({
    name: 'raw/batch',
    ours: ours('batch', 'close'),
    theirs: node('close'),
    load: wrk({ close: true }),
    targets: { perCpu: { least: 2.3 } },
  }),
  compare({
    name: 'raw/native-echo',
    ours: ours('native-echo', 'echo-once'),
    theirs: node('echo-once'),
    load: wrk({ more: ['-s', path.join(__dirname, '..', 'lib', 'canned-request.lua')] }),
    targets: { perCpu: { least: 2.4 } },
  }),
];

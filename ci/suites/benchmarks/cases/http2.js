'use strict';

const { compare } = require('../lib/compare');
const { h2load } = require('../lib/load');
const { bun, moro, nginx } = require('../lib/peers');

const node = (scheme) => ({ server: ['http2.js', 'node', scheme], label: 'node:http2' });

const against = (name, scheme, theirs, least, backend = 'io_uring') =>
  compare({
    name: `http2/${name}`,
    ours: { server: ['http2.js', backend, scheme] },
    theirs,
    load: h2load(scheme),
    targets: least ? { perCpu: { least } } : {},
  });

module.exports = [
  against('tls/node', 'https', node('https'), 2.5),
  against('tls/epoll', 'https', node('https'), 2.5, 'epoll'),
  against('tls/moro', 'https', moro('moro-http2.js', 'https'), 1),
  against('tls/bun', 'https', bun('bun-http2.js', 'https')),
  against('tls/nginx', 'https', nginx()),
  against('cleartext/node', 'http', node('http'), 2.5),
  against('cleartext/moro', 'http', moro('moro-http2.js', 'http'), 1),
  against('cleartext/bun', 'http', bun('bun-http2.js', 'http')),
];

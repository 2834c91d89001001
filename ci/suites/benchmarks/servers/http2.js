'use strict';

// http2.js node|BACKEND SCHEME: one ordinary handler, on either server.

const http2 = require('node:http2');

const { identity } = require('../lib/identity');
const { announce } = require('../lib/subject');

const [backend, scheme] = process.argv.slice(2);
const options = scheme === 'https' ? identity() : {};

function plain(req, res) {
  res.setHeader('Content-Type', 'text/plain');
  res.end('hello world');
}

function createServer() {
  if (backend !== 'node') {
    return require('ferrings').createHttpServer({ ...options, backend, http2: true }, plain);
  }
  return options.key ? http2.createSecureServer(options, plain) : http2.createServer(plain);
}

const server = createServer();
server.listen({ host: '127.0.0.1', port: 0, backlog: 1024 }, () => announce(server.address().port));

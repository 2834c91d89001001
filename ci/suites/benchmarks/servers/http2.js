'use strict';

// http2.js node|engine [OPTIONS]: one ordinary handler, on either server. A `key` means TLS.

const http2 = require('node:http2');

const { announce } = require('../lib/subject');

const [kind, given = '{}'] = process.argv.slice(2);
const options = JSON.parse(given);

function plain(req, res) {
  res.setHeader('Content-Type', 'text/plain');
  res.end('hello world');
}

function createServer() {
  if (kind === 'engine') {
    return require('ferrings').createHttpServer({ ...options, http2: true }, plain);
  }
  return options.key ? http2.createSecureServer(options, plain) : http2.createServer(plain);
}

const server = createServer();
server.listen({ host: '127.0.0.1', port: 0, backlog: 1024 }, () => announce(server.address().port));

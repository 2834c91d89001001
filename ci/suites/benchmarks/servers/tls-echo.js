'use strict';

// tls-echo.js MODULE [OPTIONS]: an echo over TLS.

const { identity } = require('../lib/identity');
const { announce } = require('../lib/subject');

const [name, options = '{}'] = process.argv.slice(2);
const server = require(name).createServer(
  { ...identity(), ...JSON.parse(options), noDelay: true },
  (socket) => socket.on('error', () => {}).pipe(socket),
);
server.listen(0, '127.0.0.1', () => {
  if (server.info && server.info().tls !== 'native') throw new Error('not on the native TLS');
  announce(server.address().port);
});

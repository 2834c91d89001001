'use strict';
// Copied into a project that has installed the package. It uses each native part once, fails on any
// fallback, and prints the files that it ran on as JSON.

process.env.FERRINGS_FALLBACK = '0';

const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const { randomBytes } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const http2 = require('node:http2');
const https = require('node:https');
const net = require('node:net');
const path = require('node:path');
const { buffer, text } = require('node:stream/consumers');

const ferrings = require('ferrings');
const files = require('ferrings/fs');
const { WebSocketServer } = require('ferrings/ws');

async function echo(options) {
  const server = ferrings.createTcpServer(options, (socket) => socket.pipe(socket));
  const { port } = server.start();
  const sent = randomBytes(1 << 20);
  assert.ok(sent.equals(await buffer(net.connect(port, '127.0.0.1').end(sent))));
  assert.equal(server.info().backend, options.backend ?? 'io_uring');
  server.close();
}

async function serveHttp() {
  const server = ferrings.createHttpServer((request, response) => response.end(request.url));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const target = { host: '127.0.0.1', port: server.address().port, path: '/hello', agent: false };
  const [response] = await once(http.get(target), 'response');
  assert.equal(await text(response), '/hello');
  assert.equal(server.info().backend, 'io_uring');
  server.close();
}

/** These call the OpenSSL and the nghttp2 of whichever Node this is. */
async function serveSecurely(backend) {
  const options = { ...require('./identity.json'), backend, http2: true };
  const server = ferrings.createHttpServer(options, (req, res) => res.end(req.httpVersion));
  new WebSocketServer({ server }).on('connection', (ws) => ws.close(1000, ws.info().backend));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${server.address().port}`;
  const anyCertificate = { rejectUnauthorized: false, agent: false };

  assert.equal(await text((await once(https.get(url, anyCertificate), 'response'))[0]), '1.1');
  const session = http2.connect(url, anyCertificate);
  assert.equal(await text(session.request()), '2.0');
  session.close();
  const headers = {
    Connection: 'Upgrade',
    Upgrade: 'websocket',
    'Sec-WebSocket-Key': randomBytes(16).toString('base64'),
    'Sec-WebSocket-Version': 13,
  };
  const [, socket, head] = await once(https.get(url, { ...anyCertificate, headers }), 'upgrade');
  const frame = head.length > 0 ? head : (await once(socket, 'data'))[0];
  assert.match(String(frame), RegExp(`${backend}$`));
  socket.destroy();
  assert.equal(server.info().tls, 'native');
  server.close();
}

/** This needs the libraries that the package brings. */
async function serveFiles() {
  const server = ferrings.createHttpServer(ferrings.serveStatic(__dirname));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}/identity.json`;
  const [response] = await once(http.get(url, { agent: false }), 'response');
  assert.match(response.resume().headers['content-type'], /^application\/json/);
  server.close();
}

async function readFiles() {
  assert.deepEqual(await files.readFile(__filename), fs.readFileSync(__filename));
  await assert.rejects(files.readFile('/no/such/file'), { code: 'ENOENT' });
  assert.equal(files.info().backend, 'io_uring');
}

/** This throws in C++, so it shows that the addon's own runtime can unwind. */
async function refuseBusyPort() {
  const holder = net.createServer();
  await once(holder.listen(0, '127.0.0.1'), 'listening');
  const options = { host: '127.0.0.1', port: holder.address().port, ioThread: true };
  const server = ferrings.createTcpServer(options, () => {});
  assert.throws(() => server.start(), { code: 'EADDRINUSE' });
  holder.close();
}

function command(file, ...words) {
  const result = spawnSync(file, words, { encoding: 'utf8', timeout: 600_000 });
  assert.ifError(result.error);
  return result;
}

function runCommandLine(binary) {
  const bin = 'node_modules/.bin/ferrings';
  const doctor = command(process.execPath, bin, 'doctor', '--json', '--require-ready');
  assert.equal(doctor.status, 0, doctor.stdout + doctor.stderr);
  assert.equal(JSON.parse(doctor.stdout).ready, true);

  // The binary finds the package's script by itself. Without an interface, that script skips.
  const smoke = command(binary, 'zcrx-smoke', '--json');
  assert.equal(JSON.parse(smoke.stdout || '{}').status, 'failed', smoke.stderr);
}

async function main() {
  await echo({});
  await echo({ ioThread: true });
  await echo({ backend: 'epoll' });
  await serveHttp();
  await serveSecurely('io_uring');
  await serveSecurely('epoll');
  await serveFiles();
  await readFiles();
  await refuseBusyPort();

  const mapped = fs.readFileSync('/proc/self/maps', 'utf8');
  const [addon] = /\/\S*ferrings\.node/.exec(mapped);
  const [libnl] = /\/\S*libnl-3\S*/.exec(mapped);
  runCommandLine(path.join(path.dirname(addon), 'ferrings'));
  const glibc = process.report.getReport().header.glibcVersionRuntime;
  console.log(JSON.stringify({ addon, libnl, glibc }));
}

setTimeout(() => assert.fail('no result in ten minutes'), 600_000).unref();
main();

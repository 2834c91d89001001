'use strict';
// The servers under soak. With a `fault` they misbehave on purpose, for the controls.

const { once } = require('node:events');
const fs = require('node:fs');
const { Readable, Transform } = require('node:stream');

const { createHttpServer } = require('ferrings');
const net = require('ferrings/net');
const tls = require('ferrings/tls');
const { SERVER_HOST } = require('./network');
const { answerQuestions } = require('./server-process');
const { FIXED_BODY, FRINGE_BYTES, ORDER_BYTES, SERVICES } = require('./services');
const { serveWebSocket } = require('./websocket');

// A reset can be lost like any packet, and only a probe then finds that the peer has gone.
const PROBING = { keepAlive: true, keepAliveInitialDelay: 1000 };
const PEER_ERRORS = ['ECONNRESET', 'EPIPE', 'ECANCELED', 'ERR_SOCKET_CLOSED'];

const ignore = () => {};
const servers = [];
const leaked = [];
let settings, data, upstreamPort;

const slice = (offset, length) => data.subarray(offset, offset + length);

function leak() {
  if (settings.fault === 'descriptor') leaked.push(fs.openSync('/dev/null'));
  if (settings.fault === 'memory') leaked.push(Buffer.alloc(4 * 1024 * 1024, 1));
}

function damaged(chunk) {
  if (settings.fault === 'lost-byte') return chunk.subarray(0, -1);
  if (settings.fault !== 'wrong-byte') return chunk;
  const copy = Buffer.from(chunk);
  copy[copy.length >> 1] ^= 1;
  return copy;
}

/** Reads slower than the peer writes, so that the connection is paused and resumed. */
const slowly = () =>
  new Transform({ transform: (chunk, _encoding, done) => setTimeout(done, 2, null, chunk) });

function* piecesOf({ offset, length }) {
  for (let at = 0, size = 1; at < length; at += size, size = (size * 7) % 50_021) {
    yield slice(offset + at, Math.min(size, length - at));
  }
}

const STREAM_JOBS = {
  echo: (socket) => socket.pipe(socket),
  'slow-echo': (socket) => socket.pipe(slowly()).pipe(socket),
  proxy(socket) {
    const upstream = net.connect({ port: upstreamPort, host: '127.0.0.1', allowHalfOpen: true });
    upstream.on('error', () => socket.destroy());
    socket.on('close', () => upstream.destroy());
    socket.pipe(upstream).pipe(socket);
  },
  file(socket, { offset, length }) {
    const inner = { offset: offset + FRINGE_BYTES, length: length - 2 * FRINGE_BYTES };
    socket.resume().write(slice(offset, FRINGE_BYTES));
    socket.sendFile(settings.file, inner).catch(ignore);
    socket.end(damaged(slice(inner.offset + inner.length, FRINGE_BYTES)));
  },
};

const HTTP_JOBS = {
  echo: (req, res) => req.pipe(res),
  'slow-echo': (req, res) => req.pipe(slowly()).pipe(res),
  whole: (_req, res, { offset, length }) => res.end(slice(offset, length)),
  pieces: (_req, res, range) => Readable.from(piecesOf(range)).pipe(res),
  file: (_req, res, range) => res.sendFile(settings.file, range).catch(() => res.destroy()),
};

function onStream(socket) {
  leak();
  // The client judges the outcome. This only helps to explain it.
  socket.on('error', (error) => PEER_ERRORS.includes(error.code) || console.error(error));
  const cutShort = () => socket.destroy();
  socket.on('end', cutShort).on('readable', function readOrder() {
    const text = socket.read(ORDER_BYTES);
    if (text?.length !== ORDER_BYTES) return;
    socket.off('end', cutShort).off('readable', readOrder);
    const order = JSON.parse(text);
    STREAM_JOBS[order.job](socket, order);
  });
}

function onRequest(req, res) {
  const [, job, offset, length] = req.url.split('/');
  HTTP_JOBS[job](req, res, { offset: Number(offset), length: Number(length) });
}

function create({ protocol, secure, options }) {
  const streamOptions = { ...options, ...PROBING, allowHalfOpen: true };
  if (protocol === 'tcp') return net.createServer(streamOptions, onStream);
  const identity = secure ? settings.identity : {};
  if (protocol === 'tls') return tls.createServer({ ...streamOptions, ...identity }, onStream);
  const http = { keepAliveTimeout: 300_000, http2: protocol.startsWith('h2') };
  const server = createHttpServer({ ...options, ...PROBING, ...identity, ...http }, onRequest);
  server.route('GET', '/fixed', FIXED_BODY);
  return protocol.startsWith('ws') ? serveWebSocket(server) : server;
}

/** Replaces a service's server. The old one goes on serving the connections that it has. */
async function listen(index) {
  servers[index]?.close();
  for (;;) {
    const server = create(SERVICES[index]).listen(settings.firstPort + index, SERVER_HOST);
    try {
      await once(server, 'listening');
      return (servers[index] = server).info();
    } catch (error) {
      // On a busy host, a killed process's ring can hold its ports for longer than listen() waits.
      if (error.code !== 'EADDRINUSE' || servers[index] !== undefined) throw error;
    }
  }
}

async function start(given) {
  settings = given;
  data = fs.readFileSync(settings.file);
  const upstream = net.createServer({ allowHalfOpen: true }, (socket) => {
    socket.on('error', ignore).pipe(socket);
  });
  await once(upstream.listen(0, '127.0.0.1'), 'listening');
  upstreamPort = upstream.address().port;
}

answerQuestions({ start, listen });

'use strict';

// http.js KIND APPLICATION [OPTIONS]: an application on Node's modules or on ours. With the kind
// `register`, the program is the very one that runs on Node.

const { identity } = require('../lib/identity');
const { announce } = require('../lib/subject');

const [kind, application, json = '{}'] = process.argv.slice(2);
const options = JSON.parse(json);
const BODY = 'hello world';

if (options.backend) process.env.FERRINGS_BACKEND = options.backend;
if (kind === 'register') require('ferrings/register');

function plain(_request, response) {
  response.setHeader('Content-Type', 'text/plain');
  response.end(BODY);
}

const bareExpress = (name) => () => require(name)().get('/', (_request, res) => res.send(BODY));

function fullExpress() {
  const express = require('express');
  const app = express().use(require('helmet')(), require('cors')(), express.json());
  for (let index = 1; index < 20; index++) {
    app.get(`/resource${index}/:id`, (req, res) => res.json({ id: req.params.id }));
  }
  return app.post('/', (req, res) => res.json({ received: req.body }));
}

const working = (ms) => () => (request, response) => {
  for (const end = performance.now() + ms; performance.now() < end;);
  plain(request, response);
};

function uploadWithBusboy(request, response) {
  const form = require('busboy')({ headers: request.headers });
  let bytes = 0;
  form.on('file', (_name, file) => file.on('data', (chunk) => (bytes += chunk.length)));
  request.pipe(form.on('close', () => response.end(`${bytes} ${process.resourceUsage().maxRSS}`)));
}

async function uploadWithParseMultipart(request, response) {
  let bytes = 0;
  for await (const part of require('ferrings/parse').parseMultipart(request)) {
    part.on('data', (chunk) => (bytes += chunk.length));
  }
  response.end(`${bytes} ${process.resourceUsage().maxRSS}`);
}

function holdWhole(request, response) {
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', () =>
    response.end(`${Buffer.concat(chunks).length} ${process.resourceUsage().maxRSS}`),
  );
}

const handlers = {
  plain: () => plain,
  tls: () => plain,
  'tls-body': () => holdWhole,
  express: bareExpress('express'),
  express4: bareExpress('express4'),
  'express-full': fullExpress,
  'work-0.1': working(0.1),
  'work-1': working(1),
  'work-5': working(5),
  busboy: () => uploadWithBusboy,
  multipart: () => uploadWithParseMultipart,
};

async function fastify() {
  const app = require('fastify')();
  const response = { 200: { type: 'object', properties: { hello: { type: 'string' } } } };
  app.get('/', { schema: { response } }, async () => ({ hello: 'world' }));
  await app.ready();
  return app.server;
}

function createServer() {
  if (application === 'fastify') return fastify();
  const secure = application.startsWith('tls');
  const name = `${kind === 'ferrings' ? 'ferrings/' : 'node:'}${secure ? 'https' : 'http'}`;
  return require(name).createServer(
    { ...options, ...(secure && identity()) },
    handlers[application](),
  );
}

async function main() {
  if (kind === 'fixed') {
    const { UringHttpServer } = require('ferrings');
    const { bodyBytes = 0, ...rest } = options;
    const responseBody = BODY.padEnd(bodyBytes);
    return announce(new UringHttpServer({ ...rest, responseBody }).start().port);
  }
  const server = await createServer();
  server.listen(0, '127.0.0.1', 1024, () => {
    const backend = options.backend ?? 'io_uring';
    if (kind !== 'node' && server.info().backend !== backend) throw new Error(`not on ${backend}`);
    if (server.info?.().tls === 'node') throw new Error('not on the native TLS');
    announce(server.address().port);
  });
}

main();

'use strict';
// An Express application that knows nothing of ferrings. It asks itself over HTTPS, checks the
// answers, and prints what its server ran on as JSON.

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const https = require('node:https');
const { json } = require('node:stream/consumers');

const express = require('express');

const identity = require('./identity.json');

const app = express();
app.get('/hello/:name', (req, res) => res.json({ hello: req.params.name, secure: req.secure }));
app.post('/echo', express.json({ limit: '1mb' }), (req, res) => res.status(201).json(req.body));

async function main() {
  const server = https.createServer(identity, app);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const agent = new https.Agent({ keepAlive: true, rejectUnauthorized: false });
  async function ask(method, route, body) {
    const url = `https://127.0.0.1:${server.address().port}${route}`;
    const headers = { 'content-type': 'application/json' };
    const request = https.request(url, { method, headers, agent }).end(JSON.stringify(body));
    const [response] = await once(request, 'response');
    return [response.statusCode, await json(response)];
  }

  assert.deepEqual(await ask('GET', '/hello/you'), [200, { hello: 'you', secure: true }]);
  const large = { text: 'é'.repeat(200_000) };
  assert.deepEqual(await ask('POST', '/echo', large), [201, large]);

  const { backend, tls, requests } = server.info();
  const addon = /\/\S*ferrings\.node/.exec(fs.readFileSync('/proc/self/maps', 'utf8'))?.[0];
  console.log(JSON.stringify({ backend, tls, requests, addon }));
  agent.destroy();
  server.close();
}

setTimeout(() => assert.fail('no result in two minutes'), 120_000).unref();
main();

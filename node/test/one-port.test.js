'use strict';
// One port serves HTTP/1.1, HTTP/2 and WebSocket over TLS to real clients.

const assert = require('node:assert/strict');
const { execFile } = require('node:child_process');
const { test } = require('node:test');
const { promisify } = require('node:util');

const { createHttpServer } = require('ferrings');
const { WebSocketServer } = require('ferrings/ws');
const { launchChromium, withoutChromium } = require('./support/browser');
const { makeCertificates } = require('./support/certificates');
const { BACKEND, HOST, listen } = require('./support/traffic');

const { server: identity } = makeCertificates();
const run = async (...[command, ...words]) => (await promisify(execFile)(command, words)).stdout;

/** As it would be written for node:https. */
function handler(request, response) {
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', () => {
    response.writeHead(200, { 'Content-Type': 'text/plain', Connection: 'keep-alive' });
    const { length } = Buffer.concat(chunks);
    response.end(`${request.httpVersion} ${request.socket.getProtocol()} ${length}`);
  });
}

async function serve(t) {
  const server = createHttpServer({ ...identity, http2: true }, handler);
  const wss = new WebSocketServer({ server, perMessageDeflate: true });
  wss.on('connection', (ws) => {
    ws.subscribe('all');
    ws.on('message', (data) => wss.publish('all', `${ws.info().backend} ${data}`));
  });
  const port = await listen(t, server);
  assert.equal(server.info().tls, 'native');
  return `https://${HOST}:${port}/`;
}

test('curl and h2load get either version', async (t) => {
  const url = await serve(t);
  const curl = (version) => run('curl', '-sSk', '--noproxy', '*', version, '-d', 'abc', url);
  assert.equal(await curl('--http1.1'), '1.1 TLSv1.3 3');
  assert.equal(await curl('--http2'), '2.0 TLSv1.3 3');
  assert.match(await run('h2load', '-n1000', '-c4', '-m50', url), /protocol: h2[^]*1000 2xx/);
  assert.match(await run('h2load', '-n1000', '-c4', '--h1', url), /http\/1\.1[^]*1000 2xx/);
});

test('a browser gets HTTP/2 and a WebSocket', { skip: withoutChromium }, async (t) => {
  const url = await serve(t);
  const browser = await launchChromium();
  t.after(() => browser.close());
  const page = await browser.newPage({ ignoreHTTPSErrors: true });
  await page.goto(url);
  assert.equal(await page.textContent('body'), '2.0 TLSv1.3 0');

  const message = 'h\u00e9llo '.repeat(50_000);
  const seen = await page.evaluate(
    async ([address, text]) => {
      const posted = await fetch(address, { method: 'POST', body: new Uint8Array(3_000_000) });
      const ws = new globalThis.WebSocket(address.replace('https', 'wss'));
      ws.onopen = () => ws.send(text);
      const { data } = await new Promise((resolve) => (ws.onmessage = ws.onclose = resolve));
      ws.close(4000);
      const { code, wasClean } = await new Promise((resolve) => (ws.onclose = resolve));
      return [await posted.text(), data, ws.extensions.split(';')[0], code, wasClean];
    },
    [url, message],
  );
  assert.deepEqual(seen, [
    '2.0 TLSv1.3 3000000',
    `${BACKEND} ${message}`,
    'permessage-deflate',
    4000,
    true,
  ]);
});

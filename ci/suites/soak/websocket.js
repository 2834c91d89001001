'use strict';
// Both sides of the soak's WebSocket sessions. The path names the job.

const assert = require('node:assert/strict');
const { randomInt } = require('node:crypto');
const zlib = require('node:zlib');

const { closePayload, frame, request } = require('../../../node/test/support/websocket-frames');

const WEBSOCKET_JOBS = ['echo', 'slow-echo', 'inflate', 'publish'];
const MOST_MESSAGES = 4;
const DEFLATE_TAIL_BYTES = 4;

let lastTopic = 0;

const REPLIES = {
  echo: (ws) => (data) => ws.send(data),
  inflate: (ws) => (data) => ws.send(data, { compress: false }),
  'slow-echo': (ws) => (data) => {
    ws.pause();
    ws.send(data, () => setTimeout(() => ws.resume(), 2));
  },
  /** Every other reply goes through a topic, so that their order shows. */
  publish(ws, wss) {
    const topic = `${++lastTopic}`;
    let count = 0;
    ws.subscribe(topic);
    return (data) => (count++ % 2 === 0 ? wss.publish(topic, data) : ws.send(data));
  },
};

/** Takes the upgrades of an HTTP or HTTPS server, which it returns. */
function serveWebSocket(server) {
  const { WebSocketServer } = require('ferrings/ws');
  const wss = new WebSocketServer({ noServer: true, perMessageDeflate: true });
  // Not through the option `server`, which would take the server's errors too.
  return server.on('upgrade', (req, socket, head) =>
    wss.handleUpgrade(req, socket, head, (ws) => {
      // A client may have reset already, which leaves no connection for the backend to take over.
      if (socket.localPort !== undefined) assert.notEqual(ws.info().backend, 'node');
      // The client judges the outcome. This only helps to explain it.
      ws.on('error', console.error).on('message', REPLIES[req.url.slice(1)](ws, wss));
    }),
  );
}

function fragmentsOf(bytes, compressed) {
  const flushed = { finishFlush: zlib.constants.Z_SYNC_FLUSH, level: 1 };
  const payload = compressed
    ? zlib.deflateRawSync(bytes, flushed).subarray(0, -DEFLATE_TAIL_BYTES)
    : bytes;
  const cut = randomInt(payload.length);
  return [
    frame('binary', payload.subarray(0, cut), { fin: false, rsv: compressed ? 4 : 0 }),
    frame('continuation', payload.subarray(cut)),
  ];
}

/** `pickBytes` gives the payload of a message. */
async function webSocketExchange(peer, job, pickBytes, pace) {
  const compressed = job === 'inflate';
  const offer = compressed ? 'permessage-deflate' : undefined;
  const handshake = request({ line: `GET /${job} HTTP/1.1`, 'Sec-WebSocket-Extensions': offer });
  const messages = Array.from({ length: randomInt(1, MOST_MESSAGES + 1) }, pickBytes);
  const [first, ...rest] = messages.flatMap((bytes) => fragmentsOf(bytes, compressed));
  const goodbye = closePayload(1000, job);
  const frames = [first, frame('ping', job), ...rest, frame('close', goodbye)];
  const expect = (type, payload) => peer.expect(frame(type, payload, { masked: false }));

  // Half of the clients do not wait for the answer, so that frames race with the upgrade.
  const early = randomInt(2) === 0 ? frames.splice(0) : [];
  let sent = peer.send(Buffer.concat([Buffer.from(handshake), ...early]), pace);
  assert.equal(await peer.line(), 'HTTP/1.1 101 Switching Protocols');
  while ((await peer.line()) !== '');
  sent = sent.then(() => peer.send(Buffer.concat(frames), pace));
  await expect('pong', job);
  for (const bytes of messages) await expect('binary', bytes);
  await expect('close', goodbye);
  await sent;
  peer.end();
  await peer.expectEnd();
}

module.exports = { serveWebSocket, WEBSOCKET_JOBS, webSocketExchange };

'use strict';

// websocket-client.js PORT SECONDS echo|publish CONNECTIONS BURST: sends text messages of 100 bytes,
// checks every byte that comes back, and prints how many messages did.
//
// With `echo`, each connection sends a burst and waits for its own. With `publish`, the first sends
// one and waits until every connection has it.

const { once } = require('node:events');
const net = require('node:net');

const application = process.argv[4];
const [port, seconds, , connections, burst] = process.argv.slice(2).map(Number);

const TEXT = Buffer.from('0123456789'.repeat(10));
const MASK = [0x12, 0x34, 0x56, 0x78];
const FINAL_TEXT = 0x81;
const repeated = (...parts) => Buffer.concat(Array(burst).fill(parts).flat());
const SENT = repeated(
  Buffer.of(FINAL_TEXT, 0x80 | TEXT.length, ...MASK),
  TEXT.map((byte, at) => byte ^ MASK[at % 4]),
);
const EXPECTED = repeated(Buffer.of(FINAL_TEXT, TEXT.length), TEXT);
const HANDSHAKE =
  'GET / HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n' +
  'Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n';

const buffer = Buffer.alloc(64 * 1024);

/** `onBurst` gets the socket whenever a whole burst has come back. */
async function connect(onBurst) {
  let head = '';
  let at = 0;
  function callback(length) {
    if (!head.endsWith('\r\n\r\n')) {
      head += buffer.latin1Slice(0, length);
      if (head.endsWith('\r\n\r\n')) socket.emit('upgraded');
      return;
    }
    if (buffer.compare(EXPECTED, at, at + length, 0, length) !== 0) throw new Error('wrong bytes');
    at = (at + length) % EXPECTED.length;
    if (at === 0) onBurst(socket);
  }
  const socket = net.connect({
    port,
    host: '127.0.0.1',
    noDelay: true,
    onread: { buffer, callback },
  });
  socket.on('end', () => socket.destroy(new Error('the server has closed a connection')));
  socket.write(HANDSHAKE);
  await once(socket, 'upgraded');
  if (!head.startsWith('HTTP/1.1 101')) throw new Error(head);
  return socket;
}

async function main() {
  let bursts = 0;
  const sockets = [];
  const onBurst = {
    echo: (socket) => ++bursts && socket.write(SENT),
    publish: () => ++bursts % connections === 0 && sockets[0].write(SENT),
  }[application];
  while (sockets.length < connections) sockets.push(await connect(onBurst));
  const start = performance.now();
  for (const socket of application === 'echo' ? sockets : [sockets[0]]) socket.write(SENT);
  setTimeout(() => {
    const result = { count: bursts * burst, seconds: (performance.now() - start) / 1000 };
    process.stdout.write(JSON.stringify(result), () => process.exit());
  }, seconds * 1000);
}

main();

'use strict';
// What the soak's clients and servers agree on.

const ZERO_COPY = { useZeroCopySend: true, useRegisteredSendBuffer: true, useRecvBundle: true };

const service = (protocol, backend, ioThread) => ({
  name: `${protocol}, ${backend}, ${ioThread ? 'threaded' : 'inline'}`,
  protocol,
  backend,
  secure: ['tls', 'https', 'h2', 'wss'].includes(protocol),
  // io_uring is not asked for, so that the control can take it away.
  options: backend === 'epoll' ? { backend, ioThread } : { ioThread },
});

const SERVICES = [
  ...['io_uring', 'epoll'].flatMap((backend) =>
    ['tcp', 'tls', 'http'].flatMap((protocol) =>
      [false, true].map((ioThread) => service(protocol, backend, ioThread)),
    ),
  ),
  // Each once, since they stand on the same streams. That keeps a deck short.
  ...[
    ['https', 'io_uring', false],
    ['h2', 'io_uring', false],
    ['h2c', 'epoll', true],
    ['ws', 'epoll', false],
    ['wss', 'io_uring', true],
  ].map(([protocol, backend, ioThread]) => service(protocol, backend, ioThread)),
  { name: 'tcp, zero-copy sends', protocol: 'tcp', backend: 'io_uring', options: ZERO_COPY },
];

/** A stream starts with its order, as JSON padded to this length. */
const ORDER_BYTES = 100;
/** A file comes between two ordinary writes of the bytes on either side of it. */
const FRINGE_BYTES = 100;
const FIXED_BODY = 'answered without JavaScript';

module.exports = { FIXED_BODY, FRINGE_BYTES, ORDER_BYTES, SERVICES };

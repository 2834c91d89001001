// Compiled as CommonJS and as an ES module, and run. Every entry point is used through its types.

import type nodeHttp from 'node:http';
import type nodeNet from 'node:net';
import type { Duplex } from 'node:stream';

import ferrings, { createTcpServer, createTlsServer, type ServerInfo } from 'ferrings';
import http, { STATUS_CODES } from 'ferrings/http';
import https from 'ferrings/https';
import { capabilities, type TcpEvent, UringTcpServer } from 'ferrings/native';
import net, { connect, isIP, type Socket } from 'ferrings/net';
import * as tls from 'ferrings/tls';

const servers: nodeNet.Server[] = [
  net.createServer({ ioThread: true }, (socket: nodeNet.Socket) => socket.end()),
  tls.createServer({ requestCert: true, fallback: false }, (socket) => socket.getCipher()),
  https.createServer({ bufferCount: 8 }, (_request, response) => response.end()),
];
const web: nodeHttp.Server = http.createServer((request, response) => response.end(request.url));
const raw: (event: TcpEvent) => number = (event) => event.data?.length ?? event.connectionId;
const others = [web, createTlsServer({ tcp: { backlog: 1 } }), new UringTcpServer().info(), raw];

// @ts-expect-error: the options are typed.
createTcpServer({ bufferCount: 'many' });

const server = ferrings.createTcpServer({ useZeroCopySend: 'auto' }, (connection) => {
  const stream: Duplex = connection;
  stream.end(`${connection.id} ${STATUS_CODES[200]} ${isIP(connection.remoteAddress ?? '')}`);
});
const info: ServerInfo = server.start();
const client: Socket = connect(info.port, info.host).on('data', (reply: Buffer) => {
  const { ioUringAvailable } = capabilities();
  console.log(`${reply}`, info.backend, ioUringAvailable, servers.length + others.length);
  client.destroy();
  server.close();
});

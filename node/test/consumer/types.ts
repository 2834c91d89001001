// Only compiled. A program must still compile once it has changed its imports, in either direction.

import * as nodeHttp from 'node:http';
import * as nodeHttps from 'node:https';
import * as nodeNet from 'node:net';
import * as nodeTls from 'node:tls';

import { createHttpServer, type HttpServerInfo } from 'ferrings';
import * as fs from 'ferrings/fs';
import * as http from 'ferrings/http';
import * as https from 'ferrings/https';
import * as net from 'ferrings/net';
import { parseMultipart } from 'ferrings/parse';
import 'ferrings/register';
import * as tls from 'ferrings/tls';
import { WebSocket, WebSocketServer } from 'ferrings/ws';

class Request extends http.IncomingMessage {
  user = '';
}
class Response<To extends nodeHttp.IncomingMessage = Request> extends http.ServerResponse<To> {
  reply(): void {}
}
const classes = { IncomingMessage: Request, ServerResponse: Response };
type Classes = [typeof Request, typeof Response];

export const ours: [net.Server, net.Socket, tls.Server, http.Server, https.Server] = [
  nodeNet.createServer(),
  nodeNet.connect(1),
  nodeTls.createServer(),
  nodeHttp.createServer(),
  nodeHttps.createServer(),
];
export const nodes: [
  nodeNet.Server,
  nodeNet.Socket,
  nodeTls.Server,
  nodeHttp.Server,
  nodeHttps.Server,
] = [
  new net.Server(),
  new net.Socket(),
  tls.createServer(),
  createHttpServer(),
  new https.Server(),
];

export const generic: [
  nodeHttp.Server<Classes[0], Classes[1]>,
  https.Server<Classes[0], Classes[1]>,
] = [
  http.createServer({ ...classes, ioThread: true }, (req, res) => req.user && res.reply()),
  https.createServer(classes, (req, res) => req.user && res.reply()),
];
export const options: [http.ServerOptions<Classes[0], Classes[1]>, nodeHttp.ServerOptions] = [
  classes as nodeHttp.ServerOptions<Classes[0], Classes[1]>,
  {} as http.ServerOptions,
];
export const factories: [
  typeof nodeHttp.createServer,
  typeof nodeHttps.createServer,
  typeof nodeNet.createServer,
  typeof nodeNet.connect,
] = [http.createServer, https.createServer, net.createServer, net.connect];

export class Mine extends http.Server<Classes[0]> {
  counts = (): HttpServerInfo | null => this.on('request', (req) => req.user).info();
}
export class MySocket extends net.Socket {}

createHttpServer().route('POST', '/:id', async (req, res) => {
  for await (const part of parseMultipart(req, { parts: 2 })) part.pipe(res);
  await res.sendFile(req.params.id);
  return fs.readFile;
});
// @ts-expect-error: only createHttpServer() gives a response sendFile.
http.createServer().route('GET', '/', (_req, res) => res.sendFile('a'));

class Member extends WebSocket {
  name = '';
}
const chat = new WebSocketServer({ server: createHttpServer(), WebSocket: Member });
chat.on('connection', (ws, req) => {
  ws.subscribe(req.url ?? ws.name);
  ws.on('message', (data, binary) => chat.publish(ws.name, data, { binary, except: ws }));
  ws.onclose = ({ code, target }) => target.name + code;
  if (ws.readyState === WebSocket.OPEN) ws.send('hello', (error) => error?.message);
  // @ts-expect-error: an object is not a message.
  ws.send({});
});

// A TCP proxy with both legs on the ring, in front of a native echo server.

import { pipeline } from 'node:stream';
import { text } from 'node:stream/consumers';
import { UringTcpEchoServer } from 'ferrings';
import net from 'ferrings/net';

const upstream = new UringTcpEchoServer({ keepAlive: true });
const { host, port } = upstream.start();

const proxy = net.createServer({ allowHalfOpen: true }, (client) => {
  const target = net.connect({ host, port, allowHalfOpen: true });
  const report = (error) => error && console.error(error.message);
  pipeline(client, target, report);
  pipeline(target, client, report);
});

proxy.listen(0, host, async () => {
  console.log(await text(net.connect(proxy.address().port, host).end('through the proxy')));
  proxy.close();
  upstream.stop();
});

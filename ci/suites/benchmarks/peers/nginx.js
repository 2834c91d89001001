'use strict';

// nginx.js: becomes nginx, in one process, with a fixed answer over TLS in HTTP/1.1 and HTTP/2.

const fs = require('node:fs');
const net = require('node:net');
const path = require('node:path');

const { identity } = require('../lib/identity');

const folder = path.join(__dirname, '..', '..', '..', '..', 'build', 'nginx');
const TEMPORARY = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];

const settings = (port) => `
daemon off; master_process off; pid pid; ${process.getuid() === 0 ? 'user root;' : ''}
events { worker_connections 4096; }
http {
  access_log off; keepalive_requests 1000000000;
  ${TEMPORARY.map((name) => `${name}_temp_path .;`).join(' ')}
  server {
    listen 127.0.0.1:${port} ssl backlog=1024; http2 on;
    ssl_certificate cert; ssl_certificate_key key;
    location / { default_type text/plain; return 200 "hello world"; }
  }
}`;

const probe = net.createServer().listen(0, '127.0.0.1', () => {
  const { port } = probe.address();
  probe.close();
  fs.mkdirSync(folder, { recursive: true });
  for (const [name, text] of Object.entries({ ...identity(), settings: settings(port) })) {
    fs.writeFileSync(path.join(folder, name), text);
  }
  const words = ['nginx', '-p', folder, '-c', 'settings', '-e', 'stderr'];
  process.send(port, () => process.execve(process.env.BENCHMARK_NGINX, words));
});

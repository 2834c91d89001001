'use strict';

const { compare } = require('../lib/compare');
const { client } = require('../lib/load');
const { bun, moro } = require('../lib/peers');

/** `burst` messages go out at once, and the next burst when all have arrived. */
const load = (application, connections, burst) =>
  client('websocket-client.js', application, connections, burst);

const WORKLOADS = {
  echo: { application: 'echo', load: load('echo', 100, 1), least: 2 },
  'echo-burst': { application: 'echo', load: load('echo', 100, 16) },
  publish: { application: 'publish', load: load('publish', 1000, 1), least: 3 },
  'publish-burst': { application: 'publish', load: load('publish', 1000, 16) },
};

const RIVALS = {
  ws: (application) => ({ server: ['websocket.js', 'ws', application], label: 'ws on node:http' }),
  bun: (application) => bun('bun-websocket.js', application),
  moro: (application) => moro('moro-websocket.js', application),
};

function against(workload, rival, kind = 'ferrings') {
  const { application, load, least } = WORKLOADS[workload];
  const target = least && kind === 'ferrings' && { ws: least, moro: 1 }[rival];
  return compare({
    name: `websocket/${kind === 'ferrings' ? '' : `${kind}/`}${workload}/${rival}`,
    ours: { server: ['websocket.js', kind, application] },
    theirs: RIVALS[rival](application),
    load,
    unit: 'messages',
    targets: target ? { perCpu: { least: target } } : {},
  });
}

module.exports = [
  ...Object.keys(WORKLOADS).flatMap((workload) =>
    Object.keys(RIVALS).map((rival) => against(workload, rival)),
  ),
  against('echo', 'ws', 'epoll'),
  against('echo', 'ws', 'on-node'),
];

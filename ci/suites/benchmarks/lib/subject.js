'use strict';

// A server under test, in a process of its own on the server's core.

const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');

const { identity } = require('./identity');

const SERVER_CORE = '0';
const LOAD_CORE = '1';
const NODE = [process.execPath, '--expose-gc'];

class Subject {
  /** `server` is [file in servers/, ...its arguments]. The file calls announce(). */
  static async start([file, ...list], { runtime = NODE, cores = SERVER_CORE, install, isLate }) {
    install?.();
    identity();
    const script = path.resolve(__dirname, '..', 'servers', file);
    const child = spawn('taskset', ['-c', cores, ...runtime, script, ...list], {
      stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
      env: { ...process.env, FERRINGS_FALLBACK: '0' }, // Falling back fails the run.
    });
    const subject = new Subject(child);
    subject.port = await subject.#reply();
    if (isLate) await sleep(500); // It announces its port before it listens.
    return subject;
  }

  constructor(child) {
    this.child = child;
    this.exited = once(child, 'exit');
  }

  async #reply() {
    const died = this.exited.then(() => Promise.reject(new Error('a server has exited')));
    return (await Promise.race([once(this.child, 'message'), died]))[0];
  }

  /** CPU time of all its threads. */
  cpuSeconds() {
    const tasks = `/proc/${this.child.pid}/task`;
    const nanoseconds = (task) => parseInt(fs.readFileSync(`${tasks}/${task}/schedstat`, 'utf8'));
    return fs.readdirSync(tasks).reduce((sum, task) => sum + nanoseconds(task), 0) / 1e9;
  }

  /** Resident bytes after garbage collection. */
  settledRss() {
    this.child.send('rss');
    return this.#reply();
  }

  stop() {
    this.child.kill('SIGKILL');
    return this.exited;
  }
}

/** The same server, on the ferrings of another checkout. */
const inBaseline = (server) => ({
  ...server,
  runtime: [...NODE, '--require', path.join(__dirname, 'baseline.js')],
  label: 'the baseline',
});

/** Starts the servers, passes them to `use`, and stops them. */
async function withSubjects(servers, use) {
  const subjects = [];
  try {
    for (const each of servers) subjects.push(await Subject.start(each.server, each));
    return await use(subjects);
  } finally {
    await Promise.all(subjects.map((subject) => subject.stop()));
  }
}

/** For a server file: reports its port, and answers the harness from then on. */
function announce(port) {
  process.on('disconnect', () => process.exit());
  process.on('message', () => {
    global.gc();
    setTimeout(() => {
      global.gc();
      process.send(process.memoryUsage.rss());
    }, 100);
  });
  process.send(port);
}

module.exports = { announce, inBaseline, LOAD_CORE, withSubjects };

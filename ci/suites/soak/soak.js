'use strict';
// soak.js FOLDER SECONDS [FAULT]: rounds of verified traffic to two server processes. The steady
// one lives throughout, replaces its listeners, and is measured at rest after each round. The other
// is killed again and again.

const assert = require('node:assert/strict');
const { randomBytes, randomInt } = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const tls = require('node:tls');

const { makeCertificates } = require('../../../node/test/support/certificates');
const { median } = require('../../lib/median');
const { Http2Peer } = require('./http2-session');
const { createNetwork, SERVER_HOST } = require('./network');
const { CutOff, Peer } = require('./peer');
const { ServerProcess, cpuMicroseconds } = require('./server-process');
const { SERVICES } = require('./services');
const { MANNERS, MOST_BYTES, jobsOf, runSession } = require('./sessions');

const MiB = 1024 * 1024;
const LOSS_PERCENT = 1;
const SESSION_GAP_MS = 15;
const MOST_SESSIONS = 200;
const SESSIONS_PER_NEW_LISTENER = 40;
const SESSIONS_PER_KILL = 400;
const FEWEST_ROUNDS = 3;
const MOST_ROUNDS = 20;

const [folder, seconds, fault] = process.argv.slice(2);
/** For its first minutes, the allocator is still rising to the level that the traffic needs. */
const GROWTH_ALLOWED = { live: 4 * MiB, resident: (seconds < 300 ? 128 : 16) * MiB };
/** How long descriptors get to close. A control knows that they never will. */
const REST_MS = fault === 'descriptor' ? 500 : 90_000;

const data = randomBytes(2 * MOST_BYTES);
const file = path.join(folder, `data-${process.pid}`);
const { ca, server: identity } = makeCertificates();
const secureContext = tls.createSecureContext({ ca });
const totals = { whole: 0, abandoned: 0, interrupted: 0, bytes: 0, listeners: 0, kills: 0 };
const completed = new Set();

/** One server process, and what was done to each of its services. */
class Host {
  /** For each service, how many restarts have begun and ended. */
  #restarts = SERVICES.map(() => ({ begun: 0, ended: 0, kills: 0 }));

  constructor(network, firstPort) {
    Object.assign(this, { network, firstPort });
  }

  async start() {
    const env = fault === 'fallback' ? { FERRINGS_DISABLE: 'io-uring' } : {};
    this.process = new ServerProcess(this.network, require.resolve('./soak-server'), env);
    await this.process.ask('start', { file, identity, fault, firstPort: this.firstPort });
    for (const index of SERVICES.keys()) await this.#listen(index);
  }

  async #listen(index) {
    const { backend } = await this.process.ask('listen', index);
    assert.ok(backend === SERVICES[index].backend, 'a server fell back');
  }

  async replaceListener(index) {
    this.#restarts[index].begun++;
    await this.#listen(index);
    this.#restarts[index].ended++;
    totals.listeners++;
  }

  async killAndStart() {
    for (const restarts of this.#restarts) restarts.kills = ++restarts.begun;
    await this.process.stop(totals.kills++ % 2 === 0 ? 'SIGKILL' : 'SIGTERM');
    await this.start();
    for (const restarts of this.#restarts) restarts.ended++;
  }

  async serve(card) {
    const { service, job, manner } = card;
    const index = SERVICES.indexOf(service);
    const restarts = this.#restarts[index];
    const before = restarts.ended;
    const to = [this.firstPort + index, service.secure && secureContext];
    const isHttp2 = service.protocol.startsWith('h2');
    const peer = isHttp2 ? new Http2Peer(SERVER_HOST, ...to) : new Peer(...to);
    try {
      const outcome = await (isHttp2 ? peer.run(card, data) : runSession(peer, card, data));
      totals[outcome]++;
      if (outcome === 'whole') completed.add(`${service.name}: ${job}`);
    } catch (error) {
      // A kill may cut a reply short. A new listener may only turn away what has no reply yet.
      const excused = restarts.kills > before || (restarts.begun > before && peer.replyBytes === 0);
      if (!(error instanceof CutOff && excused)) {
        throw new Error(`${service.name}, ${job}, ${manner}: ${error.message}`, { cause: error });
      }
      totals.interrupted++;
    }
    totals.bytes += peer.verifiedBytes;
  }
}

/** The few sessions that are enough to meet each fault. */
const isControlCard = ({ service, job, manner }) =>
  service.protocol === 'tcp' &&
  service.backend === 'io_uring' &&
  job === 'file' &&
  manner === 'prompt';

/** Every job of every service in every manner, shuffled. */
function deck() {
  const cards = SERVICES.flatMap((service) =>
    jobsOf(service).flatMap((job) => MANNERS.map((manner) => ({ service, job, manner }))),
  );
  if (fault) return cards.filter(isControlCard);
  return cards
    .map((card) => [Math.random(), card])
    .sort(([a], [b]) => a - b)
    .map(([, card]) => card);
}

let dealt = 0;

/** Plays whole decks until `endsAt`, so that a slow machine covers as much as a fast one. */
async function playRound(steady, doomed, endsAt) {
  const running = new Set();
  const begin = (work) => {
    const tracked = work.then(() => running.delete(tracked));
    running.add(tracked);
  };
  let restarted;
  do {
    for (const card of deck()) {
      dealt++;
      begin(steady.serve(card));
      if (dealt % 5 === 0) begin(doomed.serve(card));
      if (dealt % SESSIONS_PER_NEW_LISTENER === 0)
        begin(steady.replaceListener(randomInt(SERVICES.length)));
      if (dealt % SESSIONS_PER_KILL === 0) {
        await restarted;
        begin((restarted = doomed.killAndStart()));
      }
      await sleep(SESSION_GAP_MS);
      while (running.size >= MOST_SESSIONS) await Promise.race(running);
    }
  } while (performance.now() < endsAt);
  await Promise.all(running);
}

/** Its memory, once it has no more descriptors than before the first connection. */
async function measureAtRest(server, descriptorsAtStart) {
  const deadline = performance.now() + REST_MS;
  for (let open; (open = server.descriptors()).length > descriptorsAtStart; await sleep(50)) {
    assert.ok(
      performance.now() < deadline,
      `descriptors grew from ${descriptorsAtStart} to ${open.length}: ${[...new Set(open)]}`,
    );
  }
  return { ...(await server.ask('memory')), descriptors: server.descriptors().length };
}

const mebibytes = (bytes) => `${(bytes / MiB).toFixed(1)} MiB`;

/** From the first half of the rounds to the second, leaving out the one that warms up. */
function checkGrowth([, ...samples]) {
  const half = samples.length >> 1;
  for (const [kind, allowed] of Object.entries(GROWTH_ALLOWED)) {
    const values = samples.map((sample) => sample[kind]);
    const growth = median(values.slice(-half)) - median(values.slice(0, half));
    console.log(`${kind} memory changed by ${mebibytes(growth)}`);
    assert.ok(growth <= allowed, `${kind} memory grew by more than ${mebibytes(allowed)}`);
  }
}

async function main() {
  fs.writeFileSync(file, data);
  fs.utimesSync(file, 1e9, 1e9); // One that has just been written goes through JavaScript.
  const network = await createNetwork(LOSS_PERCENT);
  const [steady, doomed] = [7000, 7100].map((firstPort) => new Host(network, firstPort));
  await Promise.all([steady.start(), doomed.start()]);
  const descriptorsAtStart = steady.process.descriptors().length;

  const samples = [];
  const startedAt = performance.now();
  const elapsed = () => (performance.now() - startedAt) / 1000;
  while (samples.length < FEWEST_ROUNDS || elapsed() < seconds) {
    await playRound(steady, doomed, performance.now() + (1000 * seconds) / MOST_ROUNDS);
    const sample = await measureAtRest(steady.process, descriptorsAtStart);
    samples.push(sample);
    console.log(
      `${elapsed().toFixed(0).padStart(4)} s: ${totals.whole} whole sessions, ` +
        `${sample.descriptors} descriptors, ${mebibytes(sample.live)} live, ` +
        `${mebibytes(sample.resident)} resident`,
    );
  }
  checkGrowth(samples);

  const lost = network.lostPackets();
  assert.ok(Math.min(...lost) > 0, 'no packet was lost in one direction');
  assert.ok(totals.kills > 0 && totals.abandoned > 0, 'nothing was interrupted');
  assert.equal(completed.size, SERVICES.flatMap(jobsOf).length, 'a job was never completed');
  const cpu = (await steady.process.ask('cpuMicroseconds')) + cpuMicroseconds();
  console.log(
    `${mebibytes(totals.bytes)} verified. Sessions: ${totals.whole} whole, ${totals.abandoned} ` +
      `abandoned by the client, ${totals.interrupted} interrupted by a restart.\n` +
      `${totals.listeners} listeners replaced, ${totals.kills} processes killed, ` +
      `${lost[0] + lost[1]} packets lost. The clients and the steady server used ` +
      `${(cpu / 1e6 / elapsed()).toFixed(2)} cores.`,
  );
  process.exit();
}

main();

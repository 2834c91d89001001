'use strict';

// The paired method: both servers are warmed, rounds alternate, and a ratio is the median of the
// rounds' ratios, so that a drift in the machine's speed cancels out.

const { spawn } = require('node:child_process');
const { once } = require('node:events');
const { text } = require('node:stream/consumers');
const { setTimeout: sleep } = require('node:timers/promises');

const { median } = require('../../../lib/median');
const { inBaseline, withSubjects } = require('./subject');

const WARM_UP_SECONDS = 2;

async function round(subject, load, seconds) {
  const before = subject.cpuSeconds();
  const result = await load(subject.port, seconds);
  const cpu = subject.cpuSeconds() - before;
  return { ...result, perCpu: result.count / cpu, rate: result.count / result.seconds };
}

/** In a run of its own, with perf: strace would slow each call down, and flatter io_uring. */
async function systemCallsEach(subject, load, seconds) {
  const event = 'raw_syscalls:sys_enter';
  const perf = spawn('perf', ['stat', '-x,', '-e', event, '-p', `${subject.child.pid}`]);
  const output = text(perf.stderr);
  await once(perf, 'spawn');
  await sleep(500);
  const { count } = await load(subject.port, seconds);
  perf.kill('SIGINT');
  const calls = new RegExp(`^(\\d+),.*${event}`, 'm').exec(await output);
  if (!calls) throw new Error(`perf cannot count system calls here:\n${await output}`);
  return calls[1] / count;
}

/**
 * A case that compares `ours` with `theirs`, each { server, runtime?, cores?, label? }, under `load`.
 * `floor` is a server that does the same in the kernel, and nothing in JavaScript.
 * `targets` has any of perCpu, rate, p50, p99 (on the ratio) and systemCalls (on our figure).
 */
function compare({
  name,
  ours,
  theirs: peer,
  floor,
  load,
  unit = 'requests',
  targets: goals = {},
}) {
  const measures = {
    perCpu: `${unit} per CPU second`,
    rate: `${unit} per second`,
    p50: 'p50, us',
    p99: 'p99, us',
    peakMib: 'peak RSS, MiB',
  };
  const measure = (servers, targets, { rounds, seconds, progress }) =>
    withSubjects(servers, async (subjects) => {
      for (const subject of subjects) await load(subject.port, WARM_UP_SECONDS);
      const pairs = [];
      while (pairs.length < rounds) {
        const pair = [];
        const sides = [...subjects.keys()];
        for (const side of pairs.length % 2 ? sides.reverse() : sides) {
          pair[side] = await round(subjects[side], load, seconds);
        }
        pairs.push(pair);
        progress();
      }
      const rows = Object.entries(measures)
        .filter(([key]) => key in pairs[0][0])
        .map(([key, what]) => ({
          measure: what,
          ours: median(pairs.map(([a]) => a[key])),
          theirs: median(pairs.map(([, b]) => b[key])),
          ratio: median(pairs.map(([a, b]) => a[key] / b[key])),
          floorRatio: servers[2] && median(pairs.map(([, b, c]) => c[key] / b[key])),
          target: targets[key],
        }));
      if (targets.systemCalls) {
        rows.push({
          measure: 'system calls each',
          ours: await systemCallsEach(subjects[0], load, seconds),
          theirs: await systemCallsEach(subjects[1], load, seconds),
          target: targets.systemCalls,
        });
      }
      return rows.map((row) => ({ ...row, peer: servers[1].label }));
    });
  const run = (settings) =>
    settings.baseline
      ? measure([ours, inBaseline(ours)], {}, settings)
      : measure([ours, peer, ...(floor ? [floor] : [])], goals, settings);
  return { name, run };
}

/** The fixed server, which answers in C++. */
const floorServer = (keepAlive, bodyBytes) => ({
  server: ['http.js', 'fixed', 'plain', JSON.stringify({ keepAlive, bodyBytes })],
});

module.exports = { compare, floorServer };

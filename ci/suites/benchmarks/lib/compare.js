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
 * `targets` has any of perCpu, rate, p50, p99 (on the ratio) and systemCalls (on our figure).
 */
function compare({ name, ours, theirs: peer, load, unit = 'requests', targets: goals = {} }) {
  const measures = {
    perCpu: `${unit} per CPU second`,
    rate: `${unit} per second`,
    p50: 'p50, us',
    p99: 'p99, us',
    peakMib: 'peak RSS, MiB',
  };
  const measure = (theirs, targets, { rounds, seconds, progress }) =>
    withSubjects([ours, theirs], async (subjects) => {
      for (const subject of subjects) await load(subject.port, WARM_UP_SECONDS);
      const pairs = [];
      while (pairs.length < rounds) {
        const pair = [];
        for (const side of pairs.length % 2 ? [1, 0] : [0, 1]) {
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
      return rows.map((row) => ({ ...row, peer: theirs.label }));
    });
  const run = (settings) =>
    settings.baseline ? measure(inBaseline(ours), {}, settings) : measure(peer, goals, settings);
  return { name, run };
}

module.exports = { compare };

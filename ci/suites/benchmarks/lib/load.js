'use strict';

// Load generators. Each runs on the load's core, and resolves to { count, seconds, ... }.

const { execFile } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { promisify } = require('node:util');

const { LOAD_CORE } = require('./subject');

const MICROSECONDS = { us: 1, ms: 1e3, s: 1e6 };

async function onLoadCore(...command) {
  return (await promisify(execFile)('taskset', ['-c', LOAD_CORE, ...command])).stdout;
}

/** `more` are further wrk arguments. */
function wrk({ connections = 100, close = false, scheme = 'http', more = [] } = {}) {
  return async (port, seconds) => {
    const headers = close ? ['-H', 'Connection: close'] : [];
    const output = await onLoadCore(
      ...['wrk', '-t1', `-c${connections}`, `-d${seconds}s`, '--latency', ...headers, ...more],
      // wrk counts a reply as an error after 2 s, and a late one belongs in the percentiles.
      `--timeout=${seconds + 1}s`,
      `${scheme}://127.0.0.1:${port}/`,
    );
    if (/Socket errors|Non-2xx/.test(output)) throw new Error(`wrk saw errors:\n${output}`);
    const percentile = (rank) => {
      const [, figure, unit] = new RegExp(`^ +${rank}% +([\\d.]+)(us|ms|s)`, 'm').exec(output);
      return figure * MICROSECONDS[unit];
    };
    const count = Number(/(\d+) requests in/.exec(output)[1]);
    const rate = Number(/Requests\/sec: +([\d.]+)/.exec(output)[1]);
    return { count, seconds: count / rate, p50: percentile(50), p99: percentile(99) };
  };
}

const wrkWithScript = (file) => wrk({ more: ['-s', path.join(__dirname, file)] });

/** Runs a file of this folder with the port, the seconds and `more`. It prints its result. */
const client =
  (file, ...more) =>
  async (port, seconds) =>
    JSON.parse(
      await onLoadCore(process.execPath, path.join(__dirname, file), port, seconds, ...more),
    );

/** One connection that sends as fast as its echo comes back. `count` is in MiB. */
const bulkEcho = client('bulk-client.js');
/** One connection that posts large forms. `count` is in MiB. */
const upload = client('upload-client.js');

/** Ten connections that each have 64 KiB under way. */
const tlsEcho = client('tls-echo-client.js');

/** One request for each full handshake. wrk would resume its sessions. */
async function fullHandshakes(port, seconds) {
  const began = performance.now();
  const words = ['s_time', '-connect', `127.0.0.1:${port}`, '-new', '-www', '/', '-time', seconds];
  const outputs = await Promise.all(
    Array.from({ length: 8 }, () => onLoadCore('openssl', ...words)),
  );
  const counts = outputs.map((output) => {
    const found = /(\d+) connections in \d+ real seconds, [1-9]\d+ bytes read/.exec(output);
    if (!found) throw new Error(`openssl s_time got no answers:\n${output}`);
    return Number(found[1]);
  });
  const count = counts.reduce((sum, each) => sum + each);
  return { count, seconds: (performance.now() - began) / 1000 };
}

/** Ten connections with 100 streams each. Without TLS it uses prior knowledge. */
const h2load = (scheme) => async (port, seconds) => {
  const url = `${scheme}://127.0.0.1:${port}/`;
  const output = await onLoadCore('h2load', '-t1', '-c10', '-m100', `-D${seconds}`, url);
  const [, count] = /(\d+) succeeded, 0 failed, 0 errored, 0 timeout/.exec(output) ?? [];
  // It would fall back to HTTP/1.1.
  if (!(count > 0) || !/Application protocol: h2/.test(output)) {
    throw new Error(`h2load saw errors, or no HTTP/2:\n${output}`);
  }
  return { count: Number(count), seconds };
};

/** 5,000 requests a second over 100 connections, which is far from either server's limit. */
async function fixedRate(port, seconds) {
  const log = path.join(os.tmpdir(), `ferrings-bench-${process.pid}.log`);
  const words = ['--h1', '-c100', '--rps=50', `-D${seconds}`, `--log-file=${log}`];
  await onLoadCore('h2load', ...words, `http://127.0.0.1:${port}/`);
  const lines = fs
    .readFileSync(log, 'utf8')
    .trim()
    .split('\n')
    .map((line) => line.split('\t'));
  fs.rmSync(log);
  if (lines.some(([, status]) => status !== '200')) throw new Error('h2load saw errors');
  // The first hundred wait for the connections to be accepted.
  const times = lines
    .slice(100)
    .map(([, , microseconds]) => Number(microseconds))
    .sort((a, b) => a - b);
  const percentile = (rank) => times[Math.floor((times.length * rank) / 100)];
  return { count: lines.length, seconds, p50: percentile(50), p99: percentile(99) };
}

module.exports = {
  bulkEcho,
  client,
  fixedRate,
  fullHandshakes,
  h2load,
  tlsEcho,
  upload,
  wrk,
  wrkWithScript,
};

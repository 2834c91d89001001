'use strict';

const { execFile } = require('node:child_process');
const { promisify } = require('node:util');

const { LOAD_CORE } = require('./subject');

/** A load generator, as in load.js. Without TLS it uses prior knowledge. */
function h2load({ connections = 10, streams = 100, scheme = 'https' } = {}) {
  return async (port, seconds) => {
    const { stdout } = await promisify(execFile)('taskset', [
      ...['-c', LOAD_CORE, 'h2load', '-t1', `-c${connections}`, `-m${streams}`, `-D${seconds}`],
      `${scheme}://127.0.0.1:${port}/`,
    ]);
    const [, count] = /(\d+) succeeded, 0 failed, 0 errored, 0 timeout/.exec(stdout) ?? [];
    // It would fall back to HTTP/1.1.
    if (!(count > 0) || !/Application protocol: h2/.test(stdout)) {
      throw new Error(`h2load saw errors, or no HTTP/2:\n${stdout}`);
    }
    return { count: Number(count), seconds };
  };
}

module.exports = { h2load };

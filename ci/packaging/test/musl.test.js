'use strict';
// What ci/packaging/build-musl compiled, on Debian's musl.

const assert = require('node:assert/strict');
const path = require('node:path');
const { describe, test } = require('node:test');

const { attempt, checkout, isolated, onlyWith, run } = require('./support/release');

const LOADER = '/lib/ld-musl-x86_64.so.1';
const built = (name) => path.join(checkout, 'build/package/linux-x64-musl', name);

describe('built against musl', onlyWith('musl'), () => {
  test('the doctor finds the transport ready', () => {
    assert.ok(run(['readelf', '--program-headers', built('ferrings')]).includes(LOADER));
    const doctor = run([...isolated, built('ferrings'), 'doctor', '--json', '--require-ready']);
    assert.equal(JSON.parse(doctor).ready, true);
  });

  test('the addon lacks no symbol but those that Node gives it', () => {
    const { stderr } = attempt([LOADER, '--list', built('ferrings.node')]);
    const complaints = stderr.trim().split('\n');
    const ofNode = /: (napi|node_api|uv)_\w+: symbol not found$/;
    assert.ok(complaints.some((line) => ofNode.test(line)));
    assert.deepEqual(
      complaints.filter((line) => !ofNode.test(line)),
      [],
    );
  });
});

'use strict';
// An API server checks more than a schema does: selectors, volumes, and the namespace's admission.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { startApiServer } = require('./support/api-server');
const { podmanProfile, rendered } = require('./support/manifests');
const { checkout, run } = require('./support/release');

test('the DaemonSet tolerates every taint, and names the profile as the operator installs it', () => {
  const { DaemonSet, SeccompProfile } = rendered('kubernetes-spo');
  const { tolerations, securityContext } = DaemonSet.spec.template.spec;
  assert.deepEqual(tolerations, [{ operator: 'Exists' }]);
  assert.deepEqual(securityContext.seccompProfile, {
    type: 'Localhost',
    localhostProfile: `operator/${SeccompProfile.metadata.name}.json`,
  });
});

test('a real API server', { timeout: 180_000 }, async (t) => {
  const kubectl = await startApiServer(t);
  const accepted = ({ status, stderr }) => assert.deepEqual([status, stderr], [0, '']);
  const tryOut = (resource) =>
    kubectl(['create', '--dry-run=server', '--filename', '-'], JSON.stringify(resource));
  const definition = path.join(__dirname, 'support/seccomp-profile-crd.yaml');
  accepted(kubectl(['create', '--filename', definition]));
  accepted(kubectl(['wait', '--for=condition=Established', '--filename', definition]));

  await t.test("takes both folders, by the docs' commands", () => {
    const page = fs.readFileSync(path.join(checkout, 'docs/kubernetes.md'), 'utf8');
    const commands = page.match(/(?<=^kubectl )apply -k \S+/gm);
    assert.deepEqual(commands, ['apply -k deploy/kubernetes', 'apply -k deploy/kubernetes-spo']);
    for (const command of commands) accepted(kubectl(command.split(' ')));
  });

  await t.test('admits the pod in its namespace, and not at the baseline level', () => {
    const { metadata, spec } = rendered('kubernetes').DaemonSet;
    const pod = { apiVersion: 'v1', kind: 'Pod', metadata, spec: spec.template.spec };
    accepted(tryOut(pod));
    const level = 'pod-security.kubernetes.io/enforce=baseline';
    accepted(kubectl(['label', '--overwrite', 'namespace', metadata.namespace, level]));
    assert.match(tryOut(pod).stderr, /violates PodSecurity/);
  });

  await t.test('refuses a misspelt field', () => {
    const { DaemonSet } = rendered('kubernetes');
    DaemonSet.spec.template.spec.hostNetwrok = true;
    assert.match(tryOut(DaemonSet).stderr, /unknown field.*hostNetwrok/);
  });

  await t.test("takes Podman's profile as ferrings converts it, and not as it is", () => {
    const ferrings = path.join(checkout, 'prebuilds/linux-x64-glibc/ferrings');
    const resource = JSON.parse(
      run([ferrings, 'seccomp-profile', podmanProfile, '--format', 'spo']),
    );
    accepted(tryOut(resource));
    const spec = JSON.parse(fs.readFileSync(podmanProfile, 'utf8'));
    assert.match(tryOut({ ...resource, spec }).stderr, /unknown field "spec.archMap"/);
  });
});

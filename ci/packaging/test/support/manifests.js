'use strict';
// The resources in deploy/, as kubectl renders them.

const path = require('node:path');

const yaml = require('js-yaml');

const { checkout, run } = require('./release');

const kubernetesTool = (name) => path.join(process.env.PACKAGE_TEST_KUBERNETES, 'bin', name);

/** The resources of a folder of deploy/, by kind. */
function rendered(name) {
  const text = run([kubernetesTool('kubectl'), 'kustomize', path.join(checkout, 'deploy', name)]);
  return Object.fromEntries(yaml.loadAll(text).map((resource) => [resource.kind, resource]));
}

module.exports = {
  kubernetesTool,
  rendered,
  /** The default of Podman and CRI-O, which comes with buildah. */
  podmanProfile: '/usr/share/containers/seccomp.json',
};

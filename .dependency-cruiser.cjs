'use strict';
// The layers of node/src. Each imports only from those before it, and the entry points from all.

const LAYERS = [
  'base',
  'parse',
  'loop',
  'net',
  'tls',
  'http',
  'websocket',
  'register',
  'fs',
  'static',
  'compat',
  'tools',
];

module.exports = {
  forbidden: [
    ...LAYERS.map((layer, index) => ({
      name: `${layer}-imports-only-lower-layers`,
      severity: 'error',
      from: { path: `^node/src/${layer}/` },
      to: { path: '^node/src/', pathNot: `^node/src/(${LAYERS.slice(0, index + 1).join('|')})/` },
    })),
    {
      name: 'no-cycle',
      severity: 'error',
      from: { path: '(.+)' },
      // An entry point is its own default export, and types are gone before anything loads.
      to: { circular: true, pathNot: '^$1$', viaOnly: { dependencyTypesNot: ['type-only'] } },
    },
  ],
  options: { includeOnly: '^node/src/', tsPreCompilationDeps: true },
};

'use strict';

// Preloaded: has a server take ferrings from the built checkout that BENCHMARK_BASELINE names.

const Module = require('node:module');
const path = require('node:path');

const inBaseline = Module.createRequire(path.join(process.env.BENCHMARK_BASELINE, 'package.json'));

const load = Module._load;
Module._load = function (request, ...rest) {
  const isOurs = /^ferrings($|\/)/.test(request);
  return load.call(this, isOurs ? inBaseline.resolve(request) : request, ...rest);
};

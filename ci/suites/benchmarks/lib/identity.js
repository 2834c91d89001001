'use strict';

const { makeCertificates } = require('../../../../node/test/support/certificates');

/** A key on P-256 and its certificate, which servers that are started from here on inherit. */
function identity() {
  process.env.BENCHMARK_IDENTITY ??= JSON.stringify(makeCertificates().server);
  return JSON.parse(process.env.BENCHMARK_IDENTITY);
}

module.exports = { identity };

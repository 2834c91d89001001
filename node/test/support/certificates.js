'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

/** Fresh keys and certificates, each `{ key, cert }`. All but `stranger` are signed by `ca`. */
function makeCertificates() {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'ferrings-tls-'));
  const make = (name, commonName, signed) => {
    const [key, cert] = ['key', 'crt'].map((ending) => `${name}.${ending}`);
    execFileSync(
      'openssl',
      [
        ...['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes'],
        ...['-days', '2', '-subj', `/CN=${commonName}`, '-keyout', key, '-out', cert],
        ...['-addext', `subjectAltName=DNS:${commonName},IP:127.0.0.1`],
        ...(signed ? ['-CA', 'ca.crt', '-CAkey', 'ca.key'] : []),
      ],
      { cwd: folder, stdio: 'pipe' },
    );
    const read = (file) => fs.readFileSync(path.join(folder, file), 'utf8');
    return { key: read(key), cert: read(cert) };
  };
  try {
    return {
      ca: make('ca', 'ca.test', false).cert,
      server: make('server', 'localhost', true),
      other: make('other', 'other.test', true),
      client: make('client', 'client.test', true),
      stranger: make('stranger', 'stranger.test', false),
    };
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

module.exports = { makeCertificates };

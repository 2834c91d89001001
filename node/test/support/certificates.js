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

const AUTHORITY_SETTINGS = `
[ca]
default_ca = any
[any]
database = index
new_certs_dir = .
rand_serial = yes
default_md = sha256
default_days = 2
default_crl_days = 2
policy = names
copy_extensions = copy
[names]
commonName = supplied
`;

/**
 * Clients of an authority below the root `ca`, each `{ key, cert }`, and the `crls` of both. Only
 * `trusted` deserves trust.
 */
function makeClientCertificates() {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'ferrings-tls-'));
  const openssl = (words) =>
    execFileSync('openssl', words.split(' '), { cwd: folder, stdio: 'pipe' }).toString();
  const read = (file) => fs.readFileSync(path.join(folder, file), 'utf8');
  const request = (name) =>
    `req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key`;
  const as = (issuer) =>
    `ca -config settings -batch -notext -cert ${issuer}.crt -keyfile ${issuer}.key`;
  const issue = (name, issuer, extension, dates = '') => {
    openssl(`${request(name)} -addext ${extension} -out request`);
    openssl(`${as(issuer)} -in request -out ${name}.crt${dates}`);
    return { key: read(`${name}.key`), cert: read(`${name}.crt`) + read(`${issuer}.crt`) };
  };
  try {
    fs.writeFileSync(path.join(folder, 'settings'), AUTHORITY_SETTINGS);
    fs.writeFileSync(path.join(folder, 'index'), '');
    openssl(`${request('root')} -x509 -days 2 -out root.crt`);
    issue('middle', 'root', 'basicConstraints=critical,CA:true');
    const forClients = 'extendedKeyUsage=clientAuth';
    const past = ' -startdate 20200101000000Z -enddate 20200102000000Z';
    const all = {
      trusted: issue('trusted', 'middle', forClients),
      revoked: issue('revoked', 'middle', forClients),
      expired: issue('expired', 'middle', forClients, past),
      forServers: issue('for-servers', 'middle', 'extendedKeyUsage=serverAuth'),
      chainless: { key: read('trusted.key'), cert: read('trusted.crt') },
    };
    openssl(`${as('middle')} -revoke revoked.crt`);
    const crls = ['root', 'middle'].map((issuer) => openssl(`${as(issuer)} -gencrl`));
    return { ...all, ca: read('root.crt'), crls };
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

module.exports = { makeCertificates, makeClientCertificates };

// Certificates in the forms that node:tls gives them.

import type { X509Certificate } from 'node:crypto';
import type tls from 'node:tls';

function parse(der: Buffer): X509Certificate {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- Most programs never need it.
  const crypto = require('node:crypto') as { X509Certificate: typeof X509Certificate };
  return new crypto.X509Certificate(der);
}

export const toObject = (der: Buffer | undefined): tls.PeerCertificate =>
  der === undefined ? ({} as tls.PeerCertificate) : parse(der).toLegacyObject();

/** Each links to its issuer, and a root to itself. */
export function toLinkedObjects(chain: Buffer[]): tls.DetailedPeerCertificate {
  const certificates = chain.map(parse);
  const objects = certificates.map((each) => each.toLegacyObject() as tls.DetailedPeerCertificate);
  for (const [at, each] of certificates.entries()) {
    const issuer = objects.at(at + 1) ?? (each.checkIssued(each) ? objects[at] : undefined);
    if (issuer) objects[at].issuerCertificate = issuer;
  }
  return objects.at(0) ?? ({} as tls.DetailedPeerCertificate);
}

export function toX509(presented: Buffer[]): X509Certificate | undefined {
  return presented
    .map(parse)
    .reduceRight<X509Certificate | undefined>(
      (value, each) => Object.defineProperty(each, 'issuerCertificate', { value }),
      undefined,
    );
}

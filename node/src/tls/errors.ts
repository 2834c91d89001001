// Node's errors and codes for what the native layer reports.

import { withCode } from '../base/errors';
import { TlsFailure } from '../loop/protocol';

/** By the X509_V_ERR numbers of OpenSSL 3. */
const VERDICTS: Record<number, string | undefined> = {
  2: 'UNABLE_TO_GET_ISSUER_CERT',
  3: 'UNABLE_TO_GET_CRL',
  4: 'UNABLE_TO_DECRYPT_CERT_SIGNATURE',
  5: 'UNABLE_TO_DECRYPT_CRL_SIGNATURE',
  6: 'UNABLE_TO_DECODE_ISSUER_PUBLIC_KEY',
  7: 'CERT_SIGNATURE_FAILURE',
  8: 'CRL_SIGNATURE_FAILURE',
  9: 'CERT_NOT_YET_VALID',
  10: 'CERT_HAS_EXPIRED',
  11: 'CRL_NOT_YET_VALID',
  12: 'CRL_HAS_EXPIRED',
  13: 'ERROR_IN_CERT_NOT_BEFORE_FIELD',
  14: 'ERROR_IN_CERT_NOT_AFTER_FIELD',
  15: 'ERROR_IN_CRL_LAST_UPDATE_FIELD',
  16: 'ERROR_IN_CRL_NEXT_UPDATE_FIELD',
  17: 'OUT_OF_MEM',
  18: 'DEPTH_ZERO_SELF_SIGNED_CERT',
  19: 'SELF_SIGNED_CERT_IN_CHAIN',
  20: 'UNABLE_TO_GET_ISSUER_CERT_LOCALLY',
  21: 'UNABLE_TO_VERIFY_LEAF_SIGNATURE',
  22: 'CERT_CHAIN_TOO_LONG',
  23: 'CERT_REVOKED',
  25: 'PATH_LENGTH_EXCEEDED',
  26: 'INVALID_PURPOSE',
  27: 'CERT_UNTRUSTED',
  28: 'CERT_REJECTED',
  62: 'HOSTNAME_MISMATCH',
  79: 'INVALID_CA',
};

export const authorizationErrorOf = (verdict: number): string => VERDICTS[verdict] ?? 'UNSPECIFIED';

export const hangUp = (): Error => withCode(new Error('socket hang up'), 'ECONNRESET');

export function opensslError([library, reason, message]: string[]): Error {
  const code = `ERR_SSL_${reason.toUpperCase().replaceAll(' ', '_')}`;
  return Object.assign(new Error(message), { library, reason, code });
}

export function failureError(failure: TlsFailure, words: string[], mayRenegotiate: boolean): Error {
  if (failure === TlsFailure.Protocol) return opensslError(words);
  const [code, message] =
    failure === TlsFailure.Timeout
      ? ['ERR_TLS_HANDSHAKE_TIMEOUT', 'TLS handshake timeout']
      : mayRenegotiate
        ? ['ERR_TLS_SESSION_ATTACK', 'TLS session renegotiation attack detected']
        : ['ERR_TLS_RENEGOTIATION_DISABLED', 'TLS session renegotiation disabled for this socket'];
  return withCode(new Error(message), code);
}

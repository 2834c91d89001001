import type { X509Certificate } from 'node:crypto';
import type tls from 'node:tls';

import { checkInteger, checkType, wrongType } from '../base/arguments';
import { type SystemError, withCode } from '../base/errors';
import type { Channel } from '../loop/channel';
import { TlsFact } from '../loop/protocol';
import { type AcceptedOptions, Socket } from '../net/socket';
import { toLinkedObjects, toObject, toX509 } from './certificates';
import type { TlsConnection } from './connection';

type Done = (error: Error | null) => void;
type RenegotiateOptions = Pick<tls.TlsOptions, 'requestCert' | 'rejectUnauthorized'>;

/** The state that a TlsConnection keeps on its socket, under node:tls's names. */
export interface SecureSocket extends Socket {
  ringTls: TlsConnection;
  servername: string | false | null;
  alpnProtocol: string | false | null;
  authorized: boolean;
  authorizationError: string | null;
  secureConnecting: boolean;
}

/** @internal */
export type SecureClass = new (options: AcceptedOptions, channel: Channel) => SecureSocket;

const notSecure = (): Error =>
  withCode(
    new Error('TLS socket connection must be securely established'),
    'ERR_TLS_INVALID_STATE',
  );

/** @internal A subclass with the interface of a server's tls.TLSSocket. */
export function withTls(
  base: new (options: AcceptedOptions, channel: Channel) => Socket,
): SecureClass {
  class TLSSocket extends base implements SecureSocket {
    ringTls!: TlsConnection;
    encrypted = true;
    servername: string | false | null = null;
    alpnProtocol: string | false | null = null;
    authorized = false;
    authorizationError: string | null = null;
    secureConnecting = true;

    /** As in node:tls, the answer is null once the socket is destroyed. */
    #ask<T>(fact: TlsFact, shape: (found: Buffer[]) => T): T | null {
      return this.destroyed ? null : shape(this.ringTls.fact(fact));
    }

    get socket(): Socket {
      return this.ringTls.carrier;
    }

    get _parent(): Socket {
      return this.ringTls.carrier;
    }

    get _secureEstablished(): boolean {
      return this.alpnProtocol !== null;
    }

    getProtocol(): string | null {
      return this.#ask(TlsFact.Version, String);
    }

    getCipher(): tls.CipherNameAndProtocol | null | undefined {
      return this.#ask(TlsFact.Cipher, (found) => {
        const [name, standardName, version] = found.map(String);
        return found.length > 0 ? { name, standardName, version } : undefined;
      });
    }

    getSharedSigalgs(): string[] | null {
      return this.#ask(TlsFact.Signatures, (found) => found.map(String));
    }

    isSessionReused(): boolean | null {
      return this.#ask(TlsFact.Reused, (found) => found.length > 0);
    }

    getSession(): Buffer | null | undefined {
      return this.#ask(TlsFact.Session, (found) => found.at(0));
    }

    getFinished(): Buffer | null | undefined {
      return this.#ask(TlsFact.Finished, (found) => found.at(0));
    }

    getPeerFinished(): Buffer | null | undefined {
      return this.#ask(TlsFact.PeerFinished, (found) => found.at(0));
    }

    getCertificate(): tls.PeerCertificate | null {
      return this.#ask(TlsFact.Certificate, (found) => toObject(found.at(0)));
    }

    getX509Certificate(): X509Certificate | undefined {
      return this.#ask(TlsFact.Certificate, toX509) ?? undefined;
    }

    getPeerCertificate(detailed?: boolean): tls.PeerCertificate | null {
      if (detailed === true) return this.#ask(TlsFact.PeerChain, toLinkedObjects);
      return this.#ask(TlsFact.PeerCertificates, (found) => toObject(found.at(0)));
    }

    getPeerX509Certificate(): X509Certificate | undefined {
      return this.#ask(TlsFact.PeerCertificates, toX509) ?? undefined;
    }

    // Only a client has these two.
    getEphemeralKeyInfo(): null {
      return null;
    }

    getTLSTicket(): undefined {}

    exportKeyingMaterial(length: number, label: string, context?: ArrayBufferView): Buffer {
      checkInteger(length, 'length', 1, 2 ** 32 - 1);
      checkType(label, 'label', 'string');
      if (context !== undefined && !ArrayBuffer.isView(context)) {
        throw wrongType('context', 'an instance of Buffer, TypedArray, or DataView', context);
      }
      if (this.secureConnecting || this.destroyed) throw notSecure();
      const bytes = context && Buffer.from(context.buffer, context.byteOffset, context.byteLength);
      return this.ringTls.exportKeys(length, label, bytes);
    }

    setMaxSendFragment(size: number): boolean {
      checkInteger(size, 'size', -(2 ** 31), 2 ** 31 - 1);
      return !this.destroyed && this.ringTls.limitRecords(size);
    }

    /** Takes effect while an SNICallback has yet to answer. */
    setKeyCert(context: tls.SecureContext | tls.SecureContextOptions): void {
      this.ringTls.setIdentity(context);
    }

    setServername(name: string): never {
      checkType(name, 'name', 'string');
      const message = 'Cannot issue SNI from a TLS server-side socket';
      throw withCode(new Error(message), 'ERR_TLS_SNI_FROM_SERVER');
    }

    enableTrace(): void {
      process.emitWarning('To trace TLS, give the server the option enableTrace');
    }

    disableRenegotiation(): void {
      if (!this.destroyed) this.ringTls.forbidRenegotiation();
    }

    renegotiate(options: RenegotiateOptions, callback?: Done): boolean | undefined {
      if (typeof options !== 'object' || !options)
        throw wrongType('options', 'of type object', options);
      if (callback !== undefined) checkType(callback, 'callback', 'function');
      if (this.destroyed) return undefined;
      const error = this.ringTls.renegotiate(options);
      if (callback && error) process.nextTick(callback, error);
      else if (callback) this.once('secure', () => callback(null));
      return error === undefined;
    }

    override onChannelClosed(error: SystemError | undefined): void {
      // Both sides have ended, so the stream closes by itself, once it has been read.
      const { ended } = Reflect.get(this, '_readableState') as { ended: boolean };
      if (error || this.destroyed || !ended || !this.writableFinished) super.onChannelClosed(error);
    }

    override _destroy(error: Error | null, callback: (error?: Error | null) => void): void {
      super._destroy(error, callback);
      this.ringTls.onDestroyed(error);
    }
  }
  return TLSSocket;
}

/** @internal */
export const PlainSecureSocket = withTls(Socket);

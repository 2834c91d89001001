import type { NativeLoop } from '../loop/binding';
import { binding } from '../loop/load';
import type { TlsFact } from '../loop/protocol';

/** An SSL_CTX. */
export type NativeContext = object;

/** The functions of a channel still answer after it has closed, until it is released. */
export interface NativeTls {
  /**
   * The context of the one TLS socket that `makeSocket` makes. Undefined if the addon cannot call this
   * Node's OpenSSL, and then no other function may be used.
   */
  contextOf(makeSocket: () => void): NativeContext | undefined;
  /** Its certificates, keys and trust. */
  copyIdentity(into: NativeContext, from: NativeContext): boolean;
  /** The channel is then paused. `input` is what has been read from it. */
  start(
    loop: NativeLoop,
    channel: number,
    context: NativeContext,
    flags: number,
    protocols: Buffer,
    handshakeTimeoutMs: number,
    mostRenegotiations: number,
    renegotiationWindowSeconds: number,
    input: Buffer,
    sessionIdContext: string,
  ): void;
  chooseIdentity(loop: NativeLoop, channel: number, context: NativeContext | undefined): void;
  fact(loop: NativeLoop, channel: number, fact: TlsFact): Buffer[];
  /** For how long no byte has come or gone. */
  silentMs(loop: NativeLoop, channel: number): number;
  exportKeys(
    loop: NativeLoop,
    channel: number,
    into: Buffer,
    label: string,
    context?: Buffer,
  ): boolean;
  limitRecords(loop: NativeLoop, channel: number, size: number): boolean;
  /** Returns OpenSSL's words, if it refuses. */
  renegotiate(
    loop: NativeLoop,
    channel: number,
    requests: boolean,
    rejects: boolean,
  ): string | undefined;
  forbidRenegotiation(loop: NativeLoop, channel: number): void;
}

export const nativeTls = (): NativeTls => Reflect.get(binding(), 'tls') as NativeTls;

import type { NativeLoop } from '../loop/binding';
import { binding } from '../loop/load';
import type { WebSocketFault } from '../loop/protocol';

/** A frame's first byte: an opcode, and flags. */
export const enum Frame {
  Text = 1,
  Binary = 2,
  Close = 8,
  Ping = 9,
  Pong = 10,
  OpcodeBits = 0x0f,
  MayCompress = 0x40,
  Fin = 0x80,
  // These two are not sent. They cut off a peer that is too far behind.
  Answer = 0x100,
  Publication = 0x200,
}

export interface NativeSettings {
  maxPayload: number;
  maxFragments: number;
  maxPendingAutoPongs: number;
  maxSubscriberBacklog: number;
  checksUtf8: boolean;
}

/** permessage-deflate, as a handshake has agreed it. */
export interface Compression {
  incomingBits: number;
  incomingSpansMessages: boolean;
  outgoingBits: number;
  outgoingSpansMessages: boolean;
  level: number;
  memLevel: number;
  strategy: number;
  threshold: number;
}

/** A session for a socket that is not on one of our loops. */
export interface NativeRelay {
  /** Returns the records of websocket_frames.h. */
  decode(input: Uint8Array): Buffer;
  /** Returns the output, if there is any. `unsent` is what the socket holds of earlier output. */
  send(frame: number, payload: Uint8Array, unsent: number): Buffer | WebSocketFault | undefined;
  /** Frees its memory. No other call may follow. */
  close(): void;
}

/** Each call takes effect after the loop's commands so far, and ignores a channel that has closed. */
export interface WebSocketBinding {
  Relay: new (settings: NativeSettings, compression: Compression | undefined) => NativeRelay;
  /** Returns whether it could. If so, `WebSocketTaken` follows. */
  takeOver(
    loop: NativeLoop,
    channel: number,
    settings: NativeSettings,
    compression: Compression | undefined,
  ): boolean;
  /** As the relay's. If the channel has closed with input undecoded, it works until dismiss(). */
  decode(loop: NativeLoop, channel: number, input: Uint8Array): Buffer | undefined;
  dismiss(loop: NativeLoop, channel: number): void;
  send(loop: NativeLoop, channel: number, frame: number, payload: Uint8Array): void;
  /** To the first `count` of `channels`, but not to the channel `except`. */
  publish(
    loop: NativeLoop,
    channels: Uint32Array,
    count: number,
    except: number,
    frame: number,
    payload: Uint8Array,
  ): void;
}

export const native = (): WebSocketBinding =>
  (binding() as unknown as { webSocket: WebSocketBinding }).webSocket;

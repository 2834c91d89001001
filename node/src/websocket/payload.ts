// What a program may send, and the forms in which it may receive.

import { types } from 'node:util';

/** A string is sent as UTF-8. */
export type Payload = string | Uint8Array;

export type Sendable =
  | string
  | number
  | ArrayBufferView
  | ArrayBufferLike
  | Blob
  | readonly number[]
  | readonly Uint8Array[]
  | null
  | undefined;

export const BINARY_TYPES = ['nodebuffer', 'arraybuffer', 'fragments', 'blob'] as const;
export type BinaryType = (typeof BINARY_TYPES)[number];
export type RawData = Buffer | ArrayBuffer | Buffer[];

export const NO_BYTES = Buffer.alloc(0);

export const isText = (data: Sendable): boolean =>
  typeof data === 'string' || typeof data === 'number';

/** Throws a TypeError for what Buffer.from() does not take. */
export function toPayload(data: Sendable): Payload | Blob {
  if (typeof data === 'string' || data instanceof Uint8Array) return data;
  if (typeof data === 'number') return String(data);
  if (!data) return NO_BYTES;
  if (ArrayBuffer.isView(data))
    return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (types.isAnyArrayBuffer(data)) return new Uint8Array(data);
  if (data instanceof Blob) return data;
  // What binaryType 'fragments' gives.
  if (data[0] instanceof Uint8Array) return Buffer.concat(data as Uint8Array[]);
  return Buffer.from(data as number[]);
}

export const isInMemory = (payload: Payload | Blob): payload is Payload =>
  typeof payload === 'string' || payload instanceof Uint8Array;

export const sizeOf = (payload: Payload | Blob): number =>
  isInMemory(payload) ? Buffer.byteLength(payload) : payload.size;

export const toBytes = (payload: Payload): Uint8Array =>
  typeof payload === 'string' ? Buffer.from(payload) : payload;

export function asBinaryType(message: Buffer, type: BinaryType): RawData | Blob {
  if (type === 'nodebuffer') return message;
  if (type === 'fragments') return message.length > 0 ? [message] : [];
  if (type === 'blob') return new Blob([message]);
  const whole = message.length === message.buffer.byteLength;
  return (whole ? message : new Uint8Array(message)).buffer as ArrayBuffer;
}

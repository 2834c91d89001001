import { AsyncResource } from 'node:async_hooks';
import type { PathLike } from 'node:fs';
import { Duplex, type DuplexOptions } from 'node:stream';

import { vanished } from '../loop/backlog';
import { type Channel, type ChannelOwner, LONGEST_COPY } from '../loop/channel';
import { isExiting } from '../loop/loop';
import { Closing } from '../loop/protocol';
import { type SystemError, withCode, writeCancelled } from '../base/errors';
import type { SendFileOptions } from './file-range';
import { abandonFiles, aheadOfFiles, holdsFile, sendFile } from './send-to-socket';
import { isWrappedByNode } from './node-wrappers';
import { keepBodiesForReaders } from './request-bodies';

type Callback = (error?: Error | null) => void;
type Chunk = string | Uint8Array;
interface Piece {
  chunk: Chunk;
  encoding: BufferEncoding | 'buffer';
  callback?: Callback;
}
type StreamStates = Record<string, Record<'autoDestroy' | 'closeEmitted' | 'dataEmitted', boolean>>;

/** Writes without a callback skip the stream's queue until this much is unconfirmed. */
const DIRECT_WINDOW_BYTES = 64 * 1024;
/** More corked pieces than this are joined first, which bounds the native outbox. */
const MOST_PIECES = 1024;

export const socketClosed = (): Error =>
  withCode(new Error('Socket is closed'), 'ERR_SOCKET_CLOSED');

/** The loop confirms a write in its socket's context, and a callback belongs in its writer's. */
function inThisContext(callback: Callback): Callback {
  const scope = new AsyncResource('FERRINGS_WRITE');
  return (error) => scope.runInAsyncScope(callback, undefined, error);
}

const textEncoding = ({ encoding }: Piece): BufferEncoding | undefined =>
  encoding === 'buffer' ? undefined : encoding;

const byteLength = (piece: Piece): number => Buffer.byteLength(piece.chunk, textEncoding(piece));

function toBytes(piece: Piece): Uint8Array {
  const { chunk } = piece;
  return typeof chunk === 'string' ? Buffer.from(chunk, textEncoding(piece)) : chunk;
}

/** What a stream keeps only towards its end. */
class Ending {
  how = Closing.Destroy;
  /** Pieces of the stream's own queue that were passed to the channel early. */
  handedOver: Piece[] = [];
  /** Whether 'close' is still to come from the channel, and its argument. */
  closeIsDue = false;
  hadError = false;
}

/**
 * The byte-moving half of a Socket: a Duplex over a channel. A write's callback runs once the kernel
 * has its bytes.
 */
export abstract class ChannelStream extends Duplex {
  /** Whether connect() was called and has not finished. */
  connecting = false;

  /** @internal Not `channel`, a name that programs give to properties of their own. */
  ringChannel: Channel | undefined;

  #bytesRead = 0;
  #bytesDispatched = 0;
  #early: Piece[] | undefined; // Written while connecting.
  #writeCallback: Callback | undefined;
  #finalCallback: Callback | undefined;
  #encoding: BufferEncoding | undefined;
  #ending: Ending | undefined;
  #endsByFin = false;

  /** @internal */
  constructor(options: DuplexOptions) {
    super(options);
    this.#encoding = options.defaultEncoding;
    this.on('end', this.#onEnd);
  }

  /** As in node:net. The stream ends its own side a tick later. */
  #onEnd(): void {
    this.#endsByFin = !this.allowHalfOpen;
  }

  /** @internal */
  protected abstract noteActivity(): void;

  get bytesRead(): number {
    return this.#bytesRead;
  }

  /** Includes what is still queued. */
  get bytesWritten(): number {
    if (!(#bytesDispatched in this)) return undefined as never; // Read on the prototype.
    if (this.writableLength === 0) return this.#bytesDispatched;
    const queued = [...(this.#early ?? []), ...this.#queued()];
    return queued.reduce((sum, piece) => sum + byteLength(piece), this.#bytesDispatched);
  }

  #queued(): Piece[] {
    const { writableBuffer } = this as unknown as { writableBuffer: Piece[] };
    return writableBuffer.slice(this.#ending?.handedOver.length);
  }

  /** @internal */
  protected attachChannel(channel: Channel): void {
    this.ringChannel = channel;
    this.connecting = false;
    channel.owner = this;
    const early = this.#early;
    this.#early = undefined;
    if (early !== undefined && this.#send(channel, early)) channel.watch();
    if (this.#finalCallback !== undefined) channel.end();
  }

  /** @internal Makes a destroyed stream usable again, as a second connect() does. */
  protected reviveStream(): void {
    const owner = this.#leaveWritesBehind();
    this.#failPendingWrite(undefined);
    abandonFiles(this);
    const ending = this.#ending;
    process.nextTick(() => {
      // The last tick of destroy() may have run since, and would keep the stream from finishing.
      const states = this as unknown as StreamStates;
      states._readableState.closeEmitted = states._writableState.closeEmitted = this.destroyed;
      if (ending?.closeIsDue) this.emit('close', ending.hadError);
    });
    (this as unknown as { _undestroy(): void })._undestroy();
    if (this.ringChannel !== undefined) this.ringChannel.owner = owner;
    this.ringChannel = this.#finalCallback = this.#ending = undefined;
    this.#bytesRead = this.#bytesDispatched = 0;
    this.#endsByFin = false;
  }

  /** Only the old connection's close tells how its writes went, and the stream cannot wait for that. */
  #leaveWritesBehind(): ChannelOwner {
    const channel = this.ringChannel;
    if (!channel || !this.#writeCallback || !this.#ending?.closeIsDue) return {};
    if (holdsFile(this)) return {}; // The channel has not been given all of that batch.
    const state = (this as unknown as { _writableState: { writecb: Callback } })._writableState;
    const { handedOver } = this.#ending;
    const callbacks = handedOver.map(({ callback }) => callback);
    const { writecb } = state;
    // The stream calls this as it fails the write, in the writer's context.
    state.writecb = () => void callbacks.unshift(inThisContext(writecb));
    for (const piece of handedOver) piece.callback = () => {};
    return {
      onChannelClosed(error): void {
        const outcome = channel.unconfirmedBytes === 0 ? null : (error ?? writeCancelled());
        for (const callback of callbacks) callback?.(outcome);
      },
    };
  }

  // ---- Reading ----

  /** @internal */
  protected countRead(bytes: number): void {
    this.#bytesRead += bytes;
    this.noteActivity();
  }

  /** @internal */
  onChannelData(chunk: Buffer): void {
    this.countRead(chunk.length);
    // What push() would do for a flowing reader, without the tick that it schedules for each chunk.
    if (
      this.readableFlowing === true &&
      this.readableLength === 0 &&
      this.readableEncoding === null &&
      this.listenerCount('data') > 0 &&
      this.push === Duplex.prototype.push
    ) {
      (this as unknown as StreamStates)._readableState.dataEmitted = true;
      this.emit('data', chunk);
    } else if (!this.push(chunk)) {
      this.ringChannel?.pause();
    }
  }

  /** @internal */
  onChannelEnd(): void {
    if (this.destroyed) return;
    if (isWrappedByNode(this)) this.#leaveClosingToReader();
    this.push(null);
    this.read(0); // So that 'end' comes even if nobody reads.
  }

  /** Our own end or close would make that layer drop what it still has queued, in both directions. */
  #leaveClosingToReader(): void {
    const states = this as unknown as StreamStates;
    this.allowHalfOpen = true;
    states._readableState.autoDestroy = states._writableState.autoDestroy = false;
  }

  override _read(): void {
    // The stream will not ask again before it has been answered.
    if (this.ringChannel === undefined) this.once('connect', () => this.ringChannel?.resume());
    else this.ringChannel.resume();
  }

  // ---- Writing ----

  override write(chunk: Chunk, callback?: Callback): boolean;
  override write(chunk: Chunk, encoding?: BufferEncoding, callback?: Callback): boolean;
  override write(chunk: Chunk, encoding?: BufferEncoding | Callback, callback?: Callback): boolean {
    if (encoding === undefined && callback === undefined && this.#writeDirectly(chunk)) {
      this.ringChannel?.loop.push();
      return true;
    }
    if (this.#endsByFin && this.writableEnded) {
      return this.#refuseAfterFin(typeof encoding === 'function' ? encoding : callback);
    }
    if (this.#writeCallback !== undefined) {
      // This one is queued, and will be started from another writer's callback.
      if (typeof encoding === 'function') encoding = inThisContext(encoding);
      else if (typeof callback === 'function') callback = inThisContext(callback);
    }
    const hasRoom = super.write(chunk, encoding as BufferEncoding, callback);
    if (isExiting()) this.#sendBeforeExit();
    return hasRoom;
  }

  override end(callback?: () => void): this;
  override end(chunk: Chunk, callback?: () => void): this;
  override end(chunk: Chunk, encoding?: BufferEncoding, callback?: () => void): this;
  override end(chunk?: unknown, encoding?: unknown, callback?: () => void): this {
    if (typeof encoding !== 'string' && this.#writeDirectly(chunk)) chunk = null;
    super.end(chunk, encoding as BufferEncoding, callback);
    // Only now, so that the FIN leaves with the last bytes.
    this.ringChannel?.loop.push();
    return this;
  }

  override setDefaultEncoding(encoding: BufferEncoding): this {
    super.setDefaultEncoding(encoding);
    this.#encoding = encoding;
    return this;
  }

  /** Nobody waits for such a write, so it needs neither the stream's queue nor a confirmation. */
  #writeDirectly(chunk: unknown): boolean {
    return this.writableCorked === 0 && this.copyToChannel(chunk, undefined);
  }

  /** @internal Passes a short write to the channel, past the stream's queue, if that is empty. */
  protected copyToChannel(chunk: unknown, encoding: BufferEncoding | undefined): boolean {
    if (typeof chunk !== 'string' && !(chunk instanceof Uint8Array)) return false;
    const short = chunk.length <= LONGEST_COPY && chunk.length < this.writableHighWaterMark;
    if (!short || !this.hasRoomToCopy()) return false;
    this.copyUnchecked(chunk, encoding || this.#encoding);
    return true;
  }

  /** @internal */
  protected hasRoomToCopy(): boolean {
    const channel = this.ringChannel;
    return (
      channel !== undefined &&
      channel.unconfirmedBytes < DIRECT_WINDOW_BYTES &&
      this.writableLength === 0 &&
      this.writable &&
      this._write === ChannelStream.prototype._write
    );
  }

  /** @internal After hasRoomToCopy(). */
  protected copyUnchecked(chunk: Chunk, encoding: BufferEncoding | undefined): void {
    this.#bytesDispatched += (this.ringChannel as Channel).write(chunk, encoding);
    this.noteActivity();
  }

  #refuseAfterFin(callback: Callback | undefined): false {
    const error = withCode(new Error('This socket has been ended by the other party'), 'EPIPE');
    if (typeof callback === 'function') process.nextTick(callback, error);
    this.destroy(error);
    return false;
  }

  override _write(chunk: Chunk, encoding: BufferEncoding, callback: Callback): void {
    this._writev([{ chunk, encoding }], callback);
  }

  override _writev(pieces: Piece[], callback: Callback): void {
    if (this.ringChannel === undefined && !this.connecting) {
      callback(socketClosed());
      return;
    }
    if (this.#haveShrunk(pieces)) this.ringChannel?.fail(vanished());
    // As in node:net, a write that the kernel has room for is done at once, and none queues behind it.
    if (this.ringChannel === undefined) this.#early = pieces;
    else if (this.#send(this.ringChannel, pieces)) return callback();
    this.#writeCallback = inThisContext(callback);
  }

  /** Whether a Buffer lost its memory in the stream's queue. A replaced _write() may pass on anything. */
  #haveShrunk(pieces: Piece[]): boolean {
    if (this._write !== ChannelStream.prototype._write || Object.hasOwn(this, '_writev'))
      return false;
    const { writelen } = (this as unknown as { _writableState: { writelen: number } })
      ._writableState;
    return pieces.reduce((sum, { chunk }) => sum + chunk.length, 0) < writelen;
  }

  /** Returns whether the kernel has the pieces. If not, onChannelSent() follows. */
  #send(channel: Channel, pieces: Piece[]): boolean {
    if (pieces.length > MOST_PIECES) {
      this.#bytesDispatched += channel.write(Buffer.concat(pieces.map(toBytes)));
    } else {
      for (const piece of pieces) {
        this.#bytesDispatched += channel.write(piece.chunk, textEncoding(piece));
      }
    }
    this.noteActivity();
    if (channel.send()) return true;
    channel.watch();
    return false;
  }

  /** Sends a file in order with the other writes. Resolves to its length once the kernel has it. */
  sendFile(path: PathLike, options?: SendFileOptions): Promise<number> {
    return sendFile.call(this, path, options);
  }

  /** @internal Takes the place of a _write(). */
  writeFileRange(fd: number, offset: number, length: number, callback: Callback): void {
    if (this.ringChannel === undefined) {
      // An empty write waits for the connection.
      ChannelStream.prototype._writev.call(this, [], (error) =>
        error ? callback(error) : this.writeFileRange(fd, offset, length, callback),
      );
      return;
    }
    this.#writeCallback = callback;
    this.dispatchFile(this.ringChannel, fd, offset, length);
    this.ringChannel.watch();
  }

  /** @internal */
  protected dispatchFile(channel: Channel, fd: number, offset: number, length: number): void {
    this.#bytesDispatched += length;
    channel.writeFile(fd, offset, length);
    this.noteActivity();
  }

  /** @internal */
  onChannelSent(): void {
    const callback = this.#writeCallback;
    if (callback === undefined) return;
    if (this.ringChannel !== undefined && this.ringChannel.unconfirmedBytes > 0) {
      this.ringChannel.watch();
      return;
    }
    this.#writeCallback = undefined;
    this.noteActivity();
    callback();
  }

  override _final(callback: Callback): void {
    if (this.ringChannel === undefined && !this.connecting) {
      callback();
      return;
    }
    this.#finalCallback = inThisContext(callback);
    this.ringChannel?.end();
  }

  /** @internal */
  onChannelShutdown(): void {
    const callback = this.#finalCallback;
    this.#finalCallback = undefined;
    callback?.();
  }

  // ---- Closing ----

  /** @internal */
  onProcessExit(): void {
    this.#handOverQueue();
    if (holdsFile(this)) this.cutOffByExit();
  }

  /** @internal At an exit: a reset, so that the peer cannot take a part for the whole. */
  cutOffByExit(): void {
    this.ringChannel?.close(Closing.Reset);
    const message = 'A reply needs the event loop, and the process is exiting: its peer is reset';
    // Not emitWarning(), which waits for a tick.
    process.emit('warning', withCode(new Error(message), 'ERR_FERRINGS_CUT_OFF_BY_EXIT'));
  }

  #sendBeforeExit(): void {
    this.#handOverQueue();
    this.ringChannel?.loop.push();
  }

  /** There will be no later turn for what waits in the stream's queue. */
  #handOverQueue(): void {
    if (this.ringChannel === undefined || this.writableLength === 0 || this.writableCorked > 0)
      return;
    const pieces = aheadOfFiles(this, this.#queued());
    const ending = (this.#ending ??= new Ending());
    ending.handedOver = ending.handedOver.concat(pieces);
    this.#send(this.ringChannel, pieces);
  }

  /** @internal */
  protected destroyBy(how: Closing, error?: Error): this {
    (this.#ending ??= new Ending()).how = how;
    return this.destroy(error);
  }

  /** @internal Destroys the stream, and leaves the loop to send what was written. */
  destroyGracefully(error?: Error): void {
    while (this.writableCorked > 0) this.uncork();
    this.destroyBy(Closing.Gracefully, error);
  }

  /** @internal Closes a connection that both sides have ended, and keeps what is still unread. */
  releaseChannel(): void {
    if (this.ringChannel === undefined) return;
    this.ringChannel.owner = {};
    this.ringChannel.close(Closing.Gracefully);
  }

  override _destroy(error: Error | null, callback: Callback): void {
    const channel = this.ringChannel;
    if (channel !== undefined && !channel.closing) {
      const ending = (this.#ending ??= new Ending());
      ending.closeIsDue = true;
      ending.hadError = Boolean(error);
      this.#handOverQueue();
      channel.close(ending.how);
      channel.loop.push();
      callback(error);
      return;
    }
    callback(error);
    process.nextTick(() => {
      if (this.destroyed) this.#failPendingWrite(error);
      this.emit('close', Boolean(error));
    });
  }

  /** @internal */
  onChannelClosed(error: SystemError | undefined): void {
    if (!this.destroyed) {
      // Its tick comes before the one that emits 'error'.
      if (error?.syscall === 'write') process.nextTick(() => this.#failPendingWrite(error));
      this.destroy(error);
    } else if (this.#ending?.closeIsDue) {
      const { hadError, handedOver } = this.#ending;
      this.#ending.closeIsDue = false;
      if (this.ringChannel?.unconfirmedBytes === 0) this.#confirm(handedOver);
      this.#failPendingWrite(error);
      // After the ticks in which the stream fails its other writes.
      process.nextTick(() => this.emit('close', hadError));
    }
  }

  /** The stream fails whatever is in its queue when it is destroyed, but these were all sent. */
  #confirm(handedOver: Piece[]): void {
    for (const piece of handedOver) {
      const { callback } = piece;
      piece.callback = () => callback?.();
    }
    this.onChannelSent();
  }

  #failPendingWrite(error: Error | null | undefined): void {
    const callback = this.#writeCallback;
    this.#writeCallback = undefined;
    if (callback !== undefined && this.#early !== undefined) {
      this.#early = undefined;
      const message = 'Socket closed before the connection was established';
      callback(withCode(new Error(message), 'ERR_SOCKET_CLOSED_BEFORE_CONNECTION'));
    } else {
      callback?.(error ?? writeCancelled());
    }
  }
}

keepBodiesForReaders(ChannelStream.prototype);

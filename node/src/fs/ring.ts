import { setImmediate } from 'node:timers';

import { fileError, tooLarge } from '../base/file-errors';
import { type Placement, placeFiles } from '../loop/backend-choice';
import { wide } from '../loop/channel';
import {
  LONGEST_TRANSFER,
  MOST_FILES,
  MOST_TRANSFERS,
  type NativeFiles,
} from '../loop/file-binding';
import { binding } from '../loop/load';
import { Loop, type Receiver } from '../loop/loop';
import { type Settings, toSettings } from '../loop/options';
import {
  Event,
  FileAction,
  FileContentsEvent,
  FileResultEvent,
  FileTooLargeEvent,
} from '../loop/protocol';
import { Lane } from './lane';

export interface WholeRead {
  path: string | Uint8Array;
  /** Once set, the read is not started and `done` may not be called. */
  abandoned: boolean;
  done(result: Buffer | Error): void;
}

export interface Transfer {
  fd: number;
  action: FileAction;
  buffer: Uint8Array;
  offset: number;
  length: number;
  position: number;
  /** What the pieces before this one have read. */
  earlierBytes?: number;
  done(result: number | Error): void;
}

const SYSCALLS = ['read', 'write', 'fsync', 'fdatasync'];

/** The file requests of one loop. Whole reads have the first tokens, and transfers the rest. */
export class FileRing implements Receiver {
  readonly native: NativeFiles;
  readonly #loop: Loop;
  readonly #reads = new Lane<WholeRead>(MOST_FILES, (read, place) => this.#startRead(read, place));
  readonly #transfers = new Lane<Transfer>(MOST_TRANSFERS, (transfer, place) =>
    this.#startTransfer(transfer, place),
  );
  #batchIsDue = false;
  #inFlight = 0;

  constructor(settings: Settings) {
    const onRing = { ...settings, backend: 'io_uring' } as const;
    this.#loop = Loop.for(onRing);
    this.native = new (binding().NativeFiles)(this.#loop.native, onRing);
    this.#loop.files = this;
  }

  read(read: WholeRead): void {
    this.#reads.add(read);
    this.#scheduleBatch();
  }

  abandon(read: WholeRead): void {
    read.abandoned = true;
    const place = this.#reads.placeOf(read);
    if (place >= 0) this.native.abortRead(place);
  }

  transfer(transfer: Transfer): void {
    this.#transfers.add(transfer);
    this.#transfers.advance();
  }

  /** Cached files complete at once, so one batch a turn is what leaves the event loop to others. */
  #scheduleBatch(): void {
    if (this.#batchIsDue) return;
    this.#batchIsDue = true;
    setImmediate(() => {
      this.#batchIsDue = false;
      this.#reads.advance();
    });
  }

  #startRead(read: WholeRead, place: number): void {
    if (read.abandoned) {
      this.#reads.finish(place);
      return;
    }
    this.native.readFile(read.path, place);
    if (this.#inFlight++ === 0) this.#loop.hold(1);
  }

  #startTransfer(transfer: Transfer, place: number): void {
    const { fd, action, buffer, offset, length, position } = transfer;
    try {
      this.native.start(fd, action, buffer, offset, length, position, MOST_FILES + place);
    } catch (error) {
      this.#transfers.finish(place).done(error as Error);
      return;
    }
    if (this.#inFlight++ === 0) this.#loop.hold(1);
  }

  receive(type: Event, at: number): void {
    const { events } = this.#loop;
    const token = events[at + FileResultEvent.Token];
    const result = events[at + FileResultEvent.Result] | 0;
    if (--this.#inFlight === 0) this.#loop.hold(-1);
    if (token >= MOST_FILES) return this.#finishTransfer(token - MOST_FILES, result);

    const read = this.#reads.finish(token);
    if (this.#reads.hasWaiting) this.#scheduleBatch();
    if (type === Event.FileContents) {
      read.done(this.#loop.buffer(events[at + FileContentsEvent.Buffer]));
    } else if (type === Event.FileTooLarge) {
      read.done(tooLarge(wide(events, at + FileTooLargeEvent.SizeLow)));
    } else if (events[at + FileResultEvent.Opened] === 1) {
      read.done(fileError(result, 'read'));
    } else {
      read.done(fileError(result, 'open', Buffer.from(read.path).toString()));
    }
  }

  #finishTransfer(place: number, result: number): void {
    const transfer = this.#transfers.finish(place);
    const { action, offset, length, position, earlierBytes = 0 } = transfer;
    if (action === FileAction.Read && result === LONGEST_TRANSFER && length > result) {
      this.transfer({
        ...transfer,
        offset: offset + result,
        length: length - result,
        position: position + result,
        earlierBytes: earlierBytes + result,
      });
      return;
    }
    this.#transfers.advance();
    transfer.done(result < 0 ? fileError(result, SYSCALLS[action]) : earlierBytes + result);
  }
}

let shared: FileRing | undefined;
let demanded: Placement<FileRing> | undefined;
let offered: Placement<FileRing | string> | undefined;
let polled: FileRing | undefined;

function openShared(settings: Settings): FileRing {
  if ('permission' in process) throw new Error("it would bypass Node's permission model");
  return (shared ??= new FileRing(settings));
}

/** The ring that this thread's sockets use too, or the reason for using node:fs. */
export function fileRing(): FileRing | string {
  if (!demanded?.lasts) {
    const settings = toSettings({});
    demanded = placeFiles(settings, () => openShared(settings));
  }
  return demanded.native ?? String(demanded.fallbackReason);
}

/** The same without a warning or an error, for a program that has not asked for ferrings/fs. */
export function fileRingIfAny(): FileRing | string {
  if (offered === undefined) {
    const settings = { ...toSettings({}), fallback: true };
    offered = placeFiles(settings, () => {
      try {
        return openShared(settings);
      } catch (error) {
        return (error as Error).message;
      }
    });
  }
  return shared ?? offered.native ?? String(offered.fallbackReason);
}

/** A second ring, which a kernel thread polls, or the reason why there is none. */
export function polledFileRing(): FileRing | string {
  try {
    return (polled ??= new FileRing({
      ...toSettings({ queueDepth: MOST_TRANSFERS }),
      sqpoll: true,
    }));
  } catch (error) {
    return `SQPOLL is not available: ${(error as Error).message}`;
  }
}

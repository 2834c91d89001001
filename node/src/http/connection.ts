import { STATUS_CODES } from 'node:http';

import { withCode } from '../base/errors';
import type { Channel } from '../loop/channel';
import {
  Closing,
  Event,
  HttpFaultEvent,
  HttpRequestEvent,
  HttpStep,
  RequestFlag,
} from '../loop/protocol';
import { isStillRead, watchReads } from '../net/busy-reader';
import { hasReader } from '../net/request-bodies';
import type { Dispatcher } from './dispatcher';
import { completeRequest } from './lifecycle';
import { splitFields } from './messages';
import { METHODS } from './methods';
import type { Request, Response } from './node-internals';
import { abortError, ResponseQueue } from './response-queue';
import { strandsFile } from './send-to-response';
import type { HttpSocket, Reader } from './socket';

/** What a server needs of a connection, of either version. */
export interface HostedConnection {
  /** In its host's list. */
  place: number;
  closeIfIdle(): void;
  closeWhenIdle(): void;
  destroy(): void;
}

/** What a connection needs of its server. */
export interface ConnectionHost {
  readonly dispatcher: Dispatcher;
  /** Whether it takes all that node:http does. */
  readonly lenient: boolean;
  /** Zero is never. */
  readonly keepAliveMs: number;
  /** Has node:http read the socket, starting with `input`. */
  serveWithNode(socket: HttpSocket, input: Buffer): void;
  serveHttp2(socket: HttpSocket, channel: Channel): HostedConnection;
  forget(connection: HostedConnection): void;
}

type Served = HttpSocket & { engineReader: HttpConnection };

/** Since the newest request that we have been given. */
const enum Peer {
  Stays,
  /** Handlers of requests that came with its FIN get their ticks first. */
  HasEnded,
  HasLeft,
}

const NOT_ONLY_FOR_LISTENERS =
  RequestFlag.Upgrade |
  RequestFlag.ExpectsContinue |
  RequestFlag.ExpectsOther |
  RequestFlag.PastLimit;

/** The same functions for every socket. They are listeners, since a program may emit these too. */
const LISTENERS = Object.entries({
  error(this: Served, error: Error) {
    this.engineReader.onError(error);
  },
  timeout(this: Served) {
    this.engineReader.onTimeout();
  },
  drain(this: Served) {
    this.engineReader.drain();
  },
  close(this: Served) {
    this.engineReader.onClose();
  },
});

/** Does for the engine's events what node:http does for its parser's. It is `socket.parser`. */
export class HttpConnection extends ResponseQueue implements Reader {
  incoming: Request | null = null;
  /** Whether the server's own `connection` listener has had the socket. */
  claimed = false;
  /** In its host's list. */
  place = 0;

  readonly #host: ConnectionHost;
  /** The response to the request whose body is arriving. */
  #receiving: Response | undefined;
  #trailers = '';
  /** An upgrade or a refusal, which waits for the responses before it. */
  #lastStep: (() => void) | undefined;
  #stallTimer: NodeJS.Timeout | undefined;
  #peer = Peer.Stays;
  #awaitsRequest = false;
  #keepAliveIsOver = false;
  #isHandling = false;
  #faulted = false;
  #reportedError = false;
  #serverHasClosed = false;

  constructor(host: ConnectionHost, socket: HttpSocket, channel: Channel) {
    super(socket, channel);
    this.#host = host;
    socket.enterEngine(this);
    for (const [event, listener] of LISTENERS) socket.on(event, listener);
  }

  /** Makes the socket a plain one. Returns the input that has not been parsed. */
  leave(): Buffer {
    this.#letGo();
    return this.socket.leaveEngine();
  }

  #letGo(): void {
    for (const [event, listener] of LISTENERS) this.socket.off(event, listener);
    this.#host.forget(this);
    this.closing = true;
  }

  #yieldToHttp2(): void {
    this.#letGo();
    const successor = this.#host.serveHttp2(this.socket, this.channel);
    // That step may have come too late for the engine's HTTP/1.1 session.
    if (this.#serverHasClosed) successor.closeWhenIdle();
  }

  // ---- Requests ----

  onProtocolEvent(type: Event, at: number): void {
    const { loop, closing } = this.channel;
    const { events } = loop;
    if (closing) return;
    if (type === Event.HttpRequest) {
      this.#onRequest(
        events[at + HttpRequestEvent.Method],
        events[at + HttpRequestEvent.Flags],
        events[at + HttpRequestEvent.Handler],
        loop.text(at),
      );
    } else if (type === Event.HttpBodyEnd) {
      if (this.#receiving !== undefined) this.#endRequest(this.incoming as Request);
    } else if (type === Event.HttpTrailers) {
      this.#trailers = loop.text(at);
    } else if (type === Event.HttpFault) {
      const inBody = events[at + HttpFaultEvent.InBody] !== 0;
      this.#onFault(events[at + HttpFaultEvent.Status], inBody, loop.text(at));
    } else if (type === Event.HttpInput) {
      this.socket.shareRawInput(loop.chunk(at));
    } else if (type === Event.Http2Start) {
      this.#yieldToHttp2();
    } else {
      this.#onKeepAliveOver();
    }
  }

  #onRequest(method: number, flags: number, handler: number, head: string): void {
    if (this.closing) return;
    const { socket } = this;
    const { dispatcher } = this.#host;
    const { messages } = dispatcher;
    if (this.#awaitsRequest) socket.resetTimeout(dispatcher.server.timeout || 0, false);
    this.#awaitsRequest = false;
    this.#peer = Peer.Stays;

    const special = handler !== 0 || (flags & NOT_ONLY_FOR_LISTENERS) !== 0;
    const classes = special ? messages.usual : messages.forListeners();
    if (flags & RequestFlag.Upgrade && this.#leavesUpgradeToNode(method, flags, head)) return;
    const request = (this.incoming = messages.request(classes, socket, method, flags, head));
    if (flags & RequestFlag.Upgrade && this.#takesUpgrade(request)) return;

    const response = messages.response(classes, request, flags);
    const hasBody = (flags & RequestFlag.HasBody) !== 0;
    if (hasBody) {
      this.#receiving = response;
      watchReads(request);
    }
    dispatcher.begin(request, response, hasBody);
    this.enqueue(request, response);
    this.#isHandling = true;
    try {
      dispatcher.dispatch(request, response, flags, handler);
    } finally {
      this.#isHandling = false;
      if (!hasBody) this.#endRequest(request);
    }
  }

  onBody(chunk: Buffer): void {
    if (this.#receiving === undefined) return;
    const request = this.incoming as Request;
    if (!request._dumped && !request.destroyed && !request.push(chunk)) this.socket.pause();
  }

  #endRequest(request: Request): void {
    this.#receiving = undefined;
    request.complete = true;
    if (this.#trailers !== '') {
      const trailers = splitFields(this.#trailers, 0);
      this.#trailers = '';
      request._addHeaderLines(trailers, trailers.length);
    }
    completeRequest(request);
    if (this.socket.engineWaits) this.socket.resume();
    if (this.responses.length === 0) this.#forgetOnceRead(request);
  }

  #forgetOnceRead(request: Request): void {
    if (this.incoming !== request) return;
    if (request.readableEnded || request.destroyed) this.incoming = null;
    else request.once('end', () => this.#forgetOnceRead(request));
  }

  /** An answered upload that its reader has abandoned gets the keep-alive timeout. */
  onHoldChange(): void {
    clearTimeout(this.#stallTimer);
    const { socket, incoming } = this;
    const ms = this.#host.keepAliveMs;
    if (
      !socket.engineWaits ||
      this.responses.length > 0 ||
      !this.#receiving ||
      !incoming ||
      ms === 0
    )
      return;
    const check = (): void =>
      isStillRead(incoming) ? this.onHoldChange() : socket.destroyGracefully();
    this.#stallTimer = setTimeout(check, ms).unref();
  }

  // ---- Upgrades ----

  /** What becomes of the body of such a request differs between the versions of Node. */
  #leavesUpgradeToNode(method: number, flags: number, head: string): boolean {
    const host = this.#host;
    if (!host.lenient || !(flags & RequestFlag.HasBody)) return false;
    if (host.dispatcher.server.listenerCount('upgrade') === 0) return false;
    const parsed = Buffer.from(`${METHODS[method]} ${head}`, 'latin1');
    this.#afterResponses(() =>
      host.serveWithNode(this.socket, Buffer.concat([parsed, this.leave()])),
    );
    return true;
  }

  #takesUpgrade(request: Request): boolean {
    const { dispatcher } = this.#host;
    request.upgrade = dispatcher.wantsUpgrade(request);
    if (!request.upgrade) {
      this.socket.engineStep(HttpStep.Proceed);
      return false;
    }
    this.#afterResponses(() => {
      const { socket } = this;
      let head = this.leave();
      request.complete = true;
      request.push(null);
      Reflect.set(socket, 'readableFlowing', null);
      if (!this.#host.lenient && head.length > 0) {
        // The programs of createHttpServer() are free to ignore `head`.
        socket.unshift(head);
        head = Buffer.alloc(0);
      }
      dispatcher.upgrade(request, socket, head);
    });
    return true;
  }

  #afterResponses(step: () => void): void {
    this.#lastStep = step;
    this.#takeLastStepIfDue();
  }

  #takeLastStepIfDue(): void {
    const step = this.#lastStep;
    if (step === undefined || this.socket.destroyed) return;
    // The handler of a request whose body went wrong may be waiting for the rest.
    const oldest: Response | undefined = this.responses[0];
    if (oldest !== undefined && (oldest !== this.#receiving || oldest.finished)) return;
    this.#lastStep = undefined;
    if (!this.closing || oldest !== undefined) step();
  }

  // ---- Faults ----

  #onFault(status: number, inBody: boolean, description: string): void {
    const [code, reason] = description.split(':');
    const host = this.#host;
    this.#faulted = true;
    if (host.lenient && code.startsWith('HPE_') && !inBody) {
      // node:http may well take this head, and if not, its own error says why.
      return this.#afterResponses(() => host.serveWithNode(this.socket, this.leave()));
    }
    const message = code.startsWith('HPE_') ? `Parse Error: ${reason}` : reason;
    const error = Object.assign(withCode(new Error(message), code), { reason });
    this.#afterResponses(() => this.#refuse(status, error));
  }

  #refuse(status: number, error: Error): void {
    const { socket } = this;
    const { dispatcher, lenient } = this.#host;
    const before = socket.bytesWritten;
    dispatcher.counts.refuse(status);
    this.#reportedError = true;
    let heard = false;
    try {
      heard = dispatcher.server.emit('clientError', error, socket);
    } finally {
      // In node:http the socket is then the listener's to close.
      if (!(heard && lenient)) {
        if (socket.writable && socket.bytesWritten === before && !this.#receiving?._headerSent) {
          socket.write(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nConnection: close\r\n\r\n`);
        }
        // With input unread, destroy() would send a reset that can destroy the response.
        socket.destroyGracefully(error);
      }
    }
    this.onTurnOver();
  }

  onError(error: Error): void {
    if (this.#reportedError) return;
    this.#reportedError = true;
    const { socket } = this;
    if (!this.#host.dispatcher.server.emit('clientError', error, socket)) socket.destroy(error);
  }

  // ---- Time ----

  #onKeepAliveOver(): void {
    if (this.responses.length > 0 || (this.#awaitsRequest && this.socket.hasOwnTimeout)) return;
    this.#keepAliveIsOver = true;
    try {
      if (this.#host.lenient) this.socket.emit('timeout');
      else this.#closeForTimeout();
    } finally {
      this.#keepAliveIsOver = false;
    }
  }

  onTimeout(): void {
    const { socket } = this;
    const heard = [
      this.#receiving && this.incoming?.emit('timeout', socket),
      socket.engineResponse?.emit('timeout', socket),
      this.#host.dispatcher.server.emit('timeout', socket),
    ];
    if (!heard.includes(true)) this.#closeForTimeout();
  }

  #closeForTimeout(): void {
    const { socket } = this;
    // A request may have arrived since.
    if (this.#keepAliveIsOver && !this.#receiving) socket.engineStep(HttpStep.CloseIfIdle);
    else socket.destroy();
  }

  // ---- Responses ----

  protected onFinished(response: Response): void {
    const { socket, incoming } = this;
    if (this.responses.length === 0) {
      const ms = this.#host.keepAliveMs;
      if (ms > 0) socket.resetTimeout(ms, true);
      this.#awaitsRequest = ms > 0;
      if (this.#receiving === undefined && incoming) this.#forgetOnceRead(incoming);
      if (socket.engineWaits) this.onHoldChange();
    }
    if (this.closing && response === this.#receiving && incoming) {
      // A handler may answer first and read afterwards.
      const isRead = (): boolean => !incoming._dumped && hasReader(incoming);
      setImmediate(() => incoming.complete || isRead() || socket.destroyGracefully());
    }
    // The engine closes by itself. This is for the listeners that follow, to see.
    if (this.closing && !response._closed && this.writer === this.responses.at(0)) socket.end();
    // Not from among the listeners of `finish`.
    if (this.#lastStep !== undefined) process.nextTick(() => this.#takeLastStepIfDue());
    this.onTurnOver();
  }

  // ---- Closing ----

  /** As in node:http, a client's FIN means that it has left, unless the server says otherwise. */
  onPeerEnd(): void {
    if (this.responses.length === 0 && !this.#faulted && !this.#lastStep) {
      // The engine is closing the connection. One listener is the socket's own.
      if (this.socket.listenerCount('end') > 1) this.socket.shareRawInput(null);
      return;
    }
    if (this.#host.dispatcher.server.httpAllowHalfOpen && !this.#faulted) return;
    this.#peer = Peer.HasEnded;
    setImmediate(() => {
      if (this.#peer === Peer.HasEnded) this.#peer = Peer.HasLeft;
      this.onTurnOver();
    });
  }

  protected onTurnOver(): void {
    if (this.#peer !== Peer.HasLeft || this.socket.engineReader !== this) return;
    const { socket, writer } = this;
    const isDone = writer === undefined ? this.#faulted && !this.#lastStep : !writer.finished;
    if (!isDone) return;
    this.#peer = Peer.Stays;
    socket.shareRawInput(null);
    socket.end();
  }

  closeIfIdle(): void {
    if (!this.#isHandling) this.socket.engineStep(HttpStep.CloseIfIdle);
  }

  /** The server has closed. */
  closeWhenIdle(): void {
    this.#serverHasClosed = true;
    const newest = this.responses.at(-1);
    if (newest?._header === null) newest.shouldKeepAlive = false;
    this.socket.engineStep(HttpStep.CloseWhenIdle);
  }

  destroy(): void {
    // One that is destroyed already may be waiting for its peer to read.
    if (this.socket.destroyed) this.channel.close(Closing.Destroy);
    else this.socket.destroy();
  }

  onClose(): void {
    this.#host.forget(this);
    this.#lastStep = undefined;
    clearTimeout(this.#stallTimer);
    this.abortResponses();
    // node:http would leave the reader of an answered upload waiting for ever.
    if (this.#receiving !== undefined) this.incoming?.destroy(abortError());
    this.#receiving = undefined;
    this.incoming = null;
  }

  /** The tick at which Node would send what a response has written will not come. */
  onProcessExit(): void {
    const { socket, writer } = this;
    if (writer === undefined) return;
    for (let corks = writer.writableCorked; corks > 0; corks--) writer.uncork();
    if (strandsFile(writer)) socket.cutOffByExit();
  }
}

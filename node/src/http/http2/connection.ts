import type { Channel } from '../../loop/channel';
import {
  Closing,
  Event,
  Http2AbortEvent,
  Http2BodyEvent,
  Http2FaultEvent,
  Http2RefusalEvent,
  Http2RequestEvent,
  Http2SentEvent,
  Http2Step,
  RequestFlag,
} from '../../loop/protocol';
import type { ConnectionHost, HostedConnection } from '../connection';
import { completeRequest } from '../lifecycle';
import type { NodeHttpServer } from '../node-internals';
import type { HttpSocket, Reader } from '../socket';
import { abortReason, sessionError } from './errors';
import { afterExitListeners, watchExit } from './last-exit';
import { Http2Stream, type StreamHost } from './stream';
import { Wire } from './wire';

const NOT_ONLY_FOR_LISTENERS = RequestFlag.ExpectsContinue | RequestFlag.ExpectsOther;

/** Makes requests and responses of the engine's HTTP/2 events, and takes each event to its stream. */
export class Http2Connection implements HostedConnection, Reader, StreamHost {
  readonly incoming = null;
  readonly reportsActivity = true;
  readonly server: NodeHttpServer;
  readonly wire: Wire;
  readonly isSecure: boolean;
  place = 0;

  readonly #host: ConnectionHost;
  readonly #streams = new Map<number, Http2Stream>();
  /** The stream whose handler is running. It is tracked afterwards, if it has to be. */
  #handling: Http2Stream | undefined;
  #writtenAtTimeout = -1;
  #hasClosed = false;

  constructor(
    host: ConnectionHost,
    readonly socket: HttpSocket,
    channel: Channel,
  ) {
    this.#host = host;
    this.server = host.dispatcher.server;
    this.wire = new Wire(channel);
    this.isSecure = channel.layer !== undefined;
    socket.enterEngine(this);
    socket.on('error', (error: Error) => this.#onError(error));
    socket.on('timeout', () => this.#onTimeout());
    socket.on('close', () => this.#onClose());
    watchExit();
  }

  get keepAliveMs(): number {
    return this.#host.keepAliveMs;
  }

  get hasOpenStreams(): boolean {
    return this.#streams.size > 0 || this.#handling !== undefined;
  }

  track(stream: Http2Stream): void {
    if (this.#hasClosed) return stream.close(undefined);
    stream.isTracked = true;
    this.#streams.set(stream.id, stream);
  }

  untrack(stream: Http2Stream): void {
    if (!stream.isTracked) return;
    stream.isTracked = false;
    this.#streams.delete(stream.id);
    // Its timer may have expired meanwhile.
    const { socket } = this;
    if (socket.timeout && this.#streams.size === 0) socket.setTimeout(socket.timeout);
  }

  onProtocolEvent(type: Event, at: number): void {
    const { loop, closing } = this.wire.channel;
    const { events } = loop;
    if (closing) return;
    if (type === Event.Http2Request) {
      const methodAndFlags = events[at + Http2RequestEvent.MethodAndFlags];
      const stream = new Http2Stream(this, events[at + Http2RequestEvent.Stream]);
      stream.runInAsyncScope(
        this.#onRequest,
        this,
        stream,
        methodAndFlags & 0xffff,
        methodAndFlags >>> 16,
        events[at + Http2RequestEvent.Handler],
        loop.text(at),
      );
    } else if (type === Event.Http2Body) {
      const stream = this.#streams.get(events[at + Http2BodyEvent.Stream]);
      stream?.runInAsyncScope(() => stream.onBody(loop.chunk(at)));
    } else if (type === Event.Http2BodyEnd) {
      const stream = this.#streams.get(events[at + Http2BodyEvent.Stream]);
      stream?.runInAsyncScope(() => stream.onBodyEnd(loop.text(at)));
    } else if (type === Event.Http2Sent) {
      const stream = this.#streams.get(events[at + Http2SentEvent.Stream]);
      stream?.runInAsyncScope(() => stream.onSent());
    } else if (type === Event.Http2Abort) {
      const stream = this.#streams.get(events[at + Http2AbortEvent.Stream]);
      const answered = events[at + Http2AbortEvent.Answered] !== 0;
      const reason = abortReason(events[at + Http2AbortEvent.Cause]);
      stream?.runInAsyncScope(() => stream.onAbort(reason, answered));
    } else if (type === Event.Http2Refusal) {
      this.#host.dispatcher.counts.refuse(events[at + Http2RefusalEvent.Status]);
    } else if (type === Event.Http2Fault) {
      const error = sessionError(loop.text(at), events[at + Http2FaultEvent.Code]);
      this.server.emit('sessionError', error, this.socket);
    }
  }

  #onRequest(
    stream: Http2Stream,
    method: number,
    flags: number,
    handler: number,
    head: string,
  ): void {
    const { dispatcher } = this.#host;
    const { messages } = dispatcher;
    const special = handler !== 0 || (flags & NOT_ONLY_FOR_LISTENERS) !== 0;
    const classes = special ? messages.usual : messages.forListeners();
    const request = messages.request(classes, stream.socket as never, method, flags, head);
    request.httpVersion = '2.0';
    request.httpVersionMajor = 2;
    const response = messages.response(classes, request, flags);
    // Only now: Node's constructor takes any minor version of 0 for HTTP/1.0.
    request.httpVersionMinor = 0;

    const hasBody = (flags & RequestFlag.HasBody) !== 0;
    stream.open(request, response, hasBody);
    try {
      dispatcher.begin(request, response, hasBody);
      this.#handling = stream;
      dispatcher.dispatch(request, response, flags, handler);
    } finally {
      this.#handling = undefined;
      if (stream.awaitsEvents) this.track(stream);
      if (!hasBody) {
        request.complete = true;
        completeRequest(request);
      }
    }
  }

  // The engine reports neither bodies nor the peer's end as the connection's, and cannot be held.
  onBody(): void {}
  onPeerEnd(): void {}
  onHoldChange(): void {}

  #onError(error: Error): void {
    if (!this.server.emit('clientError', error, this.socket)) this.socket.destroy(error);
  }

  /** Open streams have timers of their own. */
  #onTimeout(): void {
    const { socket } = this;
    if (this.hasOpenStreams || this.server.emit('timeout', socket)) return;
    // The engine may hold responses still, whose client has to show that it is taking them.
    if (socket.bytesWritten === this.#writtenAtTimeout) return this.destroy();
    this.#writtenAtTimeout = socket.bytesWritten;
    this.closeWhenIdle();
    socket.setTimeout(socket.timeout ?? 0);
  }

  closeIfIdle(): void {
    if (this.#handling === undefined) this.wire.step(0, Http2Step.CloseIfIdle);
  }

  endAfterStreams(): void {
    this.closeWhenIdle();
    this.wire.channel.loop.push();
  }

  closeWhenIdle(): void {
    this.wire.step(0, Http2Step.CloseWhenIdle);
  }

  cutOff(): void {
    this.wire.step(0, Http2Step.CutOff);
  }

  destroy(): void {
    // One that is destroyed already may be waiting for its peer to read.
    if (this.socket.destroyed) this.wire.channel.close(Closing.Destroy);
    else this.socket.destroy();
  }

  #onClose(): void {
    this.#hasClosed = true;
    this.#host.forget(this);
    for (const stream of this.#streams.values()) stream.close(undefined);
  }

  onProcessExit(): void {
    this.#handling?.onProcessExit();
    for (const stream of this.#streams.values()) stream.onProcessExit();
    afterExitListeners(() => {
      this.cutOff();
      this.wire.channel.loop.push();
    });
  }
}

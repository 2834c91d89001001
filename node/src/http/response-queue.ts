import { withCode } from '../base/errors';
import type { Channel } from '../loop/channel';
import { HttpStep } from '../loop/protocol';
import { concludeLater } from './conclusions';
import { getHeader, setHeader, storeHeader } from './heads';
import {
  assignSocket,
  detachSocket,
  emitClose,
  emitDrain,
  emitFinish,
  endInOneWrite,
  finishUnobserved,
  isObserved,
  listenForFinish,
  releaseRequest,
} from './lifecycle';
import {
  callInherited,
  inherited,
  type Methods,
  type Request,
  type Response,
} from './node-internals';
import type { HttpSocket } from './socket';

const QUEUE = Symbol('queue');
const REQUEST = Symbol('request');

/** A program may replace `res.req`. */
type Queued = Response & { [QUEUE]: ResponseQueue; [REQUEST]: Request };

export const abortError = (): Error => withCode(new Error('aborted'), 'ECONNRESET');

function end(this: Queued, chunk: unknown, encoding: unknown, callback: unknown): unknown {
  const queue = this[QUEUE] as ResponseQueue | undefined;
  if (queue !== undefined && !encoding && !callback && queue.endAtOnce(this, chunk)) return this;
  // eslint-disable-next-line prefer-rest-params -- A list would be made for the case above too.
  const list = arguments as unknown as unknown[];
  if (!queue?.beginLastWrites(this)) return callInherited(this, 'end', end, list);
  try {
    return callInherited(this, 'end', end, list);
  } finally {
    queue.endLastWrites(this);
  }
}

/** They are each response's own, since frameworks replace the prototype. They defer to that one's. */
function addShortCuts(response: Response): void {
  const own = response as unknown as Record<keyof Methods, unknown>;
  const prototype = inherited(response);
  if (own.end === prototype.end) own.end = end;
  if (own.setHeader === prototype.setHeader) own.setHeader = setHeader;
  if (own.getHeader === prototype.getHeader) own.getHeader = getHeader;
  if (own._storeHeader === prototype._storeHeader) own._storeHeader = storeHeader;
}

function onFinish(this: Queued): void {
  this[QUEUE].finish(this, false);
}

/** A connection's responses, until they have finished. It gives each the socket in turn. */
export abstract class ResponseQueue {
  /** A response has closed the connection, so no later one will be sent. */
  protected closing = false;
  protected readonly responses: Queued[] = [];

  /** How many of them are whole in the channel. The next one has the socket. */
  #submitted = 0;
  /** Where that one starts among the channel's bytes, less the interim responses before it. */
  #start = 0;

  constructor(
    readonly socket: HttpSocket,
    readonly channel: Channel,
  ) {}

  /** The oldest response has been sent. */
  protected abstract onFinished(response: Response): void;
  /** The socket has gone to the next response, or is free. */
  protected abstract onTurnOver(): void;

  /** The response that is being written. */
  protected get writer(): Response | undefined {
    return this.responses.length > this.#submitted ? this.responses[this.#submitted] : undefined;
  }

  protected enqueue(request: Request, response: Response): void {
    const queued = response as Queued;
    queued[QUEUE] = this;
    queued[REQUEST] = request;
    addShortCuts(response);
    if (this.responses.push(queued) === this.#submitted + 1) this.#giveSocket(response);
    listenForFinish(response, onFinish);
  }

  #giveSocket(response: Response): void {
    const { socket } = this;
    const earlier = socket.engineResponse;
    if (earlier !== null) {
      detachSocket(earlier, socket);
      earlier.socket = socket; // Until it has finished.
    }
    this.#start = this.channel.written - socket.interimBytes;
    assignSocket(response, socket);
  }

  /** A program may have detached it. */
  #hasTheSocket(response: Response): boolean {
    return response === this.writer && response === this.socket.engineResponse;
  }

  // ---- Ending ----

  /** Ends a short response without Node's end(). False if it has to be that. */
  endAtOnce(response: Queued, body: unknown): boolean {
    if (!this.#hasTheSocket(response) || !endInOneWrite(response, this.socket, body)) return false;
    this.#submit(response);
    this.channel.loop.push();
    concludeLater(this, response);
    response._finish();
    this.#advance();
    return true;
  }

  /** For a response that has ended at once, and in the context in which it did. */
  conclude(response: Queued): void {
    if (this.finishIfUnobserved(response)) return;
    this.socket.confirmWrites([(error) => error || emitFinish(response)]);
  }

  finishIfUnobserved(response: Queued): boolean {
    if (this.responses[0] !== response || isObserved(response)) return false;
    this.socket.finishedEarly = true;
    this.finish(response, true);
    return true;
  }

  beginLastWrites(response: Response): boolean {
    return this.#hasTheSocket(response) && !response.finished && this.socket.beginLastWrites();
  }

  endLastWrites(response: Response): void {
    if (this.#sendLastWrites(response)) this.#advance();
  }

  /** Returns whether that was all of the response. */
  #sendLastWrites(response: Response): boolean {
    const { socket } = this;
    const callbacks = socket.endLastWrites();
    const whole =
      response.finished &&
      response.outputSize === 0 &&
      socket.writableLength === 0 &&
      socket.writable &&
      !this.channel.backlogged;
    if (whole) this.#submit(response);
    this.channel.loop.push();
    // A tick later, as that of a response that has ended at once, which it must not overtake.
    if (callbacks.length > 0) process.nextTick(() => socket.confirmWrites(callbacks));
    return whole;
  }

  #submit(response: Response): void {
    this.#submitted++;
    this.closing ||= response._last || this.#hasWrongLength(response);
    this.socket.engineStep(this.closing ? HttpStep.FinishAndClose : HttpStep.Finish);
  }

  /** After one, the client would misread every later response. */
  #hasWrongLength(response: Response): boolean {
    const { _contentLength: declared, _header: head } = response;
    if (declared === null || head === null) return false;
    if (response.chunkedEncoding || !response._hasBody) return false;
    const rest = this.channel.written - this.socket.interimBytes - this.#start - Number(declared);
    // Node encodes the head as it does the first of the body.
    return rest !== head.length && rest !== Buffer.byteLength(head);
  }

  /** Those that were only waiting for their turn leave with the one before them. */
  #advance(): void {
    const { socket } = this;
    for (let next, whole = true; whole && !this.closing && (next = this.writer);) {
      if (next.destroyed) return socket.destroyGracefully();
      const direct = next.finished && socket.beginLastWrites();
      try {
        this.#giveSocket(next);
      } finally {
        whole = direct && this.#sendLastWrites(next);
      }
    }
    this.onTurnOver();
  }

  finish(response: Queued, unobserved: boolean): void {
    const { socket, responses } = this;
    const at = responses.indexOf(response);
    if (at === -1 || at > this.#submitted) return;
    const hadTheSocket = at === this.#submitted;
    if (hadTheSocket) this.#submit(response);
    if (at === responses.length - 1) responses.pop();
    else if (at === 0) responses.shift();
    else responses.splice(at, 1);
    this.#submitted--;
    releaseRequest(response[REQUEST], response, socket);
    if (socket.engineResponse === response) detachSocket(response, socket);
    else response.socket = null;
    if (unobserved) finishUnobserved(response);
    else process.nextTick(emitClose, response);
    if (hadTheSocket) this.#advance();
    this.onFinished(response);
  }

  /** The socket has room again. */
  drain(): void {
    if (this.socket.engineResponse !== null) emitDrain(this.socket.engineResponse);
  }

  /** The socket has closed. */
  protected abortResponses(): void {
    this.closing = true;
    this.#submitted = 0;
    const responses = this.responses.splice(0);
    for (const response of responses) response[REQUEST].destroy(abortError());
    responses.forEach(emitClose);
  }
}

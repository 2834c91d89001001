// The browser's way to listen, on top of an EventEmitter.

import { EventEmitter } from 'node:events';

import type { RawData } from './payload';

export interface Event<Target> {
  type: string;
  target: Target;
}

export interface MessageEvent<Target> extends Event<Target> {
  data: string | RawData | Blob;
}

export interface CloseEvent<Target> extends Event<Target> {
  code: number;
  reason: string;
  wasClean: boolean;
}

export interface ErrorEvent<Target> extends Event<Target> {
  error: Error;
  message: string;
}

export interface EventMap<Target> {
  open: Event<Target>;
  message: MessageEvent<Target>;
  close: CloseEvent<Target>;
  error: ErrorEvent<Target>;
}

type Type = keyof EventMap<unknown>;
type Handler<E> = ((event: E) => void) | { handleEvent(event: E): void };
/** A method's type, with which a subclass stays assignable to its base. */
type Attribute<E> = { handle(event: E): void }['handle'] | null;

/** What each listener that we have put on an emitter stands for. */
const origins = new WeakMap<object, { handler: unknown; isAttribute: boolean }>();

const TYPES: readonly string[] = ['open', 'message', 'close', 'error'] satisfies Type[];

export abstract class BrowserEvents extends EventEmitter {
  /** @internal */
  protected abstract closedCleanly(): boolean;

  addEventListener<T extends Type>(
    type: T,
    handler: Handler<EventMap<this>[T]>,
    options?: { once?: boolean },
  ): void {
    if (!TYPES.includes(type) || this.#find(type, handler) !== undefined) return;
    this[options?.once ? 'once' : 'on'](type, this.#wrap(type, handler, false));
  }

  removeEventListener<T extends Type>(type: T, handler: Handler<EventMap<this>[T]>): void {
    const listener = this.#find(type, handler);
    if (listener !== undefined) this.off(type, listener);
  }

  get onopen(): Attribute<Event<this>> {
    return this.#attribute('open');
  }

  set onopen(handler: Attribute<Event<this>>) {
    this.#setAttribute('open', handler);
  }

  get onmessage(): Attribute<MessageEvent<this>> {
    return this.#attribute('message');
  }

  set onmessage(handler: Attribute<MessageEvent<this>>) {
    this.#setAttribute('message', handler);
  }

  get onclose(): Attribute<CloseEvent<this>> {
    return this.#attribute('close');
  }

  set onclose(handler: Attribute<CloseEvent<this>>) {
    this.#setAttribute('close', handler);
  }

  get onerror(): Attribute<ErrorEvent<this>> {
    return this.#attribute('error');
  }

  set onerror(handler: Attribute<ErrorEvent<this>>) {
    this.#setAttribute('error', handler);
  }

  #find(type: Type, handler: unknown): (() => void) | undefined {
    return (this.listeners(type) as (() => void)[]).find((listener) => {
      const origin = origins.get(listener);
      return origin?.isAttribute === false && origin.handler === handler;
    });
  }

  #attributeListener(type: Type): (() => void) | undefined {
    const listeners = this.listeners(type) as (() => void)[];
    return listeners.find((listener) => origins.get(listener)?.isAttribute);
  }

  #attribute<E>(type: Type): Attribute<E> {
    const listener = this.#attributeListener(type);
    return listener === undefined ? null : (origins.get(listener)?.handler as Attribute<E>);
  }

  #setAttribute<E>(type: Type, handler: Attribute<E>): void {
    const earlier = this.#attributeListener(type);
    if (earlier !== undefined) this.off(type, earlier);
    if (typeof handler === 'function') this.on(type, this.#wrap(type, handler, true));
  }

  #wrap<E>(type: Type, handler: Handler<E>, isAttribute: boolean): (...list: unknown[]) => void {
    const listener = (first: unknown, second: unknown): void => {
      const event = { type, target: this, ...this.#details(type, first, second) } as E;
      if (typeof handler === 'function') handler.call(this, event);
      else handler.handleEvent(event);
    };
    origins.set(listener, { handler, isAttribute });
    return listener;
  }

  #details(type: Type, first: unknown, second: unknown): object {
    switch (type) {
      case 'open':
        return {};
      case 'message':
        return { data: second ? first : String(first) };
      case 'close':
        return { code: first, reason: String(second), wasClean: this.closedCleanly() };
      case 'error':
        return { error: first, message: (first as Error).message };
    }
  }
}

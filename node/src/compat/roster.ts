import type { EventEmitter } from 'node:events';

import { LARGEST_ID, nextFreeId } from './limits';

export const id = Symbol('id');
export const place = Symbol('place');

const GONE = -1;

/** The roster writes both. They are on the connection, since an object of their own costs more. */
export interface Member {
  [id]: number;
  /** In the list. */
  [place]: number;
}

export const isListed = (member: Member): boolean => member[place] !== GONE;

/**
 * The open connections of one run of a server. They are in a list, since the tables that a busy Map
 * leaves behind keep closed connections until the next full garbage collection.
 */
export class Roster<Connection extends Member> {
  readonly #members: Connection[] = [];
  /** Only once a connection is looked up. */
  #byId: Map<number, Connection> | undefined;
  #lastId = 0;

  constructor(
    readonly server: EventEmitter,
    readonly allowHalfOpen: boolean,
  ) {}

  add(member: Connection): void {
    const inUse = this.#lastId === LARGEST_ID ? this.#index() : this.#byId;
    this.#lastId = inUse ? nextFreeId(this.#lastId, inUse) : this.#lastId + 1;
    member[id] = this.#lastId;
    member[place] = this.#members.push(member) - 1;
    inUse?.set(this.#lastId, member);
  }

  remove(member: Connection): void {
    const last = this.#members.pop() as Connection;
    if (last !== member) this.#members[(last[place] = member[place])] = last;
    member[place] = GONE;
    this.#byId?.delete(member[id]);
  }

  find(wanted: number): Connection | undefined {
    return this.#index().get(wanted);
  }

  /** In the order of their ids. */
  connections(): Connection[] {
    return [...this.#members].sort((a, b) => a[id] - b[id]);
  }

  #index(): Map<number, Connection> {
    return (this.#byId ??= new Map(this.#members.map((member) => [member[id], member])));
  }
}

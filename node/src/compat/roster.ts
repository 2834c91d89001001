import type { EventEmitter } from 'node:events';

import { LARGEST_ID, nextFreeId } from './limits';

const GONE = -1;

/** What a facade connection has beyond a socket. */
export class Membership<Connection> {
  /** Chunks received, less the writes that followed them. */
  unanswered = 0;
  grace: NodeJS.Timeout | undefined;
  /** It has closed with its input unread, which a late reader still gets. */
  retired = false;

  constructor(
    readonly roster: Roster<Connection>,
    readonly connection: Connection,
    readonly id: number,
    /** In its roster's list. */
    public place: number,
  ) {}

  get isOpen(): boolean {
    return this.place !== GONE;
  }
}

/**
 * The open connections of one run of a server. They are in a list, since the tables that a busy Map
 * leaves behind keep closed connections until the next full garbage collection.
 */
export class Roster<Connection> {
  readonly #members: Membership<Connection>[] = [];
  /** Only once a connection is looked up. */
  #byId: Map<number, Connection> | undefined;
  #lastId = 0;

  constructor(
    readonly server: EventEmitter,
    readonly allowHalfOpen: boolean,
  ) {}

  add(connection: Connection): Membership<Connection> {
    const inUse = this.#lastId === LARGEST_ID ? this.#index() : this.#byId;
    const id = (this.#lastId = inUse ? nextFreeId(this.#lastId, inUse) : this.#lastId + 1);
    const member = new Membership(this, connection, id, this.#members.length);
    this.#members.push(member);
    inUse?.set(id, connection);
    return member;
  }

  remove(member: Membership<Connection>): void {
    const last = this.#members.pop() as Membership<Connection>;
    if (last !== member) this.#members[(last.place = member.place)] = last;
    member.place = GONE;
    this.#byId?.delete(member.id);
  }

  find(id: number): Connection | undefined {
    return this.#index().get(id);
  }

  /** In the order of their ids. */
  connections(): Connection[] {
    return [...this.#members].sort((a, b) => a.id - b.id).map(({ connection }) => connection);
  }

  #index(): Map<number, Connection> {
    return (this.#byId ??= new Map(this.#members.map(({ id, connection }) => [id, connection])));
  }
}

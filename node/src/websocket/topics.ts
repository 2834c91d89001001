import { isExiting, type Loop } from '../loop/loop';
import { native } from './binding';
import { ChannelLink } from './channel-link';
import type { Link } from './link';
import type { RelayLink } from './relay-link';

const NO_CHANNEL = -1;

/** A set of one loop's channels, as the array that the addon walks. */
class ChannelSet {
  indexes = new Uint32Array(1);
  readonly #places = new Map<number, number>();

  get size(): number {
    return this.#places.size;
  }

  add(index: number): void {
    const place = this.size;
    if (place === this.indexes.length) {
      const full = this.indexes;
      (this.indexes = new Uint32Array(place * 2)).set(full);
    }
    this.indexes[place] = index;
    this.#places.set(index, place);
  }

  delete(index: number): void {
    const place = this.#places.get(index) as number;
    const last = this.indexes[this.size - 1];
    this.indexes[place] = last;
    this.#places.set(last, place).delete(index);
  }
}

class Topic {
  readonly members = new Set<Link>();
  readonly #channels = new Map<Loop, ChannelSet>();
  #relays: Set<RelayLink> | undefined;

  add(link: Link): void {
    this.members.add(link);
    if (!(link instanceof ChannelLink))
      return void (this.#relays ??= new Set()).add(link as RelayLink);
    const { loop, index } = link.channel;
    const channels = this.#channels.get(loop) ?? new ChannelSet();
    this.#channels.set(loop, channels);
    channels.add(index);
  }

  delete(link: Link): void {
    this.members.delete(link);
    if (!(link instanceof ChannelLink)) return void this.#relays?.delete(link as RelayLink);
    const { loop, index } = link.channel;
    const channels = this.#channels.get(loop) as ChannelSet;
    channels.delete(index);
    if (channels.size === 0) this.#channels.delete(loop);
  }

  publish(frame: number, payload: Uint8Array, except: Link | undefined): number {
    const leftOut = except !== undefined && this.members.has(except);
    const count = this.members.size - Number(leftOut);
    const channel = leftOut && except instanceof ChannelLink ? except.channel : undefined;
    for (const [loop, { indexes, size }] of this.#channels) {
      const index = channel?.loop === loop ? channel.index : NO_CHANNEL;
      native().publish(loop.native, indexes, size, index, frame, payload);
      if (isExiting()) loop.push();
    }
    for (const link of this.#relays ?? []) if (link !== except) link.publish(frame, payload);
    return count;
  }
}

/** One server's topics. A topic exists while it has a subscriber. */
export class Topics {
  readonly #topics = new Map<string, Topic>();

  /** The link must not be subscribed to it yet. */
  add(name: string, link: Link): void {
    const topic = this.#topics.get(name) ?? new Topic();
    this.#topics.set(name, topic);
    topic.add(link);
  }

  /** The link must be subscribed to it. */
  delete(name: string, link: Link): void {
    const topic = this.#topics.get(name) as Topic;
    topic.delete(link);
    if (topic.members.size === 0) this.#topics.delete(name);
  }

  count(name: string): number {
    return this.#topics.get(name)?.members.size ?? 0;
  }

  publish(name: string, frame: number, payload: Uint8Array, except: Link | undefined): number {
    return this.#topics.get(name)?.publish(frame, payload, except) ?? 0;
  }
}

import { isExiting, type Loop } from '../loop/loop';
import { native } from './binding';
import { ChannelLink } from './channel-link';
import type { Sender } from './sender';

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
  readonly members = new Set<Sender>();
  readonly #channels = new Map<Loop, ChannelSet>();
  /** The members that are in none of those sets, and get each message through JavaScript. */
  #singles: Set<Sender> | undefined;

  add(sender: Sender): void {
    const { link } = sender;
    this.members.add(sender);
    if (sender.isHolding || !(link instanceof ChannelLink)) {
      return void (this.#singles ??= new Set()).add(sender);
    }
    const { loop, index } = link.channel;
    const channels = this.#channels.get(loop) ?? new ChannelSet();
    this.#channels.set(loop, channels);
    channels.add(index);
  }

  delete(sender: Sender): void {
    this.members.delete(sender);
    if (this.#singles?.delete(sender)) return;
    const { loop, index } = (sender.link as ChannelLink).channel;
    const channels = this.#channels.get(loop) as ChannelSet;
    channels.delete(index);
    if (channels.size === 0) this.#channels.delete(loop);
  }

  publish(frame: number, payload: Uint8Array, except: Sender | undefined): number {
    const leftOut = except !== undefined && this.members.has(except);
    const count = this.members.size - Number(leftOut);
    const channel = leftOut && except.link instanceof ChannelLink ? except.link.channel : undefined;
    for (const [loop, { indexes, size }] of this.#channels) {
      const index = channel?.loop === loop ? channel.index : NO_CHANNEL;
      native().publish(loop.native, indexes, size, index, frame, payload);
      if (isExiting()) loop.push();
    }
    let copy: Uint8Array | undefined;
    for (const sender of this.#singles ?? []) {
      if (sender === except) continue;
      sender.publish(frame, sender.isHolding ? (copy ??= new Uint8Array(payload)) : payload);
    }
    return count;
  }
}

/** One server's topics. A topic exists while it has a subscriber. */
export class Topics {
  readonly #topics = new Map<string, Topic>();

  /** The sender must not be subscribed to it yet. */
  add(name: string, sender: Sender): void {
    const topic = this.#topics.get(name) ?? new Topic();
    this.#topics.set(name, topic);
    topic.add(sender);
  }

  /** The sender must be subscribed to it. */
  delete(name: string, sender: Sender): void {
    const topic = this.#topics.get(name) as Topic;
    topic.delete(sender);
    if (topic.members.size === 0) this.#topics.delete(name);
  }

  /** For a subscriber whose `isHolding` has changed. */
  regroup(name: string, sender: Sender): void {
    const topic = this.#topics.get(name) as Topic;
    topic.delete(sender);
    topic.add(sender);
  }

  count(name: string): number {
    return this.#topics.get(name)?.members.size ?? 0;
  }

  publish(name: string, frame: number, payload: Uint8Array, except: Sender | undefined): number {
    return this.#topics.get(name)?.publish(frame, payload, except) ?? 0;
  }
}

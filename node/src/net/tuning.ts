import type { SocketOption } from '../loop/binding';
import type { Channel } from '../loop/channel';

/** Times are in milliseconds. */
export interface KeepAlive {
  enable?: boolean;
  initialDelay?: number;
  interval?: number;
  count?: number;
}

const seconds = (ms: number | undefined): number => Math.max(0, Math.trunc(Number(ms) / 1000) || 0);

type Values = Partial<Record<SocketOption, number>>;

/** A socket's options, which may be set before it has a connection to apply them to. */
export class SocketTuning {
  referenced = true;
  typeOfService = 0;
  readonly #wanted: Values = {};
  #applied: Values = {};
  #channel: Channel | undefined;

  constructor(private readonly inheritsNoDelay: boolean) {}

  setNoDelay(noDelay: boolean): void {
    this.#wanted.noDelay = Number(noDelay);
  }

  setKeepAlive({ enable, initialDelay, interval, count }: KeepAlive): void {
    this.#wanted.keepAlive = Number(Boolean(enable));
    if (!enable || seconds(initialDelay) === 0) return;
    // The probe interval and count default to libuv's.
    this.#wanted.keepAliveIdle = seconds(initialDelay);
    this.#wanted.keepAliveInterval = seconds(interval) || 1;
    this.#wanted.keepAliveCount = count ?? 10;
  }

  setTypeOfService(typeOfService: number): void {
    this.typeOfService = typeOfService;
    this.#wanted.typeOfService = this.#wanted.trafficClass = typeOfService;
  }

  /** Makes a system call only for what changes. */
  applyTo(channel: Channel): void {
    if (channel !== this.#channel) {
      this.#channel = channel;
      this.#applied = { noDelay: Number(this.inheritsNoDelay), keepAlive: 0 };
    }
    channel.setReferenced(this.referenced);
    for (const [option, value] of Object.entries(this.#wanted) as [SocketOption, number][]) {
      if (this.#applied[option] !== value) channel.setOption(option, value);
      this.#applied[option] = value;
    }
  }
}

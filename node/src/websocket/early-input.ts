import type { NativeRelay } from './binding';

/**
 * A channel that closes before its session has taken it over takes that session with it. The frames
 * that came with the handshake then go to another, which is first brought to the same place.
 */
export class EarlyInput {
  readonly #decoded: Buffer[] = [];
  #standIn: NativeRelay | undefined;

  constructor(private readonly makeRelay: () => NativeRelay) {}

  /** `records` are what the channel's session has made of `input`, unless it is gone. */
  follow(input: Buffer, records: Buffer | undefined): Buffer {
    if (records !== undefined) {
      this.#decoded.push(input.subarray(0, records.readUInt32LE(0)));
      return records;
    }
    const standIn = (this.#standIn ??= this.makeRelay());
    for (let rest = Buffer.concat(this.#decoded.splice(0)); rest.length > 0;) {
      rest = rest.subarray(standIn.decode(rest).readUInt32LE(0));
    }
    return standIn.decode(input);
  }

  release(): void {
    this.#standIn?.close();
  }
}

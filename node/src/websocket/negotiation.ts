// The two headers in which a client makes offers: RFC 6455, sections 4.1 and 9.1, and RFC 7692.

import type { Compression } from './binding';
import type { PerMessageDeflateOptions } from './options';

export const DEFLATE = 'permessage-deflate';

const TOKEN = "[\\w!#$%&'*+.^`|~-]+";
const IS_TOKEN = new RegExp(`^${TOKEN}$`);
/** A quoted value must be a token too, so no separator can hide in one. */
const PARAMETER = new RegExp(
  `^(${TOKEN})(?:=(?:(${TOKEN})|"((?:\\\\?${TOKEN.slice(0, -1)})+)"))?$`,
);
const WINDOW_BITS = /^(?:8|9|1[0-5])$/;
const MOST_WINDOW_BITS = 15;

const split = (text: string, separator: string): string[] =>
  text.split(separator).map((part) => part.trim());

/** Undefined if the header is malformed, or names one twice. */
export function readProtocols(header: string | undefined): Set<string> | undefined {
  if (header === undefined) return new Set();
  const names = split(header, ',');
  const protocols = new Set(names);
  const valid = protocols.size === names.length && names.every((name) => IS_TOKEN.test(name));
  return valid ? protocols : undefined;
}

/** In the client's order. A parameter without a value is `true`. */
type Offer = Map<string, number | true>;

function readOffer(parameters: RegExpExecArray[]): Offer | undefined {
  const offer: Offer = new Map();
  for (const [, name, bare, quoted] of parameters as (string | undefined)[][]) {
    const value = bare ?? quoted?.replaceAll('\\', '');
    const valid =
      value === undefined
        ? /^(?:(?:client|server)_no_context_takeover|client_max_window_bits)$/.test(name as string)
        : /^(?:client|server)_max_window_bits$/.test(name as string) && WINDOW_BITS.test(value);
    if (!valid || offer.has(name as string)) return undefined;
    offer.set(name as string, value === undefined || Number(value));
  }
  return offer;
}

/** Those for permessage-deflate. Undefined if the header is malformed. */
function readOffers(header: string): Offer[] | undefined {
  const offers: Offer[] = [];
  for (const extension of split(header, ',')) {
    const [name, ...rest] = split(extension, ';');
    const parameters = rest.map((parameter) => PARAMETER.exec(parameter));
    if (!IS_TOKEN.test(name) || parameters.includes(null)) return undefined;
    if (name !== DEFLATE) continue;
    const offer = readOffer(parameters as RegExpExecArray[]);
    if (offer === undefined) return undefined;
    offers.push(offer);
  }
  return offers;
}

function suits(offer: Offer, options: PerMessageDeflateOptions): boolean {
  const { serverMaxWindowBits: ours, clientMaxWindowBits: theirs } = options;
  const [oursAtMost, theirsAtMost] = ['server', 'client'].map((side) =>
    offer.get(`${side}_max_window_bits`),
  );
  if (options.serverNoContextTakeover === false && offer.has('server_no_context_takeover')) {
    return false;
  }
  if (typeof oursAtMost === 'number') {
    if (ours === false || (typeof ours === 'number' && ours > oursAtMost)) return false;
  }
  if (typeof theirs !== 'number') return true;
  return theirsAtMost === true || (theirsAtMost !== undefined && theirs <= theirsAtMost);
}

function answerTo(offer: Offer, options: PerMessageDeflateOptions): Offer {
  const { serverMaxWindowBits: ours, clientMaxWindowBits: theirs } = options;
  const answer = new Map(offer);
  if (options.serverNoContextTakeover) answer.set('server_no_context_takeover', true);
  if (options.clientNoContextTakeover) answer.set('client_no_context_takeover', true);
  if (typeof ours === 'number') answer.set('server_max_window_bits', ours);
  if (typeof theirs === 'number') answer.set('client_max_window_bits', theirs);
  else if (theirs === false || offer.get('client_max_window_bits') === true) {
    answer.delete('client_max_window_bits');
  }
  return answer;
}

export interface Agreement {
  /** For the response. */
  header: string;
  compression: Compression;
}

export function negotiateDeflate(
  header: string,
  options: PerMessageDeflateOptions,
): Agreement | 'not offered' | 'unacceptable' {
  const offers = readOffers(header);
  if (offers?.length === 0) return 'not offered';
  const offer = offers?.find((each) => suits(each, options));
  if (offer === undefined) return 'unacceptable';
  const answer = answerTo(offer, options);
  const bits = (side: string): number =>
    Number(answer.get(`${side}_max_window_bits`) ?? MOST_WINDOW_BITS);
  const { level = -1, memLevel = 8, strategy = 0 } = options.zlibDeflateOptions ?? {};
  const parameters = [...answer].map(([name, value]) =>
    value === true ? name : `${name}=${value}`,
  );
  return {
    header: [DEFLATE, ...parameters].join('; '),
    compression: {
      incomingBits: bits('client'),
      incomingSpansMessages: !answer.has('client_no_context_takeover'),
      outgoingBits: bits('server'),
      outgoingSpansMessages: !answer.has('server_no_context_takeover'),
      level: Number(level),
      memLevel: Number(memLevel),
      strategy: Number(strategy),
      threshold: Math.min(Math.max(options.threshold ?? 1024, 0), Number.MAX_SAFE_INTEGER),
    },
  };
}

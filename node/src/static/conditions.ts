// Conditional requests and ranges, as RFC 9110 has them in sections 13 and 14.

import type { IncomingHttpHeaders } from 'node:http';

import type { Libraries } from './libraries';

export interface Validators {
  etag: string;
  'last-modified': string;
}

/** A status that needs no more, or the part to send with 206. */
export type Answer = 200 | 304 | 412 | 416 | { start: number; end: number };

function failsPrecondition(headers: IncomingHttpHeaders, ours: Validators): boolean {
  const tags = headers['if-match']?.split(',').map((tag) => tag.trim());
  if (tags) return !tags.includes('*') && !tags.includes(ours.etag);
  const since = headers['if-unmodified-since'];
  return since !== undefined && Date.parse(ours['last-modified']) > Date.parse(since);
}

export function answerTo(
  headers: IncomingHttpHeaders,
  ours: Validators,
  size: number,
  { isFresh, parseRanges }: Libraries,
): Answer {
  if (failsPrecondition(headers, ours)) return 412;
  if (isFresh(headers, { ...ours })) return 304;
  const { range, 'if-range': condition } = headers;
  const holds =
    condition === undefined || condition === ours.etag || condition === ours['last-modified'];
  // A weak tag does not promise the same bytes, so parts under it may not fit together.
  if (!range?.startsWith('bytes=') || !holds || condition?.startsWith('W/') || size === 0)
    return 200;
  // The parser refuses a suffix that is longer than the file, which means all of it.
  const wanted = range.replace(
    /([=,] *-)(\d+)/g,
    (_all, start: string, count: string) => start + Math.min(Number(count), size),
  );
  const ranges = parseRanges(size, wanted, { combine: true });
  if (ranges === -1) return 416;
  // Several parts may be answered with the whole.
  return ranges === -2 || ranges.length > 1 ? 200 : ranges[0];
}

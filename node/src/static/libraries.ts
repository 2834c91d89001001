// Loaded at the first use, since the list of content types is large.
/* eslint-disable @typescript-eslint/no-require-imports -- For that reason. */

import type { IncomingHttpHeaders } from 'node:http';

type Ranges = { start: number; end: number }[] & { type: string };

export interface Libraries {
  contentType: (extension: string) => string | false;
  isFresh: (request: IncomingHttpHeaders, response: Record<string, unknown>) => boolean;
  /** -1 if no range is within the size, and -2 if the header is malformed. */
  parseRanges: (size: number, header: string, options: { combine: true }) => Ranges | -1 | -2;
}

export const loadLibraries = (): Libraries => ({
  contentType: (require('mime-types') as Libraries).contentType,
  isFresh: require('fresh') as Libraries['isFresh'],
  parseRanges: require('range-parser') as Libraries['parseRanges'],
});

// Once a response has a length, Node decodes the bytes of its Content-Disposition as UTF-8, after it
// has checked them. Written as latin1, U+010D and U+010A would then end the line.

/** Not U+FFFD, which stands for a byte that is lost already, and is left as Node sends it. */
const WIDE = /[\u0100-\ufffc\ufffe\uffff]/;
const NOT_ASCII = /[\u0080-\uffff]/;
const LENGTH = /^content-length:(.*)/i;
const DISPOSITION = /^content-disposition:/i;

const asUtf8 = (line: string): string => Buffer.from(line).toString('latin1');

/** A head that loses nothing as latin1. */
export function narrowed(head: string): string {
  if (!WIDE.test(head)) return head;
  return head
    .split('\r\n')
    .map((line) => (WIDE.test(line) ? asUtf8(line) : line))
    .join('\r\n');
}

/** The same, with the bytes that the program gave. `hadLength` is from before Node made the head. */
export function undecoded(head: string, hadLength: boolean): string {
  if (!NOT_ASCII.test(head)) return head;
  let hasLength = hadLength;
  const lines = head.split('\r\n').map((line) => {
    const length = LENGTH.exec(line);
    if (length) hasLength = Number(length[1]) > 0;
    return WIDE.test(line) || (hasLength && DISPOSITION.test(line)) ? asUtf8(line) : line;
  });
  return lines.join('\r\n');
}

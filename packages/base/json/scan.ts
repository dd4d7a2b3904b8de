/** This is deeper than any real schema, and shallow enough for every recursive reader. */
export const MAX_JSON_DEPTH = 256;
/** Objects and arrays in one document. Each costs far more memory than its two bytes. */
const MAX_JSON_CONTAINERS = 1_000_000;

/** JSON that is too deep or has too many parts. */
export class JsonBoundError extends SyntaxError {}

/** Offsets into a text; `end` is exclusive. */
export interface Span {
  start: number;
  end: number;
}

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const COMMA = 0x2c;
const COLON = 0x3a;
const SPACE = 0x20;
/** Setting this bit turns a square bracket into the matching brace. */
const BRACE_BIT = 0x20;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;

export function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at !== -1; at = text.indexOf('"', at + 1)) {
    let before = at - 1;
    while (text.charCodeAt(before) === BACKSLASH) before--;
    if ((at - before) % 2 === 1) return at;
  }
  return text.length;
}

export function trimmedSpan(text: string, start: number, end: number): Span {
  while (start < end && text.charCodeAt(start) <= SPACE) start++;
  while (end > start && text.charCodeAt(end - 1) <= SPACE) end--;
  return { start, end };
}

/**
 * The items of the array at `start`, or an object's keys and values in turn. It checks only the bounds, so the
 * result means something only for text that `JSON.parse` accepts.
 */
export function childSpans(text: string, start: number): Span[] {
  const spans: Span[] = [];
  let depth = 0;
  let containers = 0;
  let from = start + 1;
  for (let at = start; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) {
      at = closingQuote(text, at);
    } else if ((code | BRACE_BIT) === OPEN_BRACE) {
      if (++depth > MAX_JSON_DEPTH) throw new JsonBoundError(`is nested more than ${MAX_JSON_DEPTH} levels deep`);
      if (++containers > MAX_JSON_CONTAINERS)
        throw new JsonBoundError(`has more than ${MAX_JSON_CONTAINERS} objects and arrays`);
    } else if ((code | BRACE_BIT) === CLOSE_BRACE) {
      if (--depth > 0) continue;
      const last = trimmedSpan(text, from, at);
      if (last.end > last.start) spans.push(last);
      break;
    } else if (depth === 1 && (code === COMMA || code === COLON)) {
      const span = trimmedSpan(text, from, at);
      if (span.end === span.start) throw new SyntaxError(`a value is missing at position ${at}`);
      spans.push(span);
      from = at + 1;
    }
  }
  return spans;
}

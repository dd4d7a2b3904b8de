/* Sizes are in quarters of a token, which is what one ASCII character counts. */
const QUARTERS_PER_TOKEN = 4;
const ALPHABET_QUARTERS = 2;
const FIRST_NON_ASCII = 0x80;
/** Alphabets end here. Above are Chinese, Japanese, Korean and symbols, at about a token for each UTF-16 unit. */
const FIRST_IDEOGRAPH = 0x1000;

const BACKSLASH = 0x5c;
const LETTER_U = 0x75;

function quartersOfUnit(unit: number): number {
  if (unit < FIRST_NON_ASCII) return 1;
  return unit < FIRST_IDEOGRAPH ? ALPHABET_QUARTERS : QUARTERS_PER_TOKEN;
}

/** The same sizes for UTF-8, where a character's first byte tells its range. */
function quartersOfByte(byte: number): number {
  if (byte < FIRST_NON_ASCII) return 1;
  if (byte < 0xc0) return 0;
  if (byte <= 0xe0) return ALPHABET_QUARTERS;
  return byte < 0xf0 ? QUARTERS_PER_TOKEN : 2 * QUARTERS_PER_TOKEN;
}

const PUNCTUATION = Uint8Array.from({ length: FIRST_NON_ASCII }, (_, code) =>
  Number(/[!-/:-@[-`{-~]/.test(String.fromCharCode(code))),
);

/** JSON and code are denser than prose: each run of punctuation is a token, and so is what stands between two runs. */
function tokensOf(quarters: number, punctuationRuns: number): number {
  return Math.max(Math.ceil(quarters / QUARTERS_PER_TOKEN), 2 * punctuationRuns - 1);
}

/** Estimates one piece of a stream, which is at least a token unless it is empty. */
export function tokensOfText(text: string): number {
  let quarters = 0;
  let runs = 0;
  for (let at = 0, wasMark = 0; at < text.length; at++) {
    const unit = text.charCodeAt(at);
    const isMark = PUNCTUATION[unit] ?? 0;
    quarters += quartersOfUnit(unit);
    runs += isMark & ~wasMark;
    wasMark = isMark;
  }
  return tokensOf(quarters, runs);
}

/** The same estimate for the inside of a JSON string whose bytes were read as Latin-1, without decoding it. */
export function tokensOfWritten(latin1: string, start: number, end: number): number {
  let quarters = 0;
  let runs = 0;
  for (let at = start, wasMark = 0; at < end; at++) {
    let code = latin1.charCodeAt(at);
    const isEscape = code === BACKSLASH;
    if (isEscape) code = latin1.charCodeAt(++at);
    if (isEscape && code === LETTER_U) {
      code = Number.parseInt(latin1.slice(at + 1, at + 5), 16);
      quarters += quartersOfUnit(code);
      at += 4;
    } else quarters += quartersOfByte(code);
    const isMark = PUNCTUATION[code] ?? 0;
    runs += isMark & ~wasMark;
    wasMark = isMark;
  }
  return tokensOf(quarters, runs);
}

import { setImmediate } from 'node:timers/promises';
import { serveRequests } from '../base/threads.ts';
import type { CountJob } from './count-tokens.ts';

/** Jobs take turns of about this much text, so a short prompt never waits for a long one to finish. */
const TURN_CHARACTERS = 16_384;
/** Merging one unbroken run is slow, so a longer slice is bounded by its bytes instead. */
const MAX_SLICE_CHARACTERS = 65_536;
/** The end of a word or a number. No token spans one, so the slices' counts add up exactly. */
const TOKEN_BOUNDARY = /\p{L}(?![\p{L}\p{M}'])|\p{N}(?!\p{N})/gu;
const SPECIAL_TOKENS_AS_TEXT = { disallowedSpecial: new Set<string>() };

const ENCODINGS = {
  o200k_base: () => import('gpt-tokenizer/encoding/o200k_base'),
  cl100k_base: () => import('gpt-tokenizer/encoding/cl100k_base'),
};

function* slicesOf(texts: string[]): Generator<string> {
  for (const text of texts) {
    for (let start = 0, end = 0; start < text.length; start = end) {
      TOKEN_BOUNDARY.lastIndex = start + TURN_CHARACTERS;
      end = TOKEN_BOUNDARY.test(text) ? TOKEN_BOUNDARY.lastIndex : text.length;
      yield text.slice(start, end);
    }
  }
}

/** Gives up, with undefined, once the asker has stopped waiting. */
async function count({ texts, encoding, deadlineMs }: CountJob): Promise<number | undefined> {
  const { countTokens } = await ENCODINGS[encoding]();
  let tokens = 0;
  let charactersThisTurn = 0;
  for (const slice of slicesOf(texts)) {
    if (Date.now() > deadlineMs) return undefined;
    tokens +=
      slice.length > MAX_SLICE_CHARACTERS ? Buffer.byteLength(slice) : countTokens(slice, SPECIAL_TOKENS_AS_TEXT);
    charactersThisTurn += slice.length;
    if (charactersThisTurn >= TURN_CHARACTERS) {
      charactersThisTurn = 0;
      await setImmediate();
    }
  }
  return tokens;
}

serveRequests(count);

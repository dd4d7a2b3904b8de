import { Thread } from '../base/threads.ts';
import { within } from '../base/waiting.ts';

export type Encoding = 'o200k_base' | 'cl100k_base';

export interface CountJob {
  texts: string[];
  encoding: Encoding;
  deadlineMs: number;
}

const MAX_WAITING_JOBS = 1_024;
const MAX_WAITING_CHARACTERS = 64 * 1024 * 1024;
const MAX_COUNT_MS = 10_000;

const THREAD = { name: 'The tokenizer', module: '#dist/packages/pricing/count-worker.js', isBackground: true };

/** The gateways of one process share the thread, since its vocabularies are large and it keeps nothing of a call. */
let thread: Thread<CountJob, number | undefined> | undefined;
let waitingJobs = 0;
let waitingCharacters = 0;

/**
 * The tokens in all the texts, never too few, counted off the main thread. Rejects when too much is waiting or the
 * count takes too long.
 */
export async function countTokens(texts: string[], encoding: Encoding): Promise<number> {
  const characters = texts.reduce((sum, text) => sum + text.length, 0);
  if (waitingJobs >= MAX_WAITING_JOBS || waitingCharacters + characters > MAX_WAITING_CHARACTERS) {
    throw new Error('The tokenizer has too much text waiting');
  }
  if (thread === undefined || thread.ended) thread = new Thread(THREAD);
  waitingJobs += 1;
  waitingCharacters += characters;
  try {
    const tokens = await within(thread.ask({ texts, encoding, deadlineMs: Date.now() + MAX_COUNT_MS }), MAX_COUNT_MS);
    if (tokens === undefined) throw new Error(`Counting tokens took over ${MAX_COUNT_MS} ms`);
    return tokens;
  } finally {
    waitingJobs -= 1;
    waitingCharacters -= characters;
  }
}

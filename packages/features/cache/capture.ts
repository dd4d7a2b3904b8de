import { wantedOutput } from '../../pipeline/attempt/demand.ts';
import type { AnswerStream, AttemptReport, ModelCall } from '../../pipeline/call.ts';
import type { Entry } from './entries.ts';
import type { Slot } from './slot.ts';

/** A larger answer passes through and is not kept. */
const MAX_ENTRY_BYTES = 8 * 1024 * 1024;

const OUTPUT_LIMIT_HEADER = 'x-tollgate-max-output-tokens';
const KEPT_HEADERS = ['x-tollgate-provider', 'x-tollgate-model', 'x-tollgate-adjusted', OUTPUT_LIMIT_HEADER];

/** In every dialect and every choice. An answer's own text cannot match, since its quotes are escaped. */
const AT_OUTPUT_LIMIT = /"(?:finish_reason|stop_reason|reason)"\s*:\s*"(?:length|max_tokens|max_output_tokens)"/;
const ENDED_IN_ERROR = /"finish_reason"\s*:\s*"(?:error|abort)"/;

/** Whether a low budget, which the key does not cover, lowered the output limit. */
function wasFitted(call: ModelCall, attempts: AttemptReport[]): boolean {
  const sent = Number(call.tally.headers[OUTPUT_LIMIT_HEADER] ?? Infinity);
  return attempts.some(({ target }) => sent < wantedOutput(call, target));
}

/** The entry for an answer that may be kept. */
export function entryOf({ id, call }: Slot, body: Buffer, attempts: AttemptReport[]): Entry | undefined {
  if (body.length > MAX_ENTRY_BYTES) return undefined;
  const text = body.toString('latin1');
  const answered = attempts.filter(({ ending }) => ending.status === 'ok');
  if (ENDED_IN_ERROR.test(text) || (wasFitted(call, answered) && AT_OUTPUT_LIMIT.test(text))) return undefined;
  const facts = {
    isStream: call.request.stream,
    headers: Object.fromEntries(Object.entries(call.tally.headers).filter(([name]) => KEPT_HEADERS.includes(name))),
    costMicros: 0,
    tokens: 0,
  };
  for (const { costMicros, meter } of answered) {
    facts.costMicros += costMicros;
    facts.tokens += meter === undefined ? 0 : meter.usage.inputTokens + meter.usage.outputTokens;
  }
  return { id, storedAt: Date.now(), facts, body };
}

/** Passes a stream on as it comes. `onEnd` gets its bytes only if it was whole, and small enough to keep. */
export function captured(stream: AnswerStream, onEnd: (body: Buffer | undefined) => Promise<void>): AnswerStream {
  return {
    get failed(): boolean {
      return stream.failed;
    },
    async *[Symbol.asyncIterator]() {
      const pieces: Buffer[] = [];
      let sizeBytes = 0;
      let body: Buffer | undefined;
      try {
        for await (const piece of stream) {
          sizeBytes += Buffer.byteLength(piece);
          if (sizeBytes <= MAX_ENTRY_BYTES) pieces.push(Buffer.from(piece));
          else pieces.length = 0;
          yield piece;
        }
        if (!stream.failed && sizeBytes <= MAX_ENTRY_BYTES) body = Buffer.concat(pieces);
      } finally {
        await onEnd(body);
      }
    },
  };
}

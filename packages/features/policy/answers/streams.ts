import type { Bytes } from '../../../dialects/wire.ts';
import type { AnswerStream } from '../../../pipeline/call.ts';

/** A stream of other chunks, which has failed if `source` has. */
export function derivedStream(source: AnswerStream, chunks: () => AsyncIterator<Bytes>): AnswerStream {
  return {
    get failed(): boolean {
      return source.failed;
    },
    [Symbol.asyncIterator]: chunks,
  };
}

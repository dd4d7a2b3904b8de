/** Keeps what redaction swapped out of a line, so that the vendor's answer can have it back on a later day. */
import type { ModelCall } from '../../pipeline/call.ts';
import { Vault } from '../placeholders.ts';
import { restoreBody } from '../restore-answer.ts';
import type { PlannedLine } from './batch.ts';

interface Swapped {
  values: [placeholder: string, value: string][];
  /** The answer's text is JSON. */
  isStructured: boolean;
}

export function swappedOf({ swapped, request, incoming }: ModelCall): string | undefined {
  if (!swapped?.size || incoming.operation.answerKind !== 'text') return undefined;
  return JSON.stringify({
    values: [...swapped],
    isStructured: request.body.contentSummary.structured,
  } satisfies Swapped);
}

/** `answer` is the JSON of the line's own answer, without the result that wraps it. */
export function restoreAnswer({ swapped }: Pick<PlannedLine, 'swapped'>, answer: string): string {
  if (swapped === undefined) return answer;
  const { values, isStructured }: Swapped = JSON.parse(swapped);
  return restoreBody(answer, new Vault((value) => value, values), isStructured);
}

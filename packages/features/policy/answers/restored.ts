import type { DialectName } from '../../../dialects/wire.ts';
import { type Answer, derivedStream } from '../../../pipeline/outcome.ts';
import type { Vault } from '../../placeholders.ts';
import { restoreBody } from '../../restore-answer.ts';
import { StreamRestorer } from './restore-stream.ts';

/** The answer with its swapped values again. A stream's vault may still fill while it is read. */
export function restoredAnswer(dialect: DialectName, answer: Answer, vault: Vault, isStructured: boolean): Answer {
  if ('body' in answer)
    return vault.isEmpty ? answer : { body: restoreBody(answer.body.toString(), vault, isStructured) };
  const stream = derivedStream(answer.stream, async function* () {
    const restorer = new StreamRestorer(dialect, vault, isStructured);
    for await (const chunk of answer.stream) {
      const ready = restorer.push(chunk);
      if (ready.length > 0) yield ready;
    }
    const rest = restorer.end();
    if (rest.length > 0) yield rest;
  });
  return { stream };
}

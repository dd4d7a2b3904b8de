import { text } from 'node:stream/consumers';
import { JsonNode } from '../../base/json/node.ts';
import { policyOf } from '../../config/schema/policy.ts';
import { EVENT_END, parseEvent } from '../../dialects/shared/sse.ts';
import type { Services } from '../../pipeline/call.ts';
import { labelsOf } from '../../pipeline/callers/labels.ts';
import { type Answer, type AnswerStream, streamOf } from '../../pipeline/outcome.ts';
import type { ReadBack } from '../read-back.ts';
import { outputsOfBody } from './answers/outputs.ts';
import { restoredAnswer } from './answers/restored.ts';
import { Guardrail } from './guardrail.ts';
import type { ResponseStore } from './history/store.ts';
import type { SwappedValues } from './history/swapped.ts';
import { maySwap, rulesOf } from './redaction/rules.ts';

const DIALECT = 'responses';
const CLOSING_EVENT = /^response\.(?:completed|incomplete)$/;

/** A poll of a response that has written nothing yet need not trouble the webhook. */
function mayHaveOutputs(answer: Answer): boolean {
  return 'stream' in answer || outputsOfBody(DIALECT, answer.body).length > 0;
}

function typeOf(event: string): string {
  return JsonNode.tryParse(parseEvent(event).data)?.get('type').asString() ?? '';
}

/**
 * A guardrail is shown a stream's deltas and its closing response. Where a resumed stream has no such response, a `.done`
 * event could repeat text from before its first delta, which nobody has judged.
 */
async function judgedEventsOf(stream: AnswerStream): Promise<AnswerStream> {
  const events = (await text(stream)).split(EVENT_END).filter(Boolean);
  // The closing event comes last, so a search from the end leaves the others unparsed.
  const isWhole = events.findLast((event) => CLOSING_EVENT.test(typeOf(event))) !== undefined;
  const judged = isWhole ? events : events.filter((event) => !typeOf(event).endsWith('.done'));
  return streamOf([judged.map((event) => event + EVENT_END).join('')], stream);
}

/** Has a stored answer judged, and puts back the values that were swapped out of a background call. */
export function readingBack(services: Services, responses: ResponseStore, swapped: SwappedValues): ReadBack {
  return {
    async show(reader, id, answer) {
      const { requestId, caller, headers } = reader;
      const { redaction, guardrail } = policyOf(caller.tenantSettings);
      const rules = redaction ? rulesOf(redaction) : [];
      if (guardrail?.check.includes('output') && mayHaveOutputs(answer)) {
        const judged = {
          incoming: reader,
          routes: services.current.routes,
          labels: labelsOf(services, requestId, caller, headers),
          request: { dialect: DIALECT, body: { bytes: Buffer.from(JSON.stringify({ id })) } } as const,
        };
        answer = await new Guardrail(services, judged, guardrail, rules, () => {}).checkOutput(answer);
        if ('stream' in answer) answer = { stream: await judgedEventsOf(answer.stream) };
      }
      const kept = maySwap(rules) && mayHaveOutputs(answer) ? await swapped.find(caller, id) : undefined;
      return kept === undefined ? answer : restoredAnswer(DIALECT, answer, kept.vault, kept.isStructured);
    },

    async forget(caller, responseId) {
      const { redaction, retention } = policyOf(caller.tenantSettings);
      if (redaction) await swapped.remove(caller.tenant, responseId);
      return retention?.content === true && responses.remove(caller.tenant, responseId);
    },
  };
}

/** What must happen before a caller sees a stored response, whole or as events. */
import { JsonNode } from '../../base/json/node.ts';
import { isPending } from '../../dialects/responses/facts.ts';
import { interruptionEvent } from '../../dialects/responses/failure.ts';
import { EVENT_END, parseEvent, SseFramer } from '../../dialects/shared/sse.ts';
import { jobIdOf, SETTLE_WAIT_MS } from '../../pipeline/attempt/background-job.ts';
import type { Services } from '../../pipeline/call.ts';
import { recordShown } from '../../pipeline/objects/shown.ts';
import { type AnswerStream, derivedStream } from '../../pipeline/outcome.ts';
import type { Owned } from './access.ts';
import { withErrorsForTenant } from './failures.ts';

/** Only these events can show an object, an error or the response's end. Quotes inside a text are escaped. */
const NOTABLE = /"(?:response|item|annotation|error)"/;

/**
 * Takes a response or one of its events. It records the objects in it, and has a background response that has ended charged
 * at once. Gives the text to show in its place, if that differs.
 */
export async function takeIn(services: Services, owned: Owned, json: JsonNode): Promise<string | undefined> {
  const { tenant } = owned.call.caller;
  const response = json.get('response').optional() ?? json;
  await recordShown(services, tenant, owned.provider, 'responses', [json]);
  if (response.get('background').value === true && !isPending(response))
    await services.jobs.hurry(tenant, jobIdOf(owned.id), SETTLE_WAIT_MS);
  return withErrorsForTenant(services, owned.provider, json);
}

async function takeInEvents(services: Services, owned: Owned, events: Buffer): Promise<string> {
  let text = '';
  for (const block of events.toString().split(EVENT_END).filter(Boolean)) {
    const event = NOTABLE.test(block) ? parseEvent(block) : undefined;
    const json = event && JsonNode.tryParse(event.data);
    const changed = json && (await takeIn(services, owned, json));
    const name = event?.name === undefined ? '' : `event: ${event.name}\n`;
    text += (changed === undefined ? block : `${name}data: ${changed}`) + EVENT_END;
  }
  return text;
}

export function resumedStream(services: Services, owned: Owned, chunks: AsyncIterable<Buffer>): AnswerStream {
  const result = { failed: false };
  return derivedStream(result, async function* () {
    const framer = new SseFramer();
    try {
      for await (const chunk of chunks) yield await takeInEvents(services, owned, framer.push(chunk));
      yield await takeInEvents(services, owned, framer.end());
    } catch {
      result.failed = true;
      yield interruptionEvent();
    }
  });
}

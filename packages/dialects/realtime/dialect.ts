import { randomUUID } from 'node:crypto';
import type { Dialect, Inspect, OutputReader } from '../dialect.ts';
import { errorEvent } from '../shared/openai.ts';
import { outputsOfItem } from '../shared/outputs.ts';

export function newEventId(): string {
  return `event_${randomUUID().replaceAll('-', '')}`;
}

/** A session may hear and speak at any time, so its price must cover both. */
const inspect: Inspect = ({ contentSummary: { priceFactors } }) => {
  priceFactors.audioInput = true;
  priceFactors.audioOutput = true;
  return {};
};

/** An answer is the `response` of a `response.done`, in which speech comes with its transcript. */
const outputs: OutputReader = {
  outputsOf: (answer) =>
    answer
      .get('output')
      .asArray()
      .flatMap((item) => {
        const parts = item.get('content').asArray();
        const spoken = parts.flatMap((part) => part.get('transcript').asString() ?? []);
        return [...outputsOfItem(item), ...spoken.map((text) => ({ type: 'text' as const, text }))];
      }),
  contentOf: () => ({ deltas: [], ended: [] }),
};

/** OpenAI's Realtime. A request is one of the caller's events, with the session's alias added as `model`. */
export const realtime: Dialect = {
  inspect,
  errorBody: (error) => JSON.stringify({ type: 'error', event_id: newEventId(), error }),
  errorEvent,
  outputs,
};

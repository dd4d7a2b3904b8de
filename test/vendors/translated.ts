import { plan, readBySdk, relayed, STREAM_TARGETS } from '../support/exchanges.ts';
import type { Json } from '../support/json.ts';
import type { Wire } from '../support/vendors/vendor.ts';
import { WRITERS, type Written } from './written-answers.ts';

/** The key of `STREAM_TARGETS` for each format. */
export const APIS = {
  chat: 'openai-chat',
  responses: 'openai-responses',
  messages: 'anthropic-messages',
  gemini: 'gemini',
  converse: 'bedrock-converse',
} as const;

/** What a caller of `dialect` gets for these bytes of a vendor's. */
export function bodyFor(dialect: string, api: string, frames: Wire['frames'], stream: boolean): string {
  const exchange = plan(dialect, { stream }, STREAM_TARGETS[api]);
  return stream ? relayed(exchange, frames).text : exchange.readAnswer(Buffer.from(frames.join(''))).body.toString();
}

/** The answer as the dialect's official SDK gives it. */
export async function translated(
  dialect: string,
  format: keyof typeof APIS,
  written: Written,
  stream: boolean,
): Promise<Json> {
  const body = bodyFor(dialect, APIS[format], WRITERS[format](written, stream).frames, stream);
  return (await readBySdk(dialect, body, stream)).answer;
}

import { describe, expect, it } from 'vitest';
import { CHAT, chatBody } from '../support/cases.ts';
import { testClock } from '../support/clock.ts';
import { streamEvents } from '../support/json.ts';
import { type Exchange, hasRecordings, recordings, responseBytes } from '../support/recordings.ts';
import { splitBytes } from '../support/split.ts';
import { inPieces } from '../support/vendors/server.ts';
import { CHAT_APIS, type Recorded, readRecorded } from './recorded.ts';
import { DIALECT_NAMES, Rig, targetOf } from './rig.ts';

const clock = testClock();
const rig = new Rig({
  clock: () => clock,
  aliases: { chat: targetOf('openai', { endpoint: 'chat' }), responses: targetOf('openai', { endpoint: 'responses' }) },
});

const ALIASES: Record<string, string> = {
  'openai-chat': 'chat',
  'openai-compatible': 'compatible',
  'openai-responses': 'responses',
  'openai-embeddings': 'openai',
  'anthropic-messages': 'anthropic',
  gemini: 'gemini',
  'bedrock-converse': 'bedrock',
};
const OWN_DIALECTS: Record<string, string> = {
  'openai-chat': 'chat',
  'openai-compatible': 'chat',
  'openai-responses': 'responses',
  'anthropic-messages': 'messages',
};
const FINISHES: Record<string, string> = {
  length: 'length',
  max_tokens: 'length',
  max_output_tokens: 'length',
  MAX_TOKENS: 'length',
  SAFETY: 'filtered',
};

const has = (exchange: Exchange, trait: string) => exchange.traits.includes(trait);
const chats = CHAT_APIS.flatMap((api) => recordings(api));
const forEachDialect = (exchanges: Exchange[]) =>
  exchanges.flatMap((exchange) => DIALECT_NAMES.map((dialect, seed) => ({ id: exchange.id, exchange, dialect, seed })));
const parsed = (calls: Recorded['calls']) => calls.map((call) => [call.name, JSON.parse(call.arguments || '{}')]);

/** Each seed cuts the bytes in other places. Returns the alias that reaches the recording's API. */
function replay(exchange: Exchange, seed = 0): string {
  const { status, contentType } = exchange.response;
  const frames = splitBytes(responseBytes(exchange), seed, [100, 1_000, 100_000][seed]);
  rig.vendors.next({ wire: { status, contentType, frames }, send: inPieces() });
  return ALIASES[exchange.api] as string;
}

/** Recorded with a bad key, whatever the status. */
function isBadKey({ response }: Exchange): boolean {
  return response.status === 401 || /API_KEY_INVALID|security token/.test(response.body ?? '');
}

describe.skipIf(!hasRecordings)('recorded traffic', () => {
  // A background request is answered with a receipt.
  const answers = chats.filter(
    (exchange) => !has(exchange, 'error') && !has(exchange, 'count-tokens') && !exchange.request.body?.background,
  );
  const charges = new Map<string, object>();

  it.each(forEachDialect(answers))('$id reaches a $dialect caller intact', async ({ exchange, dialect, seed }) => {
    const recorded = readRecorded(exchange);
    const model = replay(exchange, seed);
    const stream = has(exchange, 'stream');
    const passesThrough = OWN_DIALECTS[exchange.api] === dialect;
    if (passesThrough && !recorded.finish) {
      // Snowflake names no finish reason, which the SDK's stream helper refuses from any server.
      const reply = await rig.post(CHAT, chatBody(model, { stream, stream_options: { include_usage: true } }));
      expect(streamEvents(reply.text)).toEqual(streamEvents(exchange.response.body ?? ''));
      return;
    }
    const answer = await rig.ask(dialect, { model, stream });
    expect(answer.text).toBe(recorded.text);
    expect(parsed(answer.calls)).toEqual(parsed(recorded.calls));
    expect(new Set(answer.calls.map((call) => call.id)).size).toBe(recorded.calls.length);
    expect(answer.finish).toBe(FINISHES[recorded.finish] ?? (recorded.calls.length > 0 ? 'tools' : 'stop'));
    if (!recorded.tokens) return;
    const billed = { ...recorded.tokens, ...recorded.billed };
    // Azure's Grok reports more cached tokens than input, which Anthropic's fields cannot say.
    const input = dialect === 'messages' ? Math.max(billed.input, billed.cached) : billed.input;
    expect(answer.usage).toEqual(passesThrough ? recorded.tokens : { ...billed, input });
    charges.set(rig.requestId, { status: 'ok', inputTokens: billed.input, outputTokens: billed.output });
  });

  it('leaves the billed tokens of those answers in the ledger', async ({ skip }) => {
    skip(charges.size === 0, 'no answer was replayed');
    expect(Object.fromEntries(await rig.ledger())).toMatchObject(Object.fromEntries(charges));
  });

  const errors = chats.filter((exchange) => exchange.response.status !== 200 && !has(exchange, 'count-tokens'));

  it.each(forEachDialect(errors))('$id gives a $dialect caller the right status', async ({ exchange, dialect }) => {
    const error = await rig.ask(dialect, { model: replay(exchange) }).catch((thrown) => thrown);
    // A 429 cools its target, which would keep the next case from the vendor.
    if (error.status === 429) clock.advance(Number(rig.headers.get('retry-after')) * 1_000);
    expect(rig.vendors.last.prompt, 'the mock accepted the request').toBeDefined();
    const code = error.code ?? error.error?.error?.code;
    if (isBadKey(exchange)) expect([error.status, code]).toEqual([502, 'provider_rejected_credentials']);
    else if (exchange.response.status === 429) expect([error.status, code]).toEqual([429, 'provider_rate_limited']);
    else expect(error.status).toBe(exchange.response.status);
    const delay = /"retryDelay": "(\d+)s"/.exec(exchange.response.body ?? '')?.[1];
    if (delay) expect(rig.headers.get('retry-after')).toBe(delay);
  });

  const broken = chats.filter((exchange) => has(exchange, 'stream-error'));

  it.each(forEachDialect(broken))('$id makes the $dialect SDK throw', async ({ exchange, dialect, seed }) => {
    await expect(rig.ask(dialect, { model: replay(exchange, seed), stream: true })).rejects.toThrow();
    expect(await rig.rows()).toMatchObject([{ status: 'failed' }]);
  });

  it.each(recordings('openai-embeddings'))('$id replays on the embeddings route', async (exchange) => {
    const reply = await rig.post('/v1/embeddings', { model: replay(exchange), input: 'Hello' });
    expect(reply.status).toBe(exchange.response.status);
    if (reply.status !== 200) return;
    expect(reply.text).toBe(exchange.response.body);
    expect(await rig.rows()).toMatchObject([{ inputTokens: reply.body.usage.prompt_tokens, estimated: false }]);
  });

  it.each(chats.filter((exchange) => has(exchange, 'count-tokens')))(
    '$id replays on the count route',
    async (exchange) => {
      const body = { model: replay(exchange), messages: [{ role: 'user', content: 'Hello' }] };
      const reply = await rig.post('/v1/messages/count_tokens', body);
      expect(rig.vendors.last.path).toMatch(/count.?tokens/i);
      expect(reply.status).toBe(exchange.response.status);
    },
  );
});

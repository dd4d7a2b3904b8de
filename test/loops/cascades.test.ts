import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { DIALECTS, routes } from '../dialects/rig.ts';
import { CHAT, chatBody, FREE_INPUT, keyOf, outcomeOf } from '../support/cases.ts';
import { type Gateway, startGateway } from '../support/gateway.ts';
import type { Json } from '../support/json.ts';
import {
  answer,
  completion,
  failWith,
  type MockProvider,
  type Script,
  sendJson,
  startMockProvider,
  usage,
} from '../support/mock-provider.ts';
import { times } from '../support/waiting.ts';
import { providerAt } from './support.ts';

const KEY = keyOf('acme');
/** 100 µ$ and 1,000 µ$. */
const SMALL = usage(5, 10);
const LARGE = usage(5, 100);

let mock: MockProvider;
let hooks: MockProvider;
let gateway: Gateway;

const caseOf = (request: Json): number => Number(request.messages[0].content);
const isHard = (index: number): boolean => index % 2 === 1;

beforeAll(async () => {
  mock = await startMockProvider();
  hooks = await startMockProvider(({ path, body }, response) => {
    if (path === '/tool') return response.end('done');
    sendJson(response, path === '/down' ? 503 : 200, { score: Number(body.answer.text) });
  });
  const targets = [
    { provider: 'mock', model: 'small', price: FREE_INPUT, cheap: true },
    { provider: 'mock', model: 'large', price: FREE_INPUT },
  ];
  const scored = (name: string) => [
    name,
    { targets, cascade: { scorer: { url: `${hooks.origin}/${name}`, minScore: 0.5 } } },
  ];
  const config = {
    providers: { mock: providerAt(mock, { api: 'openai-compatible' }) },
    models: {
      halves: { targets, cascade: {} },
      plain: { targets, cascade: {} },
      unsure: { targets, cascade: { escalateOn: [], minLogprob: -1 } },
      ...Object.fromEntries(['scored', 'down'].map(scored)),
    },
    tools: { act: { url: `${hooks.origin}/tool` } },
    tenants: {
      acme: { keys: { app: { secret: KEY, tools: ['act'] } } },
    },
  };
  gateway = await startGateway({ config });
});

beforeEach(() => {
  mock.requests.length = 0;
  mock.on('large', answer({ text: 'right', usage: LARGE }));
});

afterAll(() => Promise.all([gateway?.close(), mock.close(), hooks.close()]));

function ask(model: string, fields: object = {}, headers: Record<string, string> = {}) {
  return gateway.post(CHAT, KEY, chatBody(model, fields), headers);
}

/** A completion whose one choice has these further fields. */
function choosing(fields: object): Script {
  const whole: Json = completion({ text: 'draft', usage: SMALL });
  return (_, response) => sendJson(response, 200, { ...whole, choices: [{ ...whole.choices[0], ...fields }] });
}

const withLogprobs = (...values: number[]) =>
  choosing({ logprobs: { content: values.map((logprob) => ({ logprob })) } });

describe('a cascade', () => {
  it('bills both calls, and reports its rates (W8)', async () => {
    mock.on('small', (request, response) =>
      answer({ usage: SMALL, finishReason: isHard(caseOf(request.body)) ? 'length' : 'stop' })(request, response),
    );
    const replies = await times(
      100,
      (index) => ask('halves', { messages: [{ role: 'user', content: String(index) }] }),
      10,
    );
    expect(replies.slice(0, 2).map(({ headers }) => headers.get('x-tollgate-cost-micros'))).toEqual(['100', '1100']);
    expect(await gateway.calls({ model: 'halves' })).toHaveLength(150);
    expect(await gateway.spend({ model: 'halves' })).toMatchObject([{ calls: 150, costMicros: 60_000 }]);
    expect((await gateway.admin('/admin/cascades?model=halves')).body.data).toMatchObject([
      { drafts: 100, escalations: 50, escalationRate: 0.5, breakEvenRate: 0.9, randomBaseline: { gapClosed: 0.5 } },
    ]);
    expect((await gateway.cli('models', 'cascades', 'halves')).stdout).toMatch(
      /halves +100 +50 +50.0% +90.0% +0.060000 +0.100000 +50.0%/,
    );
  });

  const schema = { type: 'object', properties: { n: { type: 'integer' } }, required: ['n'] };
  const formatOf = (wanted: object) => ({
    response_format: { type: 'json_schema', json_schema: { name: 'a', schema: wanted } },
  });
  const tools = [{ type: 'function', function: { name: 'count', parameters: schema } }];
  const calling = (text: string) => answer({ toolCalls: [{ id: 'c', name: 'count', arguments: text }] });

  it.each<[string, string, string, Script, object?]>([
    ['accepted', 'a valid draft', 'plain', answer({ text: '{"n":1}' }), formatOf(schema)],
    ['escalated=schema', 'an invalid draft', 'plain', answer({ text: '{"n":"1"}' }), formatOf(schema)],
    [
      'escalated=schema',
      'a schema that cannot be used',
      'plain',
      answer({ text: '{}' }),
      formatOf({ $ref: '#/$defs/none' }),
    ],
    [
      'escalated=schema',
      'a pattern that does not end',
      'plain',
      answer({ text: `"${'a'.repeat(60)}!"` }),
      formatOf({ pattern: '^(a+)+$' }),
    ],
    ['accepted', 'a valid tool call', 'plain', calling('{"n":1}'), { tools }],
    ['escalated=schema', 'an invalid tool call', 'plain', calling('{}'), { tools }],
    ['escalated=schema', 'prose for JSON', 'plain', answer(), { response_format: { type: 'json_object' } }],
    ['escalated=truncation', 'a cut draft', 'plain', answer({ finishReason: 'length' })],
    ['escalated=refusal', 'a filtered draft', 'plain', answer({ finishReason: 'content_filter' })],
    ['escalated=refusal', 'a refusal', 'plain', choosing({ message: { role: 'assistant', refusal: 'No.' } })],
    ['accepted', 'a sure draft', 'unsure', withLogprobs(-0.1, -1.7)],
    ['escalated=logprob', 'an unsure draft', 'unsure', withLogprobs(-0.1, -2.1)],
    ['escalated=no-logprobs', 'a server without log-probabilities', 'unsure', answer()],
    ['accepted', 'a score at the minimum', 'scored', answer({ text: '0.5' })],
    ['escalated=score', 'a low score', 'scored', answer({ text: '0.49' })],
    ['escalated=scorer-failed', 'a scorer that is down', 'down', answer()],
    ['skipped=no-draft', 'a cheap target that is down', 'plain', failWith(503)],
    ['skipped=not-one-answer', 'two choices', 'plain', answer(), { n: 2 }],
  ])('says %s of %s', async (outcome, _, model, script, fields) => {
    mock.on('small', script);
    const { headers } = await ask(model, fields);
    expect(headers.get('x-tollgate-cascade')).toBe(outcome);
    expect(headers.get('x-tollgate-model')).toBe(outcome === 'accepted' ? 'small' : 'large');
  });

  it.each(routes(['unsure']))(
    'shows a $dialect caller only the answer that it keeps, stream $stream',
    async ({ dialect, ...asked }) => {
      const send = () =>
        DIALECTS[dialect].send({ url: gateway.url, apiKey: KEY, fetch }, asked, [DIALECTS[dialect].question(asked)]);
      mock.on('small', withLogprobs(-0.25));
      const kept = await send();
      expect(kept).toMatchObject({ text: 'draft', finish: 'stop', usage: { output: 10 } });
      expect(JSON.stringify(kept.raw)).not.toContain('-0.25');
      mock.on('small', withLogprobs(-3));
      expect((await send()).text).toBe('right');
      expect(mock.requests.map(({ body }) => body.logprobs)).toEqual([true, true, undefined]);
    },
  );

  it('never runs the tools of a draft that it rejects', async () => {
    mock.on('small', answer({ toolCalls: [{ id: 'c', name: 'act', arguments: '[' }] }));
    const { headers } = await ask('plain', {}, { 'x-tollgate-tools': 'act' });
    expect([headers.get('x-tollgate-model'), headers.get('x-tollgate-tools-run')]).toEqual(['large', null]);
  });

  it("keeps to the caller's caps, and passes on a refusal of the request itself", async () => {
    mock.on('small', answer({ finishReason: 'length' }));
    expect(outcomeOf(await ask('plain', {}, { 'x-tollgate-max-model-calls': '1' }))).toBe('429 budget_exceeded');
    mock.on('small', failWith(400));
    expect((await ask('plain')).status).toBe(400);
    expect(mock.seen('large')).toEqual([]);
  });
});

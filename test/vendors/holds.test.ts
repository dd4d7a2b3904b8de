import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import { describe, expect, it } from 'vitest';
import { holdRatesOf } from '../../packages/pipeline/meter/price.ts';
import { priceSheetFor } from '../../packages/pricing/index.ts';
import { planExchange } from '../../packages/providers/plan.ts';
import { plan, requestOf, sent, targetOf } from '../support/exchanges.ts';

const QUESTION = { role: 'user', content: 'hi' };
const many = <Item>(make: (index: number) => Item): Item[] => Array.from({ length: 50 }, (_, index) => make(index));
const sum = (texts: string[]): number => texts.reduce((tokens, text) => tokens + countTokens(text), 0);

describe('V3: a hold covers the words that the gateway adds', () => {
  const freeform = many((index) => ({ type: 'custom', name: `t${index}` }));
  const namespace = { type: 'namespace', name: 'q1z9'.repeat(13), tools: freeform };
  const instructions = many(() => ({ role: 'system', content: 'x' }));

  it.each([
    ['freeform tools', 'responses', { tools: freeform }],
    ["a namespace's name", 'responses', { tools: [namespace] }],
    [
      'tools that were added later',
      'responses',
      { input: [QUESTION, { type: 'additional_tools', tools: [namespace] }] },
    ],
    ['instructions in a user turn', 'messages', { messages: [QUESTION, ...instructions] }],
  ])('for %s', async (_name, dialect, fields) => {
    const target = targetOf('openai-compatible', { model: 'gpt-oss-120b' });
    const { messages, tools = [] } = (await sent(dialect, fields, target)).json;
    const billed = sum([
      ...messages.flatMap(({ content }) => [content].flat().map((part) => part.text ?? part)),
      ...tools.flatMap(({ function: { name, parameters } }) => [name, JSON.stringify(parameters)]),
    ]);
    const exchange = plan(dialect, fields, target);
    const { texts, otherTokens } = exchange.countable();
    expect(Math.min(exchange.inputTokenBound, sum(texts) + otherTokens)).toBeGreaterThanOrEqual(billed);
  });

  const properties = { city: { type: 'string', minLength: 1 } };
  const format = (schema: object) => ({ output_config: { format: { type: 'json_schema', schema } } });
  const tools = [{ name: 'weather', input_schema: { type: 'object' } }];

  it.each([
    ['claude-haiku-4-5', { messages: [QUESTION, { role: 'system', content: 'x' }], thinking: { type: 'adaptive' } }],
    ['claude-opus-5-5', { ...format({ type: 'object', properties }), temperature: 0.5 }],
    ['claude-opus-5-5', format({ type: 'object', additionalProperties: { type: 'string' } })],
    ['claude-opus-5-5', { tools, tool_choice: { type: 'any' } }],
  ])('since %s counts the prompt that it will be sent', async (model, fields) => {
    const target = targetOf('anthropic', { model });
    const { json, adjustments } = await sent('messages', fields, target);
    const counted = await plan('messages', fields, target).countExchange()?.request();
    expect(adjustments).not.toEqual([]);
    expect({ ...JSON.parse(String(counted?.body)), max_tokens: 4000 }).toEqual(json);
  });
});

describe('V16: a hold is priced at the tier that is sent', () => {
  const price = { input: 2, output: 10, tiers: { flex: 0.5, priority: 2 } };

  function heldOutputRate(dialect: string, fields: object, wire: ReturnType<typeof targetOf>): number {
    const request = requestOf(dialect, fields);
    const target = { ...wire, prices: priceSheetFor(wire.provider, wire.target) } as never;
    return holdRatesOf({ request, target, exchange: planExchange(request, wire) }, 100, 100).outputRate;
  }

  it.each([
    ['responses', { speed: 1 }],
    ['responses', { 'service tier': 1 }],
    ['messages', { speed: 'fast' }],
  ])('though a %s request also has %o, which is dropped', async (dialect, extra) => {
    const fields = { service_tier: 'priority', ...extra };
    const target = targetOf('gemini', { price });
    expect((await sent(dialect, fields, target)).json.serviceTier).toBe('priority');
    expect(heldOutputRate(dialect, fields, target)).toBe(20);
  });

  const claude = (bedrockApi?: string) =>
    targetOf('bedrock', { model: 'global.anthropic.claude-opus-5-5', price, profile: { bedrockApi } });

  it('though InvokeModel loses a cheaper one', async () => {
    const fields = { service_tier: 'flex' };
    expect((await sent('messages', fields, claude('invoke'))).adjustments).toEqual(['service_tier']);
    expect(heldOutputRate('messages', fields, claude('invoke'))).toBe(10);
  });

  it('and a Messages request keeps its tier at Bedrock, by Converse', async () => {
    expect((await sent('messages', { service_tier: 'flex' }, claude())).json.serviceTier).toEqual({ type: 'flex' });
  });
});

import { transformJSONSchema } from '@anthropic-ai/sdk/lib/transform-json-schema';
import { Ajv } from 'ajv';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { sent, targetOf } from '../support/exchanges.ts';
import type { Json } from '../support/json.ts';
import { accepted, submit } from './written.ts';

const OPUS = 'anthropic claude-opus-5-5';
const CONVERSE = 'bedrock global.anthropic.claude-sonnet-5-5';
const QUESTION = { role: 'user', content: 'hi' };
const PREFILLED = [QUESTION, { role: 'assistant', content: 'Él said: ' }];
const closed = (properties: object) => ({
  type: 'object',
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});
const AGE = {
  type: 'object',
  properties: { age: { type: 'integer', minimum: 0, description: 'Âge' } },
  required: ['age'],
};

const FORMATS = {
  chat: (schema: object) => ({ response_format: { type: 'json_schema', json_schema: { name: 'n', schema } } }),
  responses: (schema: object) => ({ text: { format: { type: 'json_schema', name: 'n', schema } } }),
  messages: (schema: object) => ({ output_config: { format: { type: 'json_schema', schema } } }),
};
const TOOLS = {
  chat: (name: string, parameters: object, strict?: boolean) => ({
    type: 'function',
    function: { name, parameters, strict },
  }),
  responses: (name: string, parameters: object, strict?: boolean) => ({ type: 'function', name, parameters, strict }),
  messages: (name: string, input_schema: object, strict?: boolean) => ({ name, input_schema, strict }),
};
const FORCED = {
  chat: { type: 'function', function: { name: 'f' } },
  responses: { type: 'function', name: 'f' },
  messages: { type: 'tool', name: 'f' },
};
const ROUTES = Object.keys(FORMATS).flatMap((caller) => [OPUS, CONVERSE].map((place) => [caller, place]));

function enforcedSchema(body: Json): Json {
  const text = body.outputConfig?.textFormat.structure.jsonSchema.schema;
  return text ? JSON.parse(text) : body.output_config?.format?.schema;
}

function toolsOf(body: Json): { schema: Json; strict?: boolean }[] {
  const tools = body.tools ?? body.toolConfig.tools.flatMap(({ toolSpec }) => toolSpec ?? []);
  return tools.map((tool) => ({ schema: tool.input_schema ?? tool.inputSchema.json, strict: tool.strict }));
}

describe.each(ROUTES)('V3: from %s to %s', (caller, place) => {
  const fittedAge = closed({ age: { type: 'integer', description: 'Âge\n\nIt must also match: {"minimum":0}' } });

  it('a schema with a minimum and an open object is fitted and named', async () => {
    const { body, named } = await accepted(
      caller,
      { ...FORMATS[caller](AGE), tools: [TOOLS[caller]('f', AGE, true)] },
      place,
    );
    expect([enforcedSchema(body), toolsOf(body)]).toEqual([fittedAge, [{ schema: fittedAge, strict: true }]]);
    expect(named).toEqual(['response_format.schema', 'tools.schema']);
  });

  it.each([
    ['a map', closed({ tags: { type: 'object', additionalProperties: { type: 'string' } } })],
    ['any value', closed({ value: {} })],
    ['itself', closed({ next: { $ref: '#' } })],
    [
      'a cycle',
      { ...closed({ a: { $ref: '#/$defs/a' } }), $defs: { a: { type: 'array', items: { $ref: '#/$defs/a' } } } },
    ],
  ])('a schema that holds %s is given whole, and not enforced', async (_, schema) => {
    const { body, named } = await accepted(
      caller,
      { ...FORMATS[caller](schema), tools: [TOOLS[caller]('f', schema, true)] },
      place,
    );
    expect([enforcedSchema(body), toolsOf(body), named]).toEqual([
      undefined,
      [{ schema }],
      ['response_format', 'strict'],
    ]);
    expect(body.system.at(-1).text).toContain(JSON.stringify(schema));
  });

  it('only as many tools stay strict as Claude takes', async () => {
    const tools = Array.from({ length: 22 }, (_, index) => TOOLS[caller](`f${index}`, closed({}), true));
    const { body, named } = await accepted(caller, { tools }, place);
    expect([toolsOf(body).filter(({ strict }) => strict).length, named]).toEqual([20, ['strict']]);
  });

  it('a forced tool is asked for in words', async () => {
    const { body, named } = await accepted(
      caller,
      { tools: [TOOLS[caller]('f', AGE)], tool_choice: FORCED[caller] },
      place,
    );
    expect([body.system.at(-1).text, named]).toEqual(['You must answer by calling the tool f.', ['tool_choice']]);
  });

  it('a prefill is followed by a request to continue', async () => {
    const { body, named } = await accepted(
      caller,
      { [caller === 'responses' ? 'input' : 'messages']: PREFILLED },
      place,
    );
    expect([body.messages.map(({ role }) => role), named]).toEqual([['user', 'assistant', 'user'], ['prefill']]);
  });
});

describe('V3: a model that takes it', () => {
  const forced = { tools: [TOOLS.chat('f', AGE)], tool_choice: 'required', reasoning_effort: 'low' };

  it.each([
    ['anthropic claude-haiku-5-5', { tool_choice: { type: 'any' }, thinking: { type: 'adaptive' } }, []],
    ['anthropic claude-haiku-4-5', { tool_choice: { type: 'any' } }, ['thinking']],
    ['bedrock us.anthropic.claude-sonnet-5', { toolConfig: { toolChoice: { any: {} } } }, ['thinking']],
  ])('gets a forced tool: %s', async (place, expected, names) => {
    expect(await accepted('chat', forced, place)).toMatchObject({ body: expected, named: names });
  });

  it('gets a prefill, without the white space at its end', async () => {
    const { body } = await accepted('chat', { messages: PREFILLED }, 'anthropic claude-haiku-4-5');
    expect(body.messages.at(-1)).toEqual({ role: 'assistant', content: [{ type: 'text', text: 'Él said:' }] });
  });
});

it.each([
  ['gemini gemini-3.7-flash', { messages: PREFILLED }, ['prefill']],
  ['gemini gemini-3.5-flash', { messages: PREFILLED }, []],
  ['gemini gemini-3.7-flash', { frequency_penalty: 1 }, ['frequency_penalty']],
  ['gemini gemini-2.5-flash', { ...FORMATS.chat(AGE), tools: [TOOLS.chat('f', AGE)] }, ['response_format']],
  ['gemini gemini-3.7-flash', { ...FORMATS.chat(AGE), tools: [TOOLS.chat('f', AGE)] }, []],
  [
    'bedrock us.amazon.nova-2-lite-v1:0',
    { ...FORMATS.chat(AGE), tools: [TOOLS.chat('f', AGE, true)] },
    ['response_format', 'strict'],
  ],
  [
    'bedrock us.meta.llama3-3-70b-instruct-v1:0',
    { tools: [TOOLS.chat('f', AGE)], tool_choice: 'required' },
    ['tool_choice'],
  ],
  [OPUS, { temperature: 0, top_k: 5 }, ['temperature', 'top_k']],
  [OPUS, { tools: [TOOLS.chat('f', { anyOf: [AGE, closed({})] })] }, ['tools.schema']],
])('V3: %s accepts what is written for %j', async (place, fields, names) => {
  expect((await accepted('chat', fields, place)).named).toEqual(names);
});

describe('V3: a request that passes through', () => {
  const invoked = (model: string) =>
    targetOf('bedrock', { model, profile: { bedrockApi: 'invoke' } }, { awsRegion: 'eu-west-1' });
  const body = (model: string, rest: string) => `{"model":"${model}", "max_tokens":4000, ${rest}}`;
  const messages = '"messages":[{"role":"user","content":"é"}]';

  it.each([
    [
      'claude-opus-5-5',
      `"thinking":{ "type":"adaptive" }, "output_config":{ "effort":"max" }, "temperature":1, ${messages}`,
    ],
    [
      'claude-opus-4-5',
      `"output_config":{ "effort":"low", "format":{"type":"json_schema","schema":${JSON.stringify(closed({ 2: { const: 1 } }), null, 1)}} }, ${messages}`,
    ],
    [
      'my-deployment',
      `"thinking":{ "type":"between_tools" }, "output_config":{ "effort":"max" }, "top_k":1, ${messages}`,
    ],
  ])('keeps its bytes where %s takes it', async (model, rest) => {
    const { text, named } = await accepted('messages', body('alias', rest), `anthropic ${model}`);
    expect([text, named]).toEqual([body(model, rest), []]);
  });

  it("of Claude Code's newest shape reaches an older model", async () => {
    const fields = {
      thinking: { type: 'adaptive', display: 'omitted' },
      output_config: { effort: 'low' },
      messages: [QUESTION, { role: 'system', content: 'Sé breve.', output_config: { effort: 'low' } }],
    };
    const { body, named } = await accepted('messages', fields, 'anthropic claude-haiku-4-5');
    expect(body).toEqual({
      model: 'claude-haiku-4-5',
      max_tokens: 4000,
      thinking: { type: 'enabled', display: 'omitted', budget_tokens: 2048 },
      messages: [QUESTION, { role: 'user', content: '<system-reminder>\nSé breve.\n</system-reminder>' }],
    });
    expect(named).toEqual(['thinking', 'output_config.effort', 'messages.role']);
  });

  it("is fitted together with a cloud's own changes", async () => {
    const open = closed({ value: {} });
    const fields = {
      output_format: { type: 'json_schema', schema: AGE },
      tools: [{ ...TOOLS.messages('f', open, true), eager_input_streaming: true }],
    };
    const { json } = await sent('messages', fields, invoked('us.anthropic.claude-opus-5'));
    expect([json.output_format, enforcedSchema(json).additionalProperties, json.tools[0].strict]).toEqual([
      undefined,
      false,
      undefined,
    ]);
  });

  it('stops thinking for a forced tool on Bedrock', async () => {
    const fields = {
      tools: [TOOLS.messages('f', AGE)],
      tool_choice: FORCED.messages,
      output_config: { effort: 'max' },
    };
    const { json, adjustments } = await sent('messages', fields, invoked('us.anthropic.claude-sonnet-5'));
    expect(json).toMatchObject({ tool_choice: FORCED.messages, thinking: { type: 'disabled' } });
    expect([json.output_config, adjustments]).toEqual([{ effort: 'high' }, ['thinking', 'output_config.effort']]);
  });

  it('is accepted by every model, whatever its settings', async () => {
    const maybe = (...values: unknown[]) => fc.constantFrom(undefined, ...values);
    const requests = fc.record({
      system: maybe('Règles', '', [], [{ type: 'text', text: 'Règles' }]),
      messages: fc.constantFrom(
        [QUESTION],
        [QUESTION, { role: 'assistant', content: 'A' }],
        [QUESTION, { role: 'system', content: [] }],
      ),
      thinking: maybe({ type: 'adaptive' }, { type: 'disabled' }, { type: 'between_tools' }),
      output_config: maybe(
        { effort: 'xhigh' },
        { effort: 'max', ...FORMATS.messages(AGE).output_config },
        FORMATS.messages({}).output_config,
      ),
      tools: fc.constant([TOOLS.messages('f', AGE, true)]),
      tool_choice: maybe({ type: 'any' }, FORCED.messages),
    });
    const models = fc.constantFrom(
      ...'haiku-4-5 opus-4-6 opus-4-8 sonnet-5 opus-5 fable-5-1 sonnet-5-5 opus-5-6'.split(' '),
    );
    const isAccepted = async (fields: object, model: string) =>
      void (await accepted('messages', fields, `anthropic claude-${model}`));
    await fc.assert(fc.asyncProperty(requests, models, isAccepted), { seed: 18, numRuns: 300 });
  });
});

describe('V3: any schema', () => {
  const { object: objects } = fc.letrec<{ any: Json; object: Json }>((tie) => ({
    any: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(
        { type: 'integer', minimum: 1, multipleOf: 1 },
        { type: 'string', maxLength: 9, format: 'color' },
        { type: 'string', pattern: '^(?!x)' },
        { type: 'array' },
        { allOf: [{ type: 'string' }, { type: 'string', minLength: 1 }] },
        { type: ['string', 'null'], enum: ['a', null] },
        { type: 'boolean', default: true, 'x-order': 1 },
      ),
      fc.record({ type: fc.constant('array'), items: tie('any'), maxItems: fc.constant(3) }),
      fc.record({ anyOf: fc.array(tie('any'), { minLength: 1, maxLength: 2 }) }),
      fc.record({ oneOf: fc.tuple(tie('any')) }),
      tie('object'),
    ),
    object: fc.record({
      type: fc.constant('object'),
      properties: fc.dictionary(fc.constantFrom('a', 'type', 'minimum'), tie('any'), { minKeys: 1 }),
    }),
  }));

  function exampleOf(schema: Json): unknown {
    const [variant] = schema.anyOf ?? schema.oneOf ?? [];
    if (variant) return exampleOf(variant);
    if (schema.items) return [exampleOf(schema.items)];
    if (!schema.properties) return { integer: 1, boolean: false, array: [] }[schema.type] ?? 'a';
    return Object.fromEntries(Object.entries(schema.properties).map(([name, inner]) => [name, exampleOf(inner)]));
  }

  const fit = async (schema: Json) => enforcedSchema((await accepted('chat', FORMATS.chat(schema), OPUS)).body);

  it("is accepted, still allows its answers, and needs no more after the official SDK's own transform", async () => {
    const ajv = new Ajv({ strict: false, validateFormats: false, meta: false, validateSchema: false });
    const holds = async (schema: Json) => {
      const fitted = await fit(schema);
      expect(ajv.validate(fitted, exampleOf(schema))).toBe(true);
      expect(await fit(fitted)).toEqual(fitted);
      const official = transformJSONSchema(schema);
      expect(await fit(official)).toEqual(official);
    };
    await fc.assert(fc.asyncProperty(objects, holds), { seed: 18, numRuns: 40 });
  });

  it('keeps the order of its properties and the digits of its numbers', async () => {
    const schema = '{"type":"object","properties":{"z":{"const":12345678901234567891},"10":{"type":"null"}}}';
    const fields = `{"model":"a","input":"hi","text":{"format":{"type":"json_schema","schema":${schema}}}}`;
    expect((await accepted('responses', fields, OPUS)).text).toContain(
      `${schema.slice(0, -1)},"additionalProperties":false}`,
    );
  });
});

it.each([
  [{ output_config: FORMATS.messages(AGE).output_config }, 'additionalProperties'],
  [{ output_config: FORMATS.messages(closed(AGE.properties)).output_config }, 'minimum'],
  [{ tools: [TOOLS.messages('f', AGE)], tool_choice: FORCED.messages }, 'tool_choice'],
  [{ messages: PREFILLED }, 'prefill'],
  [{ thinking: { type: 'disabled' } }, 'thinking.type.disabled'],
])('V3: the mock refuses %j as it stands', (fields, reason) => {
  const text = JSON.stringify({ model: 'claude-opus-5-5', max_tokens: 64, messages: [QUESTION], ...fields });
  expect(() => submit('anthropic', '/v1/messages', text)).toThrow(reason);
});

/** Tools that one vendor takes and another refuses, as users of other gateways have reported them. */
import { expect, it } from 'vitest';
import { completeSchema } from '../../packages/dialects/neutral/complete-schema.ts';
import { mockAnswer, mockFrames, plan, readBySdk, relayed, sent, targetOf } from '../support/exchanges.ts';
import { call, DIALECTS } from './openai-style.ts';

const LONG = `mcp__${'x'.repeat(80)}__search`;
const NOVA = targetOf('bedrock', { model: 'eu.amazon.nova-pro-v1:0' }, { awsRegion: 'eu-west-1' });
const GEMINI = targetOf('gemini', { model: 'gemini-3.8-flash' });
const gpt = (model: string) => targetOf('openai', { model });

it.each([
  ['bedrock-converse', LONG, NOVA, /^[\w-]{1,64}$/],
  ['bedrock-converse', 'files.read', NOVA, /^[\w-]{1,64}$/],
  ['gemini', LONG, GEMINI, /^[A-Za-z_][\w.:-]{0,63}$/],
  ['gemini', '1password', GEMINI, /^[A-Za-z_][\w.:-]{0,63}$/],
  ['gemini', 'files.read', GEMINI, /^files\.read$/],
])('%s gets a name that it takes for %s, and the caller its own', async (api, name, target, rule) => {
  const fields = { tools: [DIALECTS.messages.tool(name)] };
  const shown = /"name":"([^"]+)"/.exec((await sent('messages', fields, target)).text)?.[1];
  expect(shown).toMatch(rule);
  const reply = { calls: [{ name: shown, arguments: '{}' }] };
  const whole = plan('messages', fields, target).readAnswer(Buffer.from(mockAnswer(api, reply)));
  const streamed = relayed(plan('messages', { ...fields, stream: true }, target), mockFrames(api, reply));
  expect((await readBySdk('messages', whole.body.toString(), false)).calls).toEqual([[name, {}]]);
  expect((await readBySdk('messages', streamed.text, true)).calls).toEqual([[name, {}]]);
});

it.each([false, true])('a call whose id the conversation has used gets a new one, stream: %s', async (stream) => {
  const target = targetOf('openai-compatible');
  const idAfter = async (id: string) => {
    const messages = [
      { role: 'user', content: 'Hi' },
      { role: 'assistant', content: [{ type: 'tool_use', id, name: 'weather', input: {} }] },
      { role: 'user', content: [{ type: 'tool_result', tool_use_id: id, content: 'sunny' }] },
    ];
    const exchange = plan('messages', { stream, messages, tools: [DIALECTS.messages.tool('weather')] }, target);
    const message = { tool_calls: [{ index: 0, id: 'call_0', function: { name: 'weather', arguments: '{}' } }] };
    const body = JSON.stringify({ choices: [{ index: 0, message, delta: message, finish_reason: 'tool_calls' }] });
    const text = stream
      ? relayed(exchange, [`data: ${body}\n\ndata: [DONE]\n\n`]).text
      : exchange.readAnswer(Buffer.from(body)).body.toString();
    return (await readBySdk('messages', text, stream)).answer.content[0].id;
  };
  expect(await idAfter('other')).toBe('call_0');
  expect(await idAfter('call_0')).toMatch(/^call_\w{24}$/);
});

it.each([
  ['{"type":"object"}', '{"type":"object","properties":{}}'],
  [
    '{"type":"object","properties":{"é":{"anyOf":[{"type":["array","null"]}]},"n":{"const":12345678901234567890}}}',
    '{"type":"object","properties":{"é":{"anyOf":[{"type":["array","null"],"items":{}}]},"n":{"const":12345678901234567890}}}',
  ],
  ['{"type":"object","properties":{"a":{"default":{"type":"array"}}}}', undefined],
])('completes the schema %s', (schema, completed = schema) => {
  expect(completeSchema(schema)).toBe(completed);
});

it("V2: GPT gets the `properties` that an MCP tool's schema leaves out", async () => {
  const made = await call('messages', { tools: [{ name: 'list', input_schema: { type: 'object' } }] }, gpt('gpt-5.5'));
  expect(made.sent.tools[0].parameters).toEqual({ type: 'object', properties: {} });
});

it.each([
  ['gpt-6.2-sol', 'none', 'low', ['thinking']],
  ['gpt-5.5', 'max', 'xhigh', ['reasoning_effort']],
  ['gpt-5.5', 'none', 'none', []],
  ['gpt-5.5', 'ultra', 'ultra', []],
  ['unknown', 'max', 'max', []],
])(
  'V4: a Responses request that passes through to %s with the effort %s asks for %s',
  async (model, effort, asked, named) => {
    const { json, adjustments } = await sent('responses', { reasoning: { effort, summary: 'auto' } }, gpt(model));
    expect(json.reasoning).toEqual({ effort: asked, summary: 'auto' });
    expect(adjustments).toEqual(named);
  },
);

it("a conversation in which Codex used OpenAI's search goes on at Claude", async () => {
  const search = { type: 'web_search_call', id: 'ws_1', action: { type: 'search', query: 'rain' } };
  const input = [
    { role: 'user', content: 'Hi' },
    search,
    { role: 'assistant', content: 'Rain.' },
    { role: 'user', content: 'So?' },
  ];
  const { json, adjustments } = await sent('responses', { input }, 'anthropic');
  expect(json.messages.map(({ content }) => content.map(({ text }) => text))).toEqual([['Hi'], ['Rain.'], ['So?']]);
  expect(adjustments).toEqual(['input.web_search_call']);
});

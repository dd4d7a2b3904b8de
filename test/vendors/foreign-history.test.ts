/** Conversations that one vendor takes and another refuses, as users of other gateways have reported them. */
import { expect, it } from 'vitest';
import { sent, targetOf } from '../support/exchanges.ts';
import { accepted } from './written.ts';

const CLAUDE = 'anthropic claude-opus-5-5';
const CONVERSE = 'bedrock eu.anthropic.claude-sonnet-5-5';
const user = (content: unknown) => ({ role: 'user', content });
const tools = [{ type: 'function', name: 'weather', parameters: { type: 'object', properties: {} } }];
const called = (call_id: string) => ({ type: 'function_call', call_id, name: 'weather', arguments: '{}' });
const answered = (call_id: string, output = call_id) => ({ type: 'function_call_output', call_id, output });
const server = (model: string) => targetOf('openai-compatible', { model });

it('gives Bedrock results in the order of their calls', async () => {
  const input = [user('Hi'), called('a'), called('b'), user('Hurry'), answered('b'), answered('a')];
  const { body } = await accepted('responses', { tools, input }, CONVERSE, { target: { promptCache: 'off' } });
  const blocks = body.messages[2].content.map(({ toolResult, text }) => toolResult?.toolUseId ?? text);
  expect(blocks).toEqual(['a', 'b', 'Hurry']);
});

it('gives Claude each call under an id of its own, with its own result, and keeps those ids in the next turn', async () => {
  const first = [user('Hi'), called('call_0'), answered('call_0', '1')];
  const second = [called('call_0'), called('call_0'), answered('call_0', '2'), answered('call_0', '3')];
  const write = async (input: object[]) =>
    (await accepted('responses', { tools, input }, CLAUDE, { target: { promptCache: 'off' } })).body.messages;
  const messages = await write([...first, ...second]);
  const blocks = messages.flatMap(({ content }) => content);
  const ids = blocks.filter(({ type }) => type === 'tool_use').map(({ id }) => id);
  const results = blocks.filter(({ type }) => type === 'tool_result');
  expect(new Set(ids).size).toBe(3);
  expect(results.map((result) => [result.tool_use_id, result.content[0].text])).toEqual(
    ids.map((id, index) => [id, String(index + 1)]),
  );
  const longer = await write([...first, ...second, called('call_0'), answered('call_0')]);
  expect(longer.slice(0, messages.length)).toEqual(messages);
});

it.each([CLAUDE, CONVERSE])("ends a turn's calls with a call for %s, though text followed them", async (place) => {
  const input = [user('Hi'), called('a'), called('b'), { role: 'assistant', content: 'Wait.' }];
  const { body } = await accepted('responses', { tools, input: [...input, answered('a'), answered('b')] }, place);
  const blocks = body.messages[1].content.map(({ text, id, toolUse }) => text ?? id ?? toolUse.toolUseId);
  expect(blocks).toEqual(['Wait.', 'a', 'b']);
});

it.each([
  ['image/jpg', '/9j/4AAQSkZJRg==', 'image/jpeg'],
  ['image/jpeg', 'iVBORw0KGgoAAAAN', 'image/png'],
  ['image/png', 'UklGRiQAAABXRUJQ', 'image/webp'],
  ['image/gif', 'AAAA', 'image/gif'],
])('tells Claude that an image sent as %s, of %s, is %s', async (given, data, type) => {
  const image = { type: 'image_url', image_url: { url: `data:${given};base64,${data}` } };
  const { body } = await accepted('chat', { messages: [user([image])] }, CLAUDE);
  expect(body.messages[0].content[0].source).toEqual({ type: 'base64', media_type: type, data });
});

it.each([
  ['deepseek-v4-pro', 'system'],
  ['mistral-large-latest', 'system'],
  ['gpt-oss-120b', 'developer'],
  ['unknown', 'developer'],
])('V8: a developer message that passes through to %s stays in its place, as %s', async (model, role) => {
  const { json } = await sent(
    'chat',
    { messages: [user('Hi'), { role: 'developer', content: 'Be brief.' }] },
    server(model),
  );
  expect(json.messages).toEqual([user('Hi'), { role, content: 'Be brief.' }]);
});

it.each([
  ['anthropic/claude-sonnet-5.5', 'user', ['prefill']],
  ['anthropic/claude-haiku-4.5', 'assistant', []],
])('V3: a prefill that passes through to %s ends with a turn of the %s', async (model, role, named) => {
  const messages = [user('Hi'), { role: 'assistant', content: '{' }];
  const { json, adjustments } = await sent('chat', { messages }, server(model));
  expect(json.messages.slice(0, 2)).toEqual(messages);
  expect(json.messages.at(-1).role).toBe(role);
  expect(adjustments).toEqual(named);
});

it.each([
  ['devstral-small-latest', ['user', 'assistant', 'tool', 'assistant', 'user']],
  ['deepseek-v4-pro', ['user', 'assistant', 'tool', 'user']],
])("gives %s a user's words after a result in the roles %j", async (model, roles) => {
  const input = [user('Hi'), called('a'), answered('a'), user('Hurry')];
  const rolesOf = async (items: object[]) =>
    (await sent('responses', { tools, input: items }, server(model))).json.messages.map(({ role }) => role);
  expect(await rolesOf(input)).toEqual(roles);
  expect(await rolesOf(input.slice(0, -1))).toEqual(['user', 'assistant', 'tool']);
});

it('gives Gemini a turn, though the request has only system text', async () => {
  const { body } = await accepted(
    'chat',
    { messages: [{ role: 'system', content: 'Greet.' }] },
    'gemini gemini-3.8-flash',
  );
  expect(body.contents).toEqual([{ role: 'user', parts: [{ text: ' ' }] }]);
});

it("offers only the tools that a Chat caller's choice allows", async () => {
  const offered = ['a', 'b'].map((name) => ({ type: 'function', function: { name } }));
  const tool_choice = { type: 'allowed_tools', allowed_tools: { mode: 'required', tools: [offered[1]] } };
  const { json } = await sent('chat', { tools: offered, tool_choice }, targetOf('openai', { model: 'gpt-6.2-sol' }));
  expect(json).toMatchObject({ tools: [{ name: 'b' }], tool_choice: 'required' });
});

const schema = { type: 'object', properties: { größe: { type: 'integer', minimum: 1 } } };

it.each([
  ['chat', { response_format: { type: 'json_schema', json_schema: { name: 'x', schema } } }],
  ['messages', { output_config: { format: { type: 'json_schema', schema } } }],
  ['responses', { text: { format: { type: 'json_schema', name: 'x', schema } } }],
])(
  'V3: fits an output schema from %s for Claude behind OpenRouter, and for no other model there',
  async (dialect, fields) => {
    const { json, adjustments } = await sent(dialect, fields, server('anthropic/claude-sonnet-5.5'));
    expect(json.response_format.json_schema.schema).toEqual({
      type: 'object',
      properties: { größe: { type: 'integer', description: 'It must match: {"minimum":1}' } },
      additionalProperties: false,
    });
    expect(adjustments).toContain('response_format.schema');
    const other = await sent(dialect, fields, server('google/gemini-3.8-flash'));
    expect(other.json.response_format.json_schema.schema).toEqual(schema);
  },
);

it("takes another model's blank text and empty answers out of a request that passes through to Claude", async () => {
  const blank = { type: 'text', text: '\n\n' };
  const use = { type: 'tool_use', id: 'call_1', name: 'weather', input: {} };
  const result = user([{ type: 'tool_result', tool_use_id: 'call_1', content: 'sunny' }]);
  const answer = (...content: object[]) => ({ role: 'assistant', content });
  const signed = answer({ type: 'thinking', thinking: 'Hm.', signature: 'own' }, blank);
  const messages = [
    user('1'),
    answer(blank, use),
    result,
    answer(),
    user('2'),
    answer(blank),
    user('3'),
    signed,
    user('4'),
  ];
  const { json } = await sent('messages', { messages }, targetOf('anthropic', { model: 'claude-opus-5-5' }));
  expect(json.messages).toEqual([user('1'), answer(use), result, user('2'), user('3'), signed, user('4')]);
});

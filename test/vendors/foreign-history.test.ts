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

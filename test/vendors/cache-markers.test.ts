import { describe, expect, it } from 'vitest';
import { plan, sent, targetOf } from '../support/exchanges.ts';
import type { Json } from '../support/json.ts';
import { conversePrompt, messagesPrompt } from '../support/vendors/claude-prompt.ts';
import { PromptCache } from '../support/vendors/prompt-cache.ts';
import { accepted } from './written.ts';

const OPUS = 'anthropic claude-opus-5-5';
const CONVERSE = 'bedrock global.anthropic.claude-opus-5-5';
const NOVA = 'bedrock us.amazon.nova-2-lite-v1:0';
const LONG = 'Many words. '.repeat(500);
const TOOLS = [{ type: 'function', name: 'f', parameters: { type: 'object' } }];

const user = (content: unknown) => ({ role: 'user', content });
const assistant = (content: string) => ({ role: 'assistant', content });
const blocksOf = (body: Json) => (body.inferenceConfig ? conversePrompt : messagesPrompt)(body);
const markedIn = (body: Json) => blocksOf(body).flatMap(({ marker }, index) => (marker ? index : []));

function toolRound(round: number, calls: number): object[] {
  const ids = Array.from({ length: calls }, (_, index) => `call_${round}_${index}`);
  return [
    ...ids.map((call_id) => ({ type: 'function_call', call_id, name: 'f', arguments: '{}' })),
    ...ids.map((call_id) => ({ type: 'function_call_output', call_id, output: 'done' })),
  ];
}

describe('V9: automatic cache markers', () => {
  const history = [user('one'), assistant('1'), user('two'), assistant('2'), user('three')];

  it.each([OPUS, CONVERSE, NOVA])('go on the system text and the last two questions for %s', async (place) => {
    const { body, named } = await accepted('responses', { instructions: LONG, input: history }, place);
    expect([markedIn(body), named]).toEqual([[0, 3, 5], []]);
  });

  it.each([OPUS, CONVERSE])('let %s read all of the last turn, even after 60 more blocks', async (place) => {
    const cache = new PromptCache(512);
    const input: object[] = [user(LONG)];
    let cached = 0;
    for (const [round, calls] of [1, 30, 2, 30].entries()) {
      const usage: Json = cache.usageOf((await accepted('responses', { input, tools: TOOLS }, place)).body);
      expect(usage.cache_read_input_tokens ?? usage.cacheReadInputTokens).toBe(cached);
      cached += usage.cache_creation_input_tokens ?? usage.cacheWriteInputTokens;
      expect(usage.input_tokens ?? usage.inputTokens).toBe(0);
      input.push(...toolRound(round, calls));
    }
  });

  it('go only on text for Nova', async () => {
    const { body } = await accepted('responses', { input: [user(LONG), ...toolRound(0, 1)], tools: TOOLS }, NOVA);
    expect(markedIn(body)).toEqual([1]);
  });

  it('go on the last tool where there is no system text, and never on blank text', async () => {
    const tools = [{ ...TOOLS[0], description: LONG }];
    const input = [
      user([
        { type: 'input_text', text: 'go' },
        { type: 'input_text', text: ' ' },
      ]),
    ];
    expect(markedIn((await accepted('responses', { instructions: ' ', input, tools }, OPUS)).body)).toEqual([0, 1]);
  });

  it.each([
    ['a short conversation', { input: history }, OPUS, {}],
    ['a long question by itself', { input: LONG }, OPUS, {}],
    ['a target that has them off', { instructions: LONG, input: history }, OPUS, { promptCache: 'off' }],
    ["a prefix below the model's minimum", { instructions: LONG, input: history }, 'anthropic claude-haiku-4-5', {}],
    ['a model that may not be Claude', { instructions: LONG, input: history }, 'bedrock arn:aws:bedrock:::x/abc', {}],
    ['Gemini', { instructions: LONG, input: history }, 'gemini gemini-3.8-flash', {}],
  ])('are not added for %s', async (_, fields, place, target) => {
    const { text, named } = await accepted('responses', fields, place, { target });
    expect([/cache/.test(text), named]).toEqual([false, []]);
  });

  it("leave a caller's own markers, and a request that passes through, alone", async () => {
    const system = { role: 'system', content: LONG, cache_control: { type: 'ephemeral', ttl: '1h' } };
    expect(markedIn((await accepted('chat', { messages: [system, ...history] }, OPUS)).body)).toEqual([0]);
    expect(markedIn((await accepted('messages', { system: LONG, messages: history }, OPUS)).body)).toEqual([]);
  });

  it('are reported for the hold', () => {
    const adds = (input: unknown) =>
      plan('responses', { input }, targetOf('anthropic', { model: 'claude-opus-5-5' })).addsCacheMarkers;
    expect([adds([user(LONG), ...history]), adds(history)]).toEqual([true, undefined]);
  });

  it('change no block when they move past a document', async () => {
    const file = { type: 'input_file', filename: 'a.txt', file_data: 'AAAA' };
    const first = [user([{ type: 'input_text', text: LONG }, file])];
    const ask = async (input: object[]) => (await accepted('responses', { input, tools: TOOLS }, CONVERSE)).body;
    const contents = (body: Json) => blocksOf(body).map(({ content }) => content);
    const before = await ask(first);
    expect(markedIn(before)).toEqual([3]);
    expect(contents(await ask([...first, ...history.slice(1)])).slice(0, 4)).toEqual(contents(before));
  });
});

describe('V8: an instruction in mid-conversation', () => {
  const instruction = { role: 'developer', content: 'Be brief.' };
  const reminder = '<system-reminder>\nBe brief.\n</system-reminder>';
  const input = [user('one'), assistant('1'), instruction, user('two')];

  it('is a system turn after a question, and stays one if the user goes on without an answer', async () => {
    const turnsFor = async (...later: object[]) =>
      (await accepted('responses', { input: [user('one'), instruction, ...later] }, OPUS)).body.messages;
    const blocks = (text: string) => [{ type: 'text', text }];
    const first = [user(blocks('one')), { role: 'system', content: blocks('Be brief.') }];
    const second = [...first, assistant(blocks('(no answer)')), user(blocks('two'))];
    expect(await turnsFor()).toEqual(first);
    expect(await turnsFor(user('two'))).toEqual(second);
    expect(await turnsFor(assistant(' '), user('two'))).toEqual(second);
  });

  it.each([
    ['anthropic claude-sonnet-5', input],
    [CONVERSE, input],
    ['gemini gemini-3.8-flash', input],
    ['gemini gemini-3.8-flash', [user('one'), ...toolRound(0, 1), instruction]],
    [OPUS, input.slice(0, 3)],
    [OPUS, input],
  ])("is tagged in the user's turn for %s where a system turn would be refused", async (place, input) => {
    const { body } = await accepted('responses', { input, tools: TOOLS }, place);
    const userParts = (body.messages ?? body.contents).flatMap((turn) =>
      turn.role === 'user' ? (turn.content ?? turn.parts) : [],
    );
    expect(userParts.map(({ text }) => text)).toContain(reminder);
    expect(body.system ?? body.systemInstruction).toBeUndefined();
  });
});

it("V8: a tool that Codex's search finds leaves Claude's prefix as it was", async () => {
  const tools = [{ type: 'tool_search', execution: 'client' }];
  const search = [
    { type: 'tool_search_call', call_id: 'c1', execution: 'client', arguments: { query: 'f' } },
    { type: 'tool_search_output', call_id: 'c1', tools: TOOLS },
  ];
  const before = (await accepted('responses', { tools, input: [user('go')] }, OPUS)).body;
  const after = (await accepted('responses', { tools, input: [user('go'), ...search] }, OPUS)).body;
  expect(blocksOf(after).slice(0, 2)).toEqual(blocksOf(before));
  expect(after.tools[1]).toMatchObject({ name: 'f', defer_loading: true });
  expect(after.messages[2].content[0].content).toEqual([{ type: 'tool_reference', tool_name: 'f' }]);
});

describe('V8: `additional_tools` in mid-conversation', () => {
  const adding = (tools: object[]) => ({ type: 'additional_tools', role: 'developer', tools });

  it.each([OPUS, CONVERSE, 'gemini gemini-3.8-flash'])('reaches %s as a tool that it can call', async (place) => {
    const { text } = await accepted('responses', { input: [user('go'), adding(TOOLS)] }, place);
    expect(text).toContain('"name":"f"');
    expect(text).not.toContain('defer_loading');
  });

  it('leaves a tool deferred that a search has loaded already', async () => {
    const input = [
      user('go'),
      { type: 'tool_search_call', call_id: 'c1', execution: 'client', arguments: {} },
      { type: 'tool_search_output', call_id: 'c1', tools: TOOLS },
      adding(TOOLS),
    ];
    const { body } = await accepted(
      'responses',
      { tools: [{ type: 'tool_search', execution: 'client' }], input },
      OPUS,
    );
    expect(body.tools[1]).toMatchObject({ name: 'f', defer_loading: true });
  });

  it("does not move a conversation from Bedrock's Converse to its other format", async () => {
    const model = 'eu.anthropic.claude-opus-5-5';
    const target = targetOf('bedrock', { model, profile: { bedrockApi: undefined } }, { awsRegion: 'eu-west-1' });
    expect((await sent('responses', { input: [user('go'), adding(TOOLS)] }, target)).url).toMatch(/converse$/);
  });
});

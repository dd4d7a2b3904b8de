import { describe, expect, it } from 'vitest';
import { CHAT, outcomeOf } from '../support/cases.ts';
import { jsonWire } from '../support/vendors/vendor.ts';
import { Rig, routes, targetOf } from './rig.ts';

const rig = new Rig({
  aliases: {
    'bedrock+backup': [targetOf('bedrock'), targetOf('gemini')],
    nova: targetOf('bedrock', { model: 'us.amazon.nova-2-lite-v1:0' }),
    llama: targetOf('bedrock', { model: 'us.meta.llama4-maverick-17b-instruct-v1:0' }),
  },
});

const adjusted = () => rig.headers.get('x-tollgate-adjusted');
const marked = (text: string, ttl?: string) => [{ type: 'text', text, cache_control: { type: 'ephemeral', ttl } }];
const media = (type: string, mediaType: string) => ({
  type,
  source: { type: 'base64', media_type: mediaType, data: 'AAAA' },
});
const afterCall = (content: object[]) => [
  { role: 'user', content: 'go' },
  { role: 'assistant', content: [{ type: 'tool_use', id: 'toolu_1', name: 'now', input: {} }] },
  { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'toolu_1', content }] },
];

describe('cache markers', () => {
  const tools = [{ name: 'now', input_schema: { type: 'object' }, cache_control: { type: 'ephemeral', ttl: '1h' } }];
  const send = (model: string) =>
    rig.ask('messages', { model, fields: { tools, system: marked('Rules', '1h') } }, afterCall(marked('noon')));
  const short = { cachePoint: { type: 'default' } };
  const long = { cachePoint: { type: 'default', ttl: '1h' } };

  it.each([
    ['bedrock', [long, long, short]],
    ['nova', [undefined, short, undefined]],
  ])('become cache points for %s', async (model, expected) => {
    await send(model);
    const { system, toolConfig, messages } = rig.vendors.last.body;
    expect([toolConfig.tools[1], system[1], messages[2].content[1]]).toEqual(expected);
  });

  it.each(['llama', 'gemini'])('are visibly left out for %s', async (model) => {
    await send(model);
    expect(adjusted()).toContain('cache_control');
  });
});

describe('an image by URL, which Bedrock cannot take', () => {
  const url = 'https://images.example/cat.png';
  const messages = [{ role: 'user', content: [{ type: 'image_url', image_url: { url } }] }];

  it('is refused with the reason', async () => {
    const reply = await rig.post(CHAT, { model: 'bedrock', messages });
    expect([outcomeOf(reply), reply.body.error.message]).toEqual([
      '400 invalid_request',
      expect.stringContaining('by URL'),
    ]);
    expect(rig.vendors.requests).toEqual([]);
  });

  it('goes to the next target', async () => {
    expect((await rig.ask('chat', { model: 'bedrock+backup' }, messages)).text).toBe(`Saw ${url}`);
  });
});

it.each(['openai', 'gemini', 'bedrock'])('an image in a tool result reaches %s', async (model) => {
  await rig.ask('messages', { model }, afterCall([{ type: 'text', text: 'A chart' }, media('image', 'image/png')]));
  expect(rig.vendors.last.prompt).toMatchObject({
    results: [expect.stringContaining('A chart')],
    media: ['image/png:AAAA'],
  });
});

it('documents with one awkward name and no text reach Bedrock', async () => {
  const document = { ...media('document', 'application/pdf'), title: 'Résumé  v1.2.pdf' };
  await rig.ask('messages', { model: 'bedrock' }, [{ role: 'user', content: [document, document] }]);
  expect(rig.vendors.last.prompt?.media).toEqual(['application/pdf:AAAA', 'application/pdf:AAAA']);
});

it.each(['gemini', 'bedrock'])('a history that the assistant opens, with blank turns, reaches %s', async (model) => {
  const history = ['Welcome', 'one', '', 'two', 'Well?', ''].map((content, index) => ({
    role: index % 2 ? 'user' : 'assistant',
    content,
  }));
  expect((await rig.ask('chat', { model }, history)).text).toContain('one two');
});

describe('reasoning', () => {
  it.each(routes(['gemini', 'nova']))(
    'of $model reaches $dialect apart from the text, stream $stream',
    async ({ dialect, ...ask }) => {
      rig.vendors.next({ reply: { reasoning: [{ text: 'Pondering', signature: '' }], text: ['Done'] } });
      const { text, raw } = await rig.ask(dialect, { ...ask, think: true });
      expect(rig.vendors.last.text).toMatch(/"includeThoughts":true|"maxReasoningEffort":"low"/);
      expect(text).toBe('Done');
      expect(JSON.stringify(raw)).toContain('Pondering');
    },
  );

  it('is visibly left out for a model that has none', async () => {
    await rig.ask('chat', { model: 'llama', think: true });
    expect(adjusted()).toContain('thinking');
  });
});

it('a prompt that Gemini blocks is a filtered answer, and its input is charged', async () => {
  rig.vendors.next({
    wire: jsonWire({ promptFeedback: { blockReason: 'SAFETY' }, usageMetadata: { promptTokenCount: 7 } }),
  });
  expect(await rig.ask('chat', { model: 'gemini' })).toMatchObject({ text: '', finish: 'filtered' });
  expect(await rig.rows()).toMatchObject([{ costMicros: 14, estimated: false }]);
});

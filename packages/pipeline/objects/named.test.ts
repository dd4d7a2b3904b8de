import fc from 'fast-check';
import { expect, it } from 'vitest';
import { readRequest } from '../../dialects/request/read.ts';
import { MAX_NAMED_OBJECTS, namedObjectsOf } from './named.ts';
import { hasRepeatedKey } from './repeated-keys.ts';

function namedIn(dialect, body: object | string): string[] {
  const text = typeof body === 'string' ? body : JSON.stringify({ model: 'm', max_tokens: 1, ...body });
  return namedObjectsOf(readRequest(dialect, Buffer.from(text), {})).map(({ kind, id, use }) => `${use} ${kind} ${id}`);
}

const said = (...content: object[]) => [{ role: 'user', content }];
const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

it('I9: finds the objects that only an operator can have made', () => {
  const tools = [
    { type: 'file_search', vector_store_ids: ['vs_1'] },
    { type: 'mcp', tunnel_id: 'tunnel_1' },
    { type: 'shell', environment: { type: 'container_auto', skills: [{ type: 'skill_reference', skill_id: 's' }] } },
    { type: 'image_generation', input_image_mask: { file_id: 'file-1' } },
  ];
  expect(namedIn('responses', { tools, prompt: { id: 'pmpt_1' } })).toEqual(
    ['vector store vs_1', 'tunnel tunnel_1', 'skill s', 'file file-1', 'prompt pmpt_1'].map(
      (each) => `required ${each}`,
    ),
  );
  const stored = ['gs://bucket/a.png', 'S3://bucket/a', 'https://GenerativeLanguage.googleapis.com/v1beta/files/a'];
  const urls = [...stored, 'https://example.com/files/a.png', 'data:image/png;base64,AAAA'];
  const messages = said(...urls.map((url) => ({ type: 'image_url', image_url: { url } })));
  expect(namedIn('chat', { messages })).toEqual(stored.map((url) => `required stored file ${url}`));
  const extras = { audio: { voice: { id: 'voice_1' } }, extra_body: { google: { cached_content: 'c' } } };
  expect(namedIn('chat', { messages: said(), ...extras })).toEqual([
    'required voice voice_1',
    'required cached content c',
  ]);
});

it("takes nothing in the caller's own data for an id", () => {
  const data = { file_id: 'a', container: 'b', url: 'gs://c' };
  const messages = said({ type: 'tool_use', id: 'toolu_1', input: data }, { type: 'text', text: JSON.stringify(data) });
  const tools = [{ name: 't', input_schema: { default: data }, input_examples: [data] }];
  const container = { skills: [{ type: 'anthropic', skill_id: 'xlsx' }] };
  expect(namedIn('messages', { messages, tools, container, metadata: data })).toEqual([]);
  const input = [{ type: 'local_shell_call', action: { type: 'exec', env: data } }];
  const functions = [{ type: 'function', name: 't', output_schema: { examples: [data] } }];
  expect(namedIn('responses', { input, tools: functions })).toEqual([]);
});

it("finds nothing to look up in a coding agent's history, and only quotes its searches", () => {
  const input = [
    { type: 'message', id: 'msg_1', role: 'assistant', content: [{ type: 'output_text', text: 'a' }] },
    { type: 'reasoning', id: 'rs_1', summary: [], content: null, encrypted_content: 'abc' },
    { type: 'reasoning', id: `rs_tg${'0'.repeat(24)}`, summary: [] },
    { type: 'function_call', id: 'fc_1', call_id: 'c', name: 'shell', arguments: '{}' },
    { type: 'function_call_output', id: 'fco_1', call_id: 'c', output: '' },
    { type: 'custom_tool_call', id: 'ctc_1', call_id: 'd', name: 'apply_patch', input: 'patch' },
    { type: 'web_search_call', id: 'ws_1', action: { type: 'search', query: 'a' } },
  ];
  expect(namedIn('responses', { input, store: false })).toEqual(['quoted item ws_1']);
  const bare = input.slice(0, 2).map(({ type, id }) => ({ type, id }));
  expect(namedIn('responses', { input: bare, store: false })).toEqual(['recalled item msg_1', 'recalled item rs_1']);
});

it('I9: finds the same ids whichever characters are escaped', () => {
  const input = [{ id: 'msg_1' }, ...said({ type: 'input_file', file_id: 'file-1' })];
  const requests = [
    ['responses', { input }],
    ['messages', { messages: said(), container: 'container_1' }],
    ['chat', { messages: said({ type: 'file', file: { file_id: 'file-1' } }) }],
  ] as const;
  const property = fc.property(fc.constantFrom(...requests), fc.infiniteStream(fc.nat(4)), ([dialect, body], dice) => {
    const escapeSome = (text) => text.replace(/[\w-]/g, (letter) => (dice.next().value ? letter : escaped(letter)));
    const text = JSON.stringify({ model: 'm', max_tokens: 1, ...body }, null, 1).replace(/"[^"]*"/g, escapeSome);
    expect(namedIn(dialect, text)).toEqual(namedIn(dialect, body));
    expect(namedIn(dialect, text)).not.toEqual([]);
  });
  fc.assert(property, { seed: 9 });
});

it.each([
  '{"id":"msg_1","id":null}',
  '{"id":"msg_1","\\u0069d":"msg_2"}',
  '{"role":"user","content":[{"type":"input_file","file_id":"file-1"}],"content":"Hello"}',
  '{"type":"item_reference","id":"msg_1","type":"message","content":"Hello"}',
])('I9: refuses %s, in which a repeated key hides an id', (item) => {
  expect(() => namedIn('responses', `{"model":"m","store":false,"input":[${item}]}`)).toThrow('the same key twice');
});

it('sees a repeated key in any JSON, and only then', () => {
  const property = fc.property(fc.json(), (json) => {
    const check = (text: string) => hasRepeatedKey(text, JSON.parse(text));
    expect([check(`{"a":${json},"b":1}`), check(`[{"a":${json},"a":1}]`)]).toEqual([false, true]);
  });
  fc.assert(property, { seed: 9 });
});

it('bounds how many objects a request names', () => {
  const references = (count: number) => ({ input: Array.from({ length: count }, (_, id) => ({ id: `msg_${id}` })) });
  expect(namedIn('responses', references(MAX_NAMED_OBJECTS))).toHaveLength(MAX_NAMED_OBJECTS);
  expect(() => namedIn('responses', references(MAX_NAMED_OBJECTS + 1))).toThrow('names more than 10000');
});

it("finds the objects in Gemini's dialect, however their fields are spelled", () => {
  const named = (fields: object) => namedIn('gemini', { contents: [{ parts: [{ text: 'Hi' }] }], ...fields });
  const files = ['files/a', 'abc123', ' gs://bucket/a'].map((fileUri) => ({ fileData: { fileUri } }));
  const inResult = { function_response: { name: 'f', response: {}, parts: files } };
  expect(named({ contents: [{ parts: [inResult] }] })).toEqual(
    files.map(({ fileData }) => `required stored file ${fileData.fileUri}`),
  );
  const authConfig = { google_service_account_config: {}, apiKeyConfig: { apiKeySecret: 'secret' } };
  const retrieval = { vertexRagStore: { rag_resources: [{ rag_corpus: 'corpus' }] }, externalApi: { authConfig } };
  expect(named({ tools: [{ retrieval }], outputConfig: { outputUriPrefix: 'gs://out' } })).toEqual(
    ['corpus', 'google_service_account_config', 'secret', 'gs://out'].map((id) => `required cloud resource ${id}`),
  );
  const nested = { retrieval: { vertexRagStore: { ragCorpora: [[['corpus']]] } } };
  expect(named({ tools: [nested, { fileSearch: { fileSearchStoreNames: [['store']] } }] })).toEqual([
    'required cloud resource corpus',
    'required file search store store',
  ]);
  const speaking = (voice: string) => named({ generationConfig: { speechConfig: { voiceConfig: { voice } } } });
  expect([speaking('Kore'), speaking('voice_1')]).toEqual([[], ['required voice voice_1']]);
  const hidden = `{"model":"m","contents":[{"parts":[{"text":"Hi"}]}],"cached${escaped('C')}ontent":"c"}`;
  expect(namedIn('gemini', hidden)).toEqual(['required cached content c']);
});

it('finds the objects in an image edit and in speech', () => {
  const edit = { prompt: 'Hi', images: [{ file_id: 'file-1' }], mask: { image_url: 'gs://a' } };
  expect(namedIn('image-edits', edit)).toEqual(['required file file-1', 'required stored file gs://a']);
  expect(namedIn('speech', { input: 'Hi', voice: { id: 'voice_1' } })).toEqual(['required voice voice_1']);
});

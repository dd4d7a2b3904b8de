import { describe, expect, it } from 'vitest';
import { eventsOf, neutralAnswer, streamWriter } from '../../packages/dialects/index.ts';
import { MAX_CITATIONS } from '../../packages/dialects/neutral/citations.ts';
import { CALLERS, readBySdk, requestOf, STREAM_TARGETS, sent } from '../support/exchanges.ts';
import type { Json } from '../support/json.ts';
import { hasRecordings, recordings, responseBytes } from '../support/recordings.ts';
import { seededRandom } from '../support/split.ts';
import { eventFrame } from '../support/vendors/aws.ts';
import { APIS, bodyFor, translated } from './translated.ts';
import { accepted } from './written.ts';
import { CITED, textOf, WRITERS, type Written } from './written-answers.ts';

const FORMATS = Object.keys(APIS) as (keyof typeof APIS)[];

/** A source's address, and the words that cite it. */
type Cited = [url: string, words: string];

function citedIn(text: string, { url, start_index, end_index }: Json): Cited {
  return [url, [...text].slice(start_index, end_index).join('')];
}

const READERS: Record<string, (answer: Json) => Cited[]> = {
  chat: ({ choices: [{ message }] }) =>
    (message.annotations ?? []).map(({ url_citation }: Json) => citedIn(message.content, url_citation)),
  messages: ({ content }) =>
    content.flatMap(({ text, citations }: Json) => (citations ?? []).map(({ url }: Json) => [url ?? '', text])),
  responses: ({ output }) =>
    output
      .flatMap((item: Json) => (item.type === 'message' ? item.content : []))
      .flatMap(({ text, annotations }: Json) => annotations.map((each: Json) => citedIn(text, each))),
};

function expectedOf({ passages }: Written): Cited[] {
  return passages.flatMap(({ text, source }): Cited[] => (source ? [[source.url, text]] : []));
}

async function read(dialect: string, api: string, frames: (string | Buffer)[], stream: boolean) {
  const { answer, text } = await readBySdk(dialect, bodyFor(dialect, api, frames, stream), stream);
  return { answer, text, cited: READERS[dialect]?.(answer) ?? [] };
}

function randomAnswer(seed: number): Written {
  const random = seededRandom(seed);
  const below = (bound: number): number => Math.floor(random() * bound);
  const letters = [...'ab "ñ語🦉\n'];
  const passages = Array.from({ length: 1 + below(5) }, (_, index) => ({
    text: `x${Array.from({ length: below(6) }, () => letters[below(letters.length)]).join('')}`,
    source: below(2) ? { url: `https://source.test/${index}`, title: 'A page' } : undefined,
  }));
  return { passages };
}

describe.each([false, true])('citations, stream %s', (stream) => {
  describe.each(FORMATS)('from %s', (format) => {
    it.each(CALLERS)('cite the same words for a %s caller', async (dialect) => {
      // These sources come after the text, when a Messages stream can no longer divide its block.
      const coversBlock = stream && dialect === 'messages' && format !== 'messages' && format !== 'converse';
      for (const written of [CITED, ...[1, 2, 3, 4, 5, 6].map(randomAnswer)]) {
        const { text, cited } = await read(dialect, APIS[format], WRITERS[format](written, stream).frames, stream);
        expect(text).toBe(textOf(written));
        expect(cited).toEqual(expectedOf(written).map(([url, words]) => [url, coversBlock ? text : words]));
      }
    });
  });

  it("follow their text in Nova's web grounding", async () => {
    const citation = { location: { web: { url: 'https://owls.test/', domain: 'owls.test' } } };
    const content = [
      { text: 'Yes: ' },
      { text: 'owls fly.' },
      { citationsContent: { citations: [citation] } },
      { text: ' So.' },
    ];
    const deltas = content.map((block) => (block.text ? block : { citation }));
    const frames = stream
      ? [
          ...deltas.map((delta, contentBlockIndex) => eventFrame('contentBlockDelta', { contentBlockIndex, delta })),
          eventFrame('messageStop', { stopReason: 'end_turn' }),
        ]
      : [JSON.stringify({ output: { message: { content } }, stopReason: 'end_turn' })];
    expect((await read('chat', APIS.converse, frames, stream)).cited).toEqual([['https://owls.test/', 'owls fly.']]);
  });

  /** A Gemini answer whose sources come with its last event. */
  function grounded(parts: object[], supports: object[], chunkCount = 1): string[] {
    const groundingChunks = Array.from({ length: chunkCount }, (_, index) => ({ web: { uri: `u${index}` } }));
    const ending = { finishReason: 'STOP', groundingMetadata: { groundingChunks, groundingSupports: supports } };
    if (!stream) return [JSON.stringify({ candidates: [{ content: { parts }, ...ending }] })];
    const candidates = [...parts.map((part) => ({ content: { parts: [part] } })), ending];
    return candidates.map((candidate) => `data: ${JSON.stringify({ candidates: [candidate] })}\n\n`);
  }

  it.each(['chat', 'responses'])('reach a %s caller past reasoning and a tool call', async (dialect) => {
    const parts = [{ text: 'Hmm 語', thought: true }, { text: 'ñ owls' }, { functionCall: { name: 'get' } }];
    const supports = [{ segment: { partIndex: 1, startIndex: 3, endIndex: 7 }, groundingChunkIndices: [0] }];
    expect((await read(dialect, 'gemini', grounded(parts, supports), stream)).cited).toEqual([['u0', 'owls']]);
  });

  it.each(CALLERS)('with impossible positions or sources leave the text whole for a %s caller', async (dialect) => {
    const segments = [
      { startIndex: -5, endIndex: 1e9 },
      { startIndex: 6, endIndex: 2 },
      { startIndex: 1.5, endIndex: 2 },
    ];
    const supports = segments.map((segment) => ({ segment, groundingChunkIndices: [0, 7, -1, 'x'] }));
    const { text, cited } = await read(dialect, 'gemini', grounded([{ text: '🦉 owls' }], supports), stream);
    expect([text, cited.map(([url]) => url)]).toEqual(['🦉 owls', ['u0', 'u0', 'u0']]);
  });

  it('are bounded in number', async () => {
    const groundingChunkIndices = Array.from({ length: 100 }, (_, index) => index);
    const supports = Array.from({ length: 30 }, (_, end) => ({
      segment: { endIndex: end + 1 },
      groundingChunkIndices,
    }));
    const { cited } = await read('chat', 'gemini', grounded([{ text: 'x'.repeat(30) }], supports, 100), stream);
    expect(cited).toHaveLength(MAX_CITATIONS);
  });
});

it('no block of a Messages answer is blank, which Anthropic refuses in a history', async () => {
  const source = { url: 'https://owls.test/', title: 'Owls' };
  const written = {
    passages: [{ text: ' ' }, { text: 'One.', source }, { text: '\n' }, { text: 'Two.', source }, { text: ' ' }],
  };
  const { content } = await translated('messages', 'gemini', written, false);
  expect(content.map(({ text }: Json) => text)).toEqual([' One.\n', 'Two. ']);
});

it('citations are bounded in number over all blocks of an answer', async () => {
  const block = { type: 'text', text: 'So. ', citations: Array(MAX_CITATIONS - 1).fill({ url: 'u' }) };
  const { cited } = await read('chat', APIS.messages, [JSON.stringify({ content: [block, block] })], false);
  expect(cited).toHaveLength(MAX_CITATIONS);
});

describe("a vendor's own citations, when the gateway writes its answer again", () => {
  async function replayed(dialect: 'messages' | 'responses', original: object): Promise<Json> {
    const { parts, finish, facts } = neutralAnswer(dialect, JSON.stringify(original));
    const writer = streamWriter(requestOf(dialect, { stream: true }));
    const events = eventsOf(parts).map((event) => writer.write(event, () => facts));
    return (await readBySdk(dialect, events.join('') + writer.close(finish, facts), true)).answer;
  }

  it('keep their blocks and their place in a document', async () => {
    const place = { document_index: 0, start_char_index: 4, end_char_index: 9 };
    const citations = [{ type: 'char_location', cited_text: 'green', document_title: null, ...place }];
    const content = [{ text: 'It is ' }, { text: 'green', citations }, { text: '.' }].map((block) => ({
      type: 'text',
      ...block,
    }));
    const ending = { stop_reason: 'refusal', stop_details: { type: 'refusal', category: 'bio' } };
    expect(await replayed('messages', { content, ...ending })).toMatchObject({ content, ...ending });
  });

  it('keep their file', async () => {
    const annotations = [
      { type: 'file_citation', file_id: 'file-1', filename: 'a.pdf', index: 5 },
      { type: 'container_file_citation', container_id: 'c', file_id: 'f', filename: 'b', start_index: 1, end_index: 3 },
    ];
    const output = [{ type: 'message', content: [{ type: 'output_text', text: 'Green.', annotations }] }];
    expect(await replayed('responses', { output })).toMatchObject({ output });
  });
});

describe("a Messages caller's documents that are to be cited", () => {
  const CONVERSE = 'bedrock eu.anthropic.claude-sonnet-4-6';
  const TEXT = { type: 'text', media_type: 'text/plain', data: 'Grass is green.' };
  const PDF = { type: 'base64', media_type: 'application/pdf', data: 'JVBERi0=' };
  const CHUNKS = { type: 'content', content: [{ type: 'text', text: 'Snow is white.' }] };
  const SCHEMA = { type: 'object', properties: {}, additionalProperties: false };
  const citations = { enabled: true };

  function asking(sources: object[], fields: object = {}): object {
    const documents = sources.map((source) => ({ type: 'document', source, title: 'Facts', citations }));
    return { messages: [{ role: 'user', content: [...documents, { type: 'text', text: 'Why?' }] }], ...fields };
  }

  it('reach Claude on Converse as such, in their order', async () => {
    const { body, named } = await accepted('messages', asking([TEXT, PDF]), CONVERSE);
    expect(body.messages[0].content.flatMap(({ document }: Json) => document ?? [])).toEqual([
      { format: 'txt', name: 'Facts', source: { text: TEXT.data }, citations },
      { format: 'pdf', name: 'Facts [2]', source: { bytes: PDF.data }, citations },
    ]);
    expect(named).toEqual([]);
  });

  it.each<[string, string, object]>([
    ['Gemini', 'gemini gemini-3.8-flash', asking([TEXT, PDF])],
    ['Nova', 'bedrock eu.amazon.nova-2-lite-v1:0', asking([TEXT, PDF])],
    ['Claude on Converse, beside one in chunks', CONVERSE, asking([CHUNKS, TEXT])],
    [
      'Claude on Converse, beside a schema',
      CONVERSE,
      asking([TEXT], { output_config: { format: { type: 'json_schema', schema: SCHEMA } } }),
    ],
  ])('are read without citing by %s, which is named', async (_title, place, fields) => {
    const { text, named } = await accepted('messages', fields, place);
    expect(text).toContain(TEXT.data);
    expect(text).not.toContain('citations');
    expect(named).toContain('citations');
  });

  it.each([APIS.chat, APIS.responses])('are read without citing on %s, which is named', async (api) => {
    const { text, adjustments } = await sent('messages', asking([TEXT, PDF]), STREAM_TARGETS[api]);
    expect([text.includes(TEXT.data), text.includes(PDF.data), adjustments]).toEqual([true, true, ['citations']]);
  });

  it.each([
    ['documentChar', { type: 'char_location', start_char_index: 1, end_char_index: 3 }],
    ['documentPage', { type: 'page_location', start_page_number: 1, end_page_number: 3 }],
    ['documentChunk', { type: 'content_block_location', start_block_index: 1, end_block_index: 3 }],
  ])("are cited by their place, for Converse's %s", async (kind, place) => {
    const location = { [kind]: { documentIndex: 2, start: 1, end: 3 } };
    const citation = { title: 'Facts', sourceContent: [{ text: TEXT.data }], location };
    const content = [{ citationsContent: { content: [{ text: 'Green.' }], citations: [citation] } }];
    const whole = [JSON.stringify({ output: { message: { content } }, stopReason: 'end_turn' })];
    const streamed = [
      eventFrame('contentBlockDelta', { contentBlockIndex: 0, delta: { citation } }),
      eventFrame('contentBlockDelta', { contentBlockIndex: 0, delta: { text: 'Green.' } }),
      eventFrame('messageStop', { stopReason: 'end_turn' }),
    ];
    const expected = { ...place, cited_text: TEXT.data, document_index: 2, document_title: 'Facts' };
    for (const stream of [false, true]) {
      const body = bodyFor('messages', APIS.converse, stream ? streamed : whole, stream);
      const { answer } = await readBySdk('messages', body, stream);
      expect(answer.content).toEqual([{ type: 'text', text: 'Green.', citations: [expected] }]);
    }
  });
});

describe('a history that carries citations back', () => {
  async function sentBack(format: keyof typeof APIS, api: string): Promise<Json> {
    const { content } = await translated('messages', format, CITED, false);
    const messages = [
      { role: 'user', content: 'hi' },
      { role: 'assistant', content },
      { role: 'user', content: 'more' },
    ];
    return { content, ...(await sent('messages', { messages }, STREAM_TARGETS[api])) };
  }

  it("reaches Anthropic without other vendors' citations, which it could not decrypt", async () => {
    const { json } = await sentBack('gemini', APIS.messages);
    expect(json.messages[1].content).toEqual(CITED.passages.map(({ text }) => ({ type: 'text', text })));
  });

  it('reaches Anthropic with its own', async () => {
    const { json, content } = await sentBack('messages', APIS.messages);
    expect(json.messages[1].content).toEqual(content);
  });
});

describe.skipIf(!hasRecordings)('recorded citations', () => {
  function recorded(api: string, marker: string): Json {
    return recordings(api).find(({ response }) => response.body?.includes(marker));
  }

  it.each([
    ['anthropic-messages', 'citations_delta'],
    ['openai-responses', 'url_citation'],
    ['openai-chat', 'url_citation'],
    ['gemini', 'groundingSupports'],
  ])('of %s name the same sources in every dialect', async (api, marker) => {
    const recording = recorded(api, marker);
    const stream = recording.traits.includes('stream');
    const answers = await Promise.all(CALLERS.map((dialect) => read(dialect, api, [responseBytes(recording)], stream)));
    const [chat, messages, responses] = answers.map(({ cited }) => cited);
    expect(chat).not.toEqual([]);
    expect(responses).toEqual(chat);
    expect(messages?.map(([url]) => url)).toEqual(chat?.map(([url]) => url));
  });

  it('of Gemini cover the words that it quotes', async () => {
    const { cited } = await read('chat', 'gemini', [responseBytes(recorded('gemini', 'groundingSupports'))], true);
    expect(cited).toEqual([['https://ai.pydantic.dev', 'Pydantic AI Gateway is now available!']]);
  });
});

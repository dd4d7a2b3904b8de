// Answers that the mocks' `Reply` cannot express, in each vendor's own format: citations, refusals and stop reasons.
import type { Json } from '../support/json.ts';
import { eventFrame } from '../support/vendors/aws.ts';
import { eventWire, jsonWire, namedEvent, type Wire } from '../support/vendors/vendor.ts';

export type Format = 'chat' | 'responses' | 'messages' | 'invoke' | 'gemini' | 'converse';

export interface Source {
  url: string;
  title: string;
}

/** A stretch of an answer's text. */
export interface Passage {
  text: string;
  source?: Source;
}

export interface Written {
  passages: Passage[];
  /** OpenAI puts the text in a field of its own, and the others give a stop reason. */
  isRefusal?: boolean;
  /** In the vendor's own words. */
  stopReason?: string;
}

export const CITED: Written = {
  passages: [
    { text: 'Owls 🦉 and 語: ' },
    { text: 'they see at night 🌙', source: { url: 'https://owls.test/eyes', title: 'Eyes' } },
    { text: ', ñ, and ' },
    { text: 'they fly in silence', source: { url: 'https://owls.test/wings', title: 'Wings' } },
    { text: '.' },
  ],
};

export const REFUSED: Written = { passages: [{ text: 'I cannot ' }, { text: 'help.' }], isRefusal: true };

export const textOf = ({ passages }: Written): string => passages.map(({ text }) => text).join('');

const inCharacters = (text: string): number => [...text].length;

function rangesOf({ passages }: Written, measure: (text: string) => number) {
  let end = 0;
  return passages.flatMap(({ text, source }) => {
    const start = end;
    end += measure(text);
    return source ? [{ source, text, start, end }] : [];
  });
}

function urlCitations(written: Written): object[] {
  return rangesOf(written, inCharacters).map(({ source, start, end }) => ({
    ...source,
    start_index: start,
    end_index: end,
  }));
}

const unnamedEvent = (event: object): string => `data: ${JSON.stringify(event)}\n\n`;

function chat(written: Written, stream: boolean): Wire {
  const field = written.isRefusal ? 'refusal' : 'content';
  const annotations = urlCitations(written).map((url_citation) => ({ type: 'url_citation', url_citation }));
  const heading = { id: 'chatcmpl-1', created: 1, model: 'real' };
  const usage = { prompt_tokens: 10, completion_tokens: 10, total_tokens: 20 };
  const finish_reason = written.stopReason ?? 'stop';
  if (!stream) {
    const message = { role: 'assistant', content: null, [field]: textOf(written), annotations };
    return jsonWire({ ...heading, object: 'chat.completion', choices: [{ index: 0, message, finish_reason }], usage });
  }
  const deltas = [{ role: 'assistant' }, ...written.passages.map(({ text }) => ({ [field]: text })), { annotations }];
  const chunks = [
    ...deltas.map((delta) => ({ choices: [{ index: 0, delta, finish_reason: null }] })),
    { choices: [{ index: 0, delta: {}, finish_reason }] },
    { choices: [], usage },
  ];
  const events = chunks.map((chunk) => unnamedEvent({ ...heading, object: 'chat.completion.chunk', ...chunk }));
  return eventWire([...events, 'data: [DONE]\n\n']);
}

function responses(written: Written, stream: boolean): Wire {
  const annotations = urlCitations(written).map((citation) => ({ type: 'url_citation', ...citation }));
  const partOf = (text: string, cited: object[]): object =>
    written.isRefusal
      ? { type: 'refusal', refusal: text }
      : { type: 'output_text', text, annotations: cited, logprobs: [] };
  const part = partOf(textOf(written), annotations);
  const item = { type: 'message', id: 'msg_1', role: 'assistant', status: 'completed', content: [part] };
  const status = written.stopReason ? 'incomplete' : 'completed';
  const response = {
    ...{ id: 'resp_1', object: 'response', created_at: 1, model: 'real', status, error: null, output: [item] },
    ...{ instructions: null, metadata: {}, temperature: 1, top_p: 1 },
    ...{ parallel_tool_calls: true, tool_choice: 'auto', tools: [] },
    incomplete_details: written.stopReason ? { reason: written.stopReason } : null,
    usage: {
      ...{ input_tokens: 10, output_tokens: 10, total_tokens: 20 },
      input_tokens_details: { cached_tokens: 0, cache_write_tokens: 0 },
      output_tokens_details: { reasoning_tokens: 0 },
    },
  };
  if (!stream) return jsonWire(response);
  const at = { item_id: item.id, output_index: 0, content_index: 0 };
  const deltaType = written.isRefusal ? 'refusal.delta' : 'output_text.delta';
  const events: [string, object][] = [
    ['created', { response: { ...response, status: 'in_progress', output: [], usage: null } }],
    ['output_item.added', { output_index: 0, item: { ...item, status: 'in_progress', content: [] } }],
    ['content_part.added', { ...at, part: partOf('', []) }],
    ...written.passages.map(({ text }): [string, object] => [deltaType, { ...at, delta: text, logprobs: [] }]),
    ...annotations.map((annotation, annotation_index): [string, object] => [
      'output_text.annotation.added',
      { ...at, annotation_index, annotation },
    ]),
    ['content_part.done', { ...at, part }],
    ['output_item.done', { output_index: 0, item }],
    [status, { response }],
  ];
  return eventWire(
    events.map(([name, fields], sequence_number) =>
      namedEvent({ type: `response.${name}`, sequence_number, ...fields }),
    ),
  );
}

function anthropicMessage({ passages, isRefusal, stopReason }: Written): Json {
  const content = passages.map(({ text, source }) => ({
    type: 'text',
    text,
    citations: source && [
      { type: 'web_search_result_location', ...source, cited_text: 'So.', encrypted_index: 'Eo8B' },
    ],
  }));
  return {
    ...{ id: 'msg_1', type: 'message', role: 'assistant', model: 'real', content, stop_sequence: null },
    stop_reason: stopReason ?? (isRefusal ? 'refusal' : 'end_turn'),
    stop_details: isRefusal ? { type: 'refusal', category: 'cyber', explanation: null } : null,
    usage: { input_tokens: 10, output_tokens: 10 },
  };
}

/** Claude sends a block's citations before its text. */
function anthropicEvents(written: Written): Json[] {
  const { content, stop_reason, stop_details, ...message } = anthropicMessage(written);
  const blocks = content.flatMap(({ text, citations }: Json, index: number) => [
    { type: 'content_block_start', index, content_block: { type: 'text', text: '', citations: citations && [] } },
    ...[
      ...(citations ?? []).map((citation: object) => ({ type: 'citations_delta', citation })),
      { type: 'text_delta', text },
    ].map((delta) => ({ type: 'content_block_delta', index, delta })),
    { type: 'content_block_stop', index },
  ]);
  return [
    { type: 'message_start', message: { ...message, content: [], stop_reason: null } },
    ...blocks,
    { type: 'message_delta', delta: { stop_reason, stop_details, stop_sequence: null }, usage: message.usage },
    { type: 'message_stop' },
  ];
}

const awsWire = (frames: Buffer[]): Wire => ({ contentType: 'application/vnd.amazon.eventstream', frames });

function messages(written: Written, stream: boolean): Wire {
  return stream ? eventWire(anthropicEvents(written).map(namedEvent)) : jsonWire(anthropicMessage(written));
}

function invoke(written: Written, stream: boolean): Wire {
  const frameOf = (event: object) =>
    eventFrame('chunk', { bytes: Buffer.from(JSON.stringify(event)).toString('base64') });
  return stream ? awsWire(anthropicEvents(written).map(frameOf)) : messages(written, false);
}

/** The first source is grounding and the others are recitations, so that both kinds of metadata occur. */
function gemini(written: Written, stream: boolean): Wire {
  const [first, ...rest] = rangesOf(written, (text) => Buffer.byteLength(text));
  const segmentOf = ({ start, end }: Json) => ({ startIndex: start || undefined, endIndex: end });
  const ending = {
    finishReason: written.stopReason ?? (written.isRefusal ? 'SAFETY' : 'STOP'),
    groundingMetadata: first && {
      groundingChunks: [{ web: { uri: first.source.url, title: first.source.title } }],
      groundingSupports: [{ segment: { ...segmentOf(first), text: first.text }, groundingChunkIndices: [0] }],
    },
    citationMetadata: {
      citationSources: rest.map((range) => ({ ...segmentOf(range), uri: range.source.url, title: range.source.title })),
    },
  };
  const bodyOf = (text: string, last: object = {}) => ({
    candidates: [{ content: { role: 'model', parts: [{ text }] }, ...last }],
    usageMetadata: { promptTokenCount: 10, candidatesTokenCount: 10, totalTokenCount: 20 },
  });
  if (!stream) return jsonWire(bodyOf(textOf(written), ending));
  return eventWire([...written.passages.map(({ text }) => bodyOf(text)), bodyOf('', ending)].map(unnamedEvent));
}

function converse({ passages, isRefusal, stopReason }: Written, stream: boolean): Wire {
  const citationOf = ({ url, title }: Source) => ({
    ...{ title, source: url, sourceContent: [{ text: 'So.' }] },
    location: { searchResultLocation: { searchResultIndex: 0, start: 0, end: 1 } },
  });
  const stop = { stopReason: stopReason ?? (isRefusal ? 'guardrail_intervened' : 'end_turn') };
  const usage = { inputTokens: 10, outputTokens: 10, totalTokens: 20 };
  if (!stream) {
    const content = passages.map(({ text, source }) =>
      source ? { citationsContent: { content: [{ text }], citations: [citationOf(source)] } } : { text },
    );
    return jsonWire({ output: { message: { role: 'assistant', content } }, ...stop, usage });
  }
  const blocks = passages.flatMap(({ text, source }, contentBlockIndex) => [
    ...[...(source ? [{ citation: citationOf(source) }] : []), { text }].map((delta) =>
      eventFrame('contentBlockDelta', { contentBlockIndex, delta }),
    ),
    eventFrame('contentBlockStop', { contentBlockIndex }),
  ]);
  const closing = [eventFrame('messageStop', stop), eventFrame('metadata', { usage })];
  return awsWire([eventFrame('messageStart', { role: 'assistant' }), ...blocks, ...closing]);
}

export const WRITERS: Record<Format, (written: Written, stream: boolean) => Wire> = {
  chat,
  responses,
  messages,
  invoke,
  gemini,
  converse,
};

const FORMATS_BY_PATH: [RegExp, Format][] = [
  [/\/chat\/completions$/, 'chat'],
  [/\/responses$/, 'responses'],
  [/\/invoke[\w-]*$/, 'invoke'],
  [/generateContent$/i, 'gemini'],
  [/\/converse[\w-]*$/, 'converse'],
];

/** The format in which a vendor answers at this path. */
export function formatAt(path: string): Format {
  return FORMATS_BY_PATH.find(([pattern]) => pattern.test(path))?.[1] ?? 'messages';
}

import type { ServerResponse } from 'node:http';
import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import {
  chunk,
  completion,
  DONE,
  type MockRequest,
  type Script,
  STREAM_HEADERS,
  sendJson,
  sse,
  usage,
} from '../support/mock-provider.ts';
import { namedEvent } from '../support/vendors/vendor.ts';

/** One token, for this vendor and for a real tokenizer. */
export const WORD = ' the';
/** A chunk has about this many tokens, unless that would take under 20 ms. */
const CHUNK_TOKENS = 12;
const FRAMING_TOKENS = 7;

/** What the model does with a request: it alternates between hidden and shown output, and starts with hidden. */
export interface Plan {
  stretches: number[];
  /** The network loses the connection this long after the request came. */
  dropAfterMs?: number;
}

export interface BilledCall {
  prompt: string;
  inputTokens: number;
  readonly outputTokens: number;
  isOver: boolean;
}

interface Format {
  open(inputTokens: number): string;
  text(text: string): string;
  close(inputTokens: number, outputTokens: number, isAtLimit: boolean): string;
}

export function named(...events: { type: string }[]): string {
  return events.map((event) => namedEvent(event)).join('');
}

export function messageStart(inputTokens: number) {
  const used = { input_tokens: inputTokens, output_tokens: 1 };
  const message = { id: 'msg_mock', type: 'message', role: 'assistant', model: 'mock', content: [], usage: used };
  return { type: 'message_start', message };
}

const CHAT: Format = {
  open: () => sse(chunk({ role: 'assistant', content: '' })),
  text: (content) => sse(chunk({ content })),
  close: (input, output, isAtLimit) =>
    sse(chunk({}, isAtLimit ? 'length' : 'stop'), { ...chunk({}), choices: [], usage: usage(input, output) }) + DONE,
};

const MESSAGES: Format = {
  open: (input) =>
    named(messageStart(input), { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } }),
  text: (text) => named({ type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text } }),
  close: (_input, output, isAtLimit) =>
    named(
      { type: 'content_block_stop', index: 0 },
      {
        type: 'message_delta',
        delta: { stop_reason: isAtLimit ? 'max_tokens' : 'end_turn' },
        usage: { output_tokens: output },
      },
      { type: 'message_stop' },
    ),
};

function shownAmong(tokens: number, stretches: number[]): number {
  let left = tokens;
  let shown = 0;
  for (const [index, length] of stretches.entries()) {
    if (index % 2 === 1) shown += Math.min(left, length);
    left = Math.max(0, left - length);
  }
  return shown;
}

/** A vendor of Chat and Messages that keeps its own bill. It produces by the clock until a stream's connection closes. */
export class PacedVendor {
  readonly calls: BilledCall[] = [];
  readonly #tokensPerSecond: number;
  readonly #planFor: (prompt: string) => Plan;

  constructor(tokensPerSecond: number, planFor: (prompt: string) => Plan) {
    this.#tokensPerSecond = tokensPerSecond;
    this.#planFor = planFor;
  }

  readonly script: Script = (request, response) => {
    const { content } = request.body.messages[0];
    const prompt: string = content[0].text ?? content;
    const inputTokens = countTokens(prompt) + FRAMING_TOKENS;
    if (request.path.endsWith('/count_tokens')) return sendJson(response, 200, { input_tokens: inputTokens });
    if (!request.closed) this.#produce(request, response, prompt, inputTokens);
  };

  billMicros(price: { input: number; output: number }, calls = this.calls): number {
    return calls.reduce((sum, call) => sum + call.inputTokens * price.input + call.outputTokens * price.output, 0);
  }

  #produce({ body, path }: MockRequest, response: ServerResponse, prompt: string, inputTokens: number): void {
    const { stretches, dropAfterMs = Infinity } = this.#planFor(prompt);
    const limit = body.max_completion_tokens ?? body.max_tokens;
    const total = Math.min(
      limit,
      stretches.reduce((sum, length) => sum + length),
    );
    const format = path.endsWith('/messages') ? MESSAGES : CHAT;
    const startedAt = performance.now();
    let closedAt = Infinity;
    let sent = 0;
    const produced = () => {
      const elapsedMs = Math.min(performance.now(), closedAt) - startedAt;
      return Math.min(total, Math.floor((elapsedMs * this.#tokensPerSecond) / 1_000));
    };
    const call = {
      prompt,
      inputTokens,
      isOver: false,
      get outputTokens() {
        return produced();
      },
    };
    const end = () => {
      clearInterval(timer);
      closedAt = Math.min(closedAt, performance.now());
      call.isOver = true;
    };
    const timer = setInterval(
      () => {
        const tokens = produced();
        const shown = shownAmong(tokens, stretches);
        if (performance.now() - startedAt >= dropAfterMs) {
          end();
          return void response.destroy();
        }
        if (body.stream && shown > sent) response.write(format.text(WORD.repeat(shown - sent)));
        sent = shown;
        if (tokens < total) return;
        end();
        if (body.stream) response.end(format.close(inputTokens, total, total === limit));
        else sendJson(response, 200, completion({ text: WORD.repeat(shown), usage: usage(inputTokens, total) }));
      },
      Math.max(20, (CHUNK_TOKENS * 1_000) / this.#tokensPerSecond),
    );
    this.calls.push(call);
    if (!body.stream) return;
    response.once('close', end).writeHead(200, STREAM_HEADERS).write(format.open(inputTokens));
  }
}

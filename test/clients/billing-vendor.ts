/** The mock vendors, with streams that take time and a bill that owes nothing to the gateway's own figures. */
import type { ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Accepted, Script, Vendors } from '../support/vendors/server.ts';
import { halves, jsonWire, type Prompt, type Reply } from '../support/vendors/vendor.ts';
import { calling } from './task.ts';

/** A little under the 250 that the gateway assumes of a target. */
const TOKENS_PER_SECOND = 230;
const CHARACTERS_PER_TOKEN = 4;

/** One token. */
export const WORD = ' and';

/** The vendors' prices, in micro-dollars per token. The clients run on the real date, so these must be today's. */
const RATES: Record<string, Record<keyof Tokens, number>> = {
  'claude-opus-5-6': { input: 4, cacheWrite: 5, cacheRead: 0.2, output: 20 },
  'gpt-6.2-sol': { input: 2, cacheWrite: 2.5, cacheRead: 0.1, output: 10 },
  'gemini-3.8-flash': { input: 1.5, cacheWrite: 1.5, cacheRead: 0.15, output: 7.5 },
  'gemini-3.5-flash-lite': { input: 0.3, cacheWrite: 0.3, cacheRead: 0.03, output: 2.5 },
};

type Tokens = Record<'input' | 'cacheWrite' | 'cacheRead' | 'output', number>;

export interface BilledCall {
  request: Accepted;
  /** Output counts as it is produced, until the connection closes. */
  tokens: Tokens;
  state: 'running' | 'whole' | 'cut';
}

/** A stream waits before its last two events until `mayEnd` holds. */
export type Answer = Reply & { mayEnd?: () => boolean };
export type Model = (prompt: Prompt, request: Accepted) => Answer;

const tokensIn = (text: string) => Math.ceil(text.length / CHARACTERS_PER_TOKEN);

/** Only the prompt counts, so that a count and a call agree. */
function promptTokensOf(request: Accepted): number {
  const body = request.body.generateContentRequest ?? request.body;
  return tokensIn(
    JSON.stringify([body.tools, body.system ?? body.systemInstruction, body.messages ?? body.contents, body.input]),
  );
}

function countOf(request: Accepted): object {
  return { [request.kind === 'gemini' ? 'totalTokens' : 'input_tokens']: promptTokensOf(request) };
}

function usageOf({ kind, path }: Accepted, { input, cacheWrite, cacheRead }: Tokens, output: number): object {
  const cached = { cache_creation_input_tokens: cacheWrite, cache_read_input_tokens: cacheRead };
  if (kind === 'anthropic') return { input_tokens: input, ...cached, output_tokens: output };
  if (kind === 'gemini')
    return { promptTokenCount: input, candidatesTokenCount: output, totalTokenCount: input + output };
  if (path.endsWith('/responses')) return { input_tokens: input, output_tokens: output, total_tokens: input + output };
  return { prompt_tokens: input, completion_tokens: output, total_tokens: input + output };
}

/** The tokens that a frame of any API carries as a delta. A tool call's fragments count by their length. */
function outputIn(frame: Buffer): number {
  const { delta, choices, candidates } = JSON.parse(/^data: (\{.*)$/m.exec(String(frame))?.[1] ?? '{}');
  const chat = choices?.[0]?.delta;
  const part = candidates?.[0].content.parts[0];
  if (part !== undefined)
    return outputOf({ text: [part.text ?? ''], calls: part.functionCall && [calling('', part.functionCall.args)] });
  const pieces = [delta, delta?.text, delta?.partial_json, chat?.content, chat?.tool_calls?.[0].function.arguments];
  return tokensIn(pieces.find((piece) => typeof piece === 'string') ?? '');
}

function outputOf({ text = [], calls = [] }: Reply): number {
  const pieces = [...text, ...calls.flatMap((call) => halves(call.arguments))];
  return pieces.reduce((sum, piece) => sum + tokensIn(piece), 0);
}

export class BillingVendor {
  readonly calls: BilledCall[] = [];
  readonly #model: Model;
  readonly #cachedPrefixes = new Set<string>();

  constructor(vendors: Vendors, model: Model) {
    this.#model = model;
    vendors.always = (request) => this.#scriptFor(request);
  }

  /** A vendor does not round each call, as the ledger does. */
  get billMicros(): number {
    const costs = this.calls.flatMap(({ request, tokens }) =>
      Object.entries(RATES[request.prompt.model]).map(([meter, rate]) => tokens[meter] * rate),
    );
    return costs.reduce((sum, cost) => sum + cost, 0);
  }

  #scriptFor(request: Accepted): Script {
    if (request.prompt === undefined) return { wire: jsonWire(countOf(request)) };
    const { mayEnd, ...reply } = this.#model(request.prompt, request);
    const call: BilledCall = { request, tokens: this.#inputOf(request), state: 'running' };
    this.calls.push(call);
    const outputTokens = outputOf(reply);
    reply.usage = usageOf(request, call.tokens, outputTokens);
    if (request.prompt.stream) return { reply, send: (frames, response) => produce(call, frames, response, mayEnd) };
    Object.assign(call, { tokens: { ...call.tokens, output: outputTokens }, state: 'whole' });
    return { reply };
  }

  /** Claude's cache keeps the tools and the system prompt. The messages are written to it on every turn. */
  #inputOf(request: Accepted): Tokens {
    const all = promptTokensOf(request);
    if (!request.text.includes('"cache_control"')) return { input: all, cacheWrite: 0, cacheRead: 0, output: 0 };
    const prefix = JSON.stringify([request.body.tools, request.body.system]);
    const cacheRead = this.#cachedPrefixes.has(prefix) ? tokensIn(prefix) : 0;
    this.#cachedPrefixes.add(prefix);
    return { input: 1, cacheWrite: all - cacheRead - 1, cacheRead, output: 0 };
  }
}

async function produce(
  call: BilledCall,
  frames: Buffer[],
  response: ServerResponse,
  mayEnd = () => true,
): Promise<void> {
  for (const [index, frame] of frames.entries()) {
    const tokens = outputIn(frame);
    if (tokens > 0) await sleep(Math.ceil((tokens * 1_000) / TOKENS_PER_SECOND));
    while (index === frames.length - 2 && !mayEnd() && !response.destroyed) await sleep(10);
    if (response.destroyed) break;
    call.tokens.output += tokens;
    response.write(frame);
  }
  call.state = response.destroyed ? 'cut' : 'whole';
  response.end();
}

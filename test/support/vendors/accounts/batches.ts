/** What OpenAI's and Anthropic's batch APIs share: running the lines, the vendor's own bill, and a test's controls. */
import type { Json } from '../../json.ts';
import { answerTo } from '../model.ts';
import { type ChatApi, demand, type Endpoint, type Prompt, type Received, type Reply, type Wire } from '../vendor.ts';
import type { AccountRequest } from './account.ts';

/** The ordinary price of every model, in dollars per million tokens. A batch costs half of it. */
export const LIST_PRICE = { input: 2, output: 8, cacheRead: 1, cacheWrite: 4 };

export interface MockLine {
  customId: string;
  body: Json;
}

export type LineOutcome = { answer: Json } | { error: string } | { unrun: 'cancelled' | 'expired' };

export interface MockBatch {
  id: string;
  createdAt: number;
  lines: MockLine[];
  /** The create call, with a body that lacks the lines. */
  request: Received;
  state: 'new' | 'running' | 'cancelling' | 'completed' | 'cancelled' | 'expired' | 'failed';
  /** Once it has ended. */
  counts: { answered: number; errored: number; cancelled: number; expired: number };
  billMicros: number;
  /** A list may lag behind a create. */
  isListed: boolean;
  /** Runs the first `lineCount` lines and ends the batch. The others are cancelled, or expire. */
  end(lineCount?: number): Promise<void>;
}

/** `create` is before the vendor acts, and `created` before it answers. `halfway` is in the middle of the results. */
export type Point = 'upload' | 'create' | 'created' | 'retrieve' | 'list' | 'results' | 'halfway' | 'delete';

/** Usage differs from line to line, so that a line charged twice cannot make up for one that was missed. */
function usageOf({ texts, outputLimit = Infinity }: Prompt, index: number): [input: number, output: number] {
  return [4 + Math.ceil(texts.join('').length / 4), Math.min(1 + (index % 13), outputLimit)];
}

function listPriceOf(usage: Json = {}): number {
  const { cache_read_input_tokens: read = 0, cache_creation_input_tokens: written = 0 } = usage;
  // OpenAI counts cached tokens among the input, and Anthropic beside it.
  const cached = (usage.prompt_tokens_details ?? usage.input_tokens_details)?.cached_tokens ?? 0;
  const input = (usage.prompt_tokens ?? usage.input_tokens ?? 0) - cached;
  const output = usage.completion_tokens ?? usage.output_tokens ?? 0;
  const { input: inputRate, output: outputRate, cacheRead, cacheWrite } = LIST_PRICE;
  return input * inputRate + output * outputRate + (read + cached) * cacheRead + written * cacheWrite;
}

/** The same for the same length, and never the order of the input if there are two or more. */
export function shuffled<Item>(items: Item[]): Item[] {
  const keyed = items.map((item, index) => ({ item, key: (index * 2_654_435_761) % 2 ** 32 }));
  return keyed.sort((one, other) => other.key - one.key).map(({ item }) => item);
}

export class Batches {
  readonly all = new Map<string, MockBatch>();
  /** For a test that moves its gateway's clock. */
  now: () => number = Date.now;
  /** Otherwise a batch runs until the test calls its `end`. */
  endsWhenAsked = true;
  /** May wait, throw a `Rejection`, or destroy the response. A request whose connection has gone is dropped. */
  hook: ((point: Point, request: AccountRequest) => unknown) | undefined;
  /** Changes what the model answers to a line. */
  reply: ((line: MockLine) => Reply | undefined) | undefined;
  /** Changes the lines of results as they are sent. */
  tamper: ((lines: string[]) => string[]) | undefined;

  get last(): MockBatch {
    const batch = [...this.all.values()].at(-1);
    if (!batch) throw new Error('no batch was made');
    return batch;
  }

  /** Forgets the test's controls, and keeps the batches. */
  reset(): void {
    Object.assign(this, { endsWhenAsked: true, hook: undefined, reply: undefined, tamper: undefined });
  }

  /** Says whether the caller is still there. */
  async reach(point: Point, request: AccountRequest): Promise<boolean> {
    await this.hook?.(point, request);
    return !request.response.destroyed;
  }

  get(id: string | undefined): MockBatch {
    const batch = this.all.get(id ?? '');
    demand(batch, `No batch found with id '${id}'.`, 404);
    return batch;
  }

  /** `keep` stores the results, before the batch is seen to have ended. */
  add(
    made: Pick<MockBatch, 'id' | 'lines' | 'request'>,
    api: ChatApi | Endpoint,
    keep: (outcomes: [MockLine, LineOutcome][]) => void,
  ): MockBatch {
    const run = async (lineCount: number): Promise<void> => {
      const unrun = batch.state === 'cancelling' ? 'cancelled' : 'expired';
      const outcomes: [MockLine, LineOutcome][] = [];
      for (const [index, line] of batch.lines.entries()) {
        const outcome = index < lineCount ? await this.#run(batch, api, line, index) : ({ unrun } as const);
        batch.counts['unrun' in outcome ? unrun : 'error' in outcome ? 'errored' : 'answered'] += 1;
        outcomes.push([line, outcome]);
      }
      keep(shuffled(outcomes));
      batch.state = unrun === 'expired' && lineCount >= batch.lines.length ? 'completed' : unrun;
    };
    let ending: Promise<void> | undefined;
    const batch: MockBatch = {
      ...made,
      createdAt: this.now(),
      state: 'new',
      counts: { answered: 0, errored: 0, cancelled: 0, expired: 0 },
      billMicros: 0,
      isListed: true,
      end: (lineCount = Infinity) => (ending ??= run(lineCount)),
    };
    this.all.set(batch.id, batch);
    return batch;
  }

  /** Time passes for a batch when it is asked for. */
  async advance(batch: MockBatch): Promise<void> {
    if (batch.state === 'new') batch.state = 'running';
    if (this.endsWhenAsked && !hasEnded(batch)) await batch.end(batch.state === 'cancelling' ? 0 : Infinity);
  }

  /** Newest first. */
  page(limit: number, after: string | null, before: string | null = null) {
    const listed = [...this.all.values()].filter(({ isListed }) => isListed).reverse();
    const placeOf = (id: string): number => listed.indexOf(this.get(id));
    const side =
      before === null ? listed.slice(after === null ? 0 : placeOf(after) + 1) : listed.slice(0, placeOf(before));
    const page = before === null ? side.slice(0, limit) : side.slice(-limit);
    return { page, has_more: side.length > limit, first_id: page[0]?.id ?? null, last_id: page.at(-1)?.id ?? null };
  }

  async sendResults(request: AccountRequest, { contentType, frames }: Wire): Promise<undefined> {
    if (!(await this.reach('results', request))) return;
    const whole = Buffer.concat(frames.map((frame) => Buffer.from(frame)));
    const bytes = this.tamper ? Buffer.from(this.tamper(whole.toString().split(/(?<=\n)/)).join('')) : whole;
    const { response } = request;
    response.writeHead(200, { 'content-type': contentType });
    await new Promise((written) => response.write(bytes.subarray(0, bytes.length >> 1), written));
    if (await this.reach('halfway', request)) response.end(bytes.subarray(bytes.length >> 1));
  }

  async #run(batch: MockBatch, api: ChatApi | Endpoint, line: MockLine, index: number): Promise<LineOutcome> {
    const request = { ...batch.request, body: line.body, text: JSON.stringify(line.body) };
    try {
      const answer: Json = typeof api === 'function' ? await api(request) : this.#answer(api, request, line, index);
      batch.billMicros += listPriceOf(answer.usage) / 2;
      return { answer };
    } catch (error) {
      return { error: (error as Error).message };
    }
  }

  #answer(api: ChatApi, request: Received, line: MockLine, index: number): object {
    const prompt = api.read(request);
    demand(!prompt.stream, 'Streaming is not supported for batch requests');
    const [input, output] = usageOf(prompt, index);
    const usages: Record<string, object> = {
      '/v1/chat/completions': { prompt_tokens: input, completion_tokens: output, total_tokens: input + output },
      '/v1/responses': { input_tokens: input, output_tokens: output, total_tokens: input + output },
      '/v1/messages': { input_tokens: input, output_tokens: output, service_tier: 'batch' },
    };
    return api.answer({ ...answerTo(prompt), usage: usages[request.path], ...this.reply?.(line) }, request);
  }
}

export function hasEnded({ state }: MockBatch): boolean {
  return !['new', 'running', 'cancelling'].includes(state);
}

export function limitOf({ query }: AccountRequest, most: number): number {
  const limit = Number(query.get('limit') ?? 20);
  demand(Number.isInteger(limit) && limit >= 1 && limit <= most, `limit must be between 1 and ${most}`);
  return limit;
}

import type { CaseClient } from '../support/case-client.ts';
import { FREE_INPUT, keyOf } from '../support/cases.ts';
import { answer, usage } from '../support/mock-provider.ts';
import { gate, until } from '../support/waiting.ts';

/** It has room for the hold of one call of 100 tokens. The mock's answers cost nothing, so it never runs out. */
export const ONE_AT_A_TIME = { window: 'total', usd: 0.001 };

export function queued(limits: object[] = [ONE_AT_A_TIME], maxWait = '50s') {
  return { price: FREE_INPUT, limits, tenant: { maxWait } };
}

interface Options {
  user?: string;
  key?: string;
  tokens?: number;
  signal?: AbortSignal;
}

/** Makes named calls with the official SDK, to a provider that keeps some of them running until it is told. */
export class Callers {
  readonly #client: CaseClient;
  readonly #gates = new Map<string, ReturnType<typeof gate>>();

  constructor(client: CaseClient) {
    this.#client = client;
    client.script(async (request, response) => {
      await this.#gates.get(request.body.messages[0].content)?.opened;
      answer({ usage: usage(1, 0) })(request, response);
    });
  }

  /** The names of the calls that have reached the provider. */
  get served(): string[] {
    return this.#client.seen.map(({ body }) => body.messages[0].content);
  }

  /** Gives the status and headers, and the error's code and message if there is one. */
  send(name: string, { user, key, tokens = 100, signal }: Options = {}, via = this.#client) {
    const body = { model: via.name, max_tokens: tokens, user, messages: [{ role: 'user' as const, content: name }] };
    return via.sdk
      .withOptions({ apiKey: keyOf(via.name, key) })
      .chat.completions.create(body, { signal })
      .withResponse()
      .then(
        ({ response }) => response,
        (error) => error,
      );
  }

  /** Starts a call that keeps its hold, and gives the function that ends it. */
  async occupy(name: string, options?: Options) {
    const held = gate();
    this.#gates.set(name, held);
    const reply = this.send(name, options);
    await until(`${name} to reach the provider`, () => this.served.includes(name));
    return () => {
      held.open();
      return reply;
    };
  }

  /** Sends a call, and returns once it is in the queue. */
  async enqueue(name: string, options?: Options, via = this.#client) {
    const before = await this.waiting(via);
    const reply = this.send(name, options, via);
    await this.untilWaiting(before + 1, via);
    return { reply };
  }

  async metric(series: string, via = this.#client): Promise<number> {
    const { text } = await via.gateway.send('/metrics');
    const line = text.split('\n').find((each) => each.startsWith(`${series} `));
    return Number(line?.slice(series.length) ?? 0);
  }

  waiting(via = this.#client): Promise<number> {
    return this.metric(`tollgate_queued_calls{tenant="${via.name}"}`, via);
  }

  untilWaiting(count: number, via = this.#client) {
    return until(`${count} calls to wait`, async () => (await this.waiting(via)) === count);
  }

  async statuses(): Promise<string[]> {
    return (await this.#client.rows()).map(({ status, errorCode }) => errorCode ?? status);
  }
}

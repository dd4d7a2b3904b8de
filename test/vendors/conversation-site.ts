import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, beforeEach } from 'vitest';
import type { Answer, Ask } from '../dialects/callers/caller.ts';
import { DIALECTS, type DialectName, targetOf } from '../dialects/rig.ts';
import { NEVER_OPENS } from '../loops/support.ts';
import { keyOf } from '../support/cases.ts';
import { testClock } from '../support/clock.ts';
import { type Cluster, type Gateway, startGateway } from '../support/gateway.ts';
import type { Reply as HttpReply } from '../support/gateway-client.ts';
import type { Json } from '../support/json.ts';
import { answerTo } from '../support/vendors/model.ts';
import { type Accepted, type Kind, type Script, Vendors } from '../support/vendors/server.ts';
import { jsonWire, type Prompt } from '../support/vendors/vendor.ts';

export const WEATHER = { name: 'weather', schema: { type: 'object', properties: { city: { type: 'string' } } } };

const THOUGHT = 'Let me see.';
/** Longer than any target cools after a 429. */
const COOLING_MS = 61_000;

export interface Setup {
  /** Each alias's targets, as kinds of provider or in full. */
  aliases: Record<string, (Kind | object)[]>;
  /** Each tenant's settings. Its key is `keyOf(name)`. */
  tenants: Record<string, object>;
  providers?(standard: Vendors['providers']): Record<string, object>;
  settings?(): object;
  /** With a cluster there are two replicas, and requests go to each in turn. */
  newCluster?(): Promise<Cluster | undefined>;
}

/** Gateways in front of mock vendors whose models sign their reasoning, and which a test can take down. */
export class ConversationSite {
  vendors!: Vendors;
  cluster: Cluster | undefined;
  readonly clock = testClock();
  readonly gateways: Gateway[] = [];
  /** Of the latest response. */
  headers = new Headers();
  /** These vendors answer with that status. */
  down: Partial<Record<Kind, number>> = {};
  model: (prompt: Prompt) => ReturnType<typeof answerTo> = answerTo;
  /** What the models show of their reasoning. */
  thought = THOUGHT;
  #requestCount = 0;

  constructor(setup: Setup) {
    beforeAll(async () => {
      this.vendors = await Vendors.start();
      this.vendors.always = (request) => this.#scriptFor(request);
      this.cluster = await setup.newCluster?.();
      const options = { config: this.#configOf(setup), cluster: this.cluster, clock: this.clock };
      this.gateways.push(await startGateway(options));
      if (this.cluster) this.gateways.push(await startGateway({ ...options, roles: ['ingress'] }));
    });
    beforeEach(() => {
      this.vendors.reset();
      this.model = answerTo;
      this.thought = THOUGHT;
      this.mend();
    });
    afterAll(() => Promise.all([...this.gateways.map((gateway) => gateway.close()), this.vendors.close()]));
  }

  mend(): void {
    if (Object.values(this.down).includes(429)) this.clock.advance(COOLING_MS);
    this.down = {};
  }

  /** Asks through the dialect's official SDK. */
  ask(tenant: string, dialect: DialectName, ask: Ask, history: object[], headers: object = {}): Promise<Answer> {
    const watchedFetch: typeof fetch = async (url, init) => {
      const response = await fetch(url, {
        ...init,
        headers: { ...Object.fromEntries(new Headers(init?.headers)), ...headers },
      });
      this.headers = response.headers;
      return response;
    };
    return DIALECTS[dialect].send(
      { url: this.#nextReplica().url, apiKey: keyOf(tenant), fetch: watchedFetch },
      ask,
      history,
    );
  }

  post(tenant: string, body: object, path = '/v1/responses'): Promise<HttpReply> {
    return this.#nextReplica().post(path, keyOf(tenant), body);
  }

  #nextReplica(): Gateway {
    return this.gateways[this.#requestCount++ % this.gateways.length];
  }

  #scriptFor({ kind, prompt }: Accepted): Script {
    const status = this.down[kind];
    if (status !== undefined) return { wire: jsonWire({ error: { message: 'Try again later' } }, status) };
    if (prompt === undefined) return {};
    const signature = Buffer.from(`${kind} ${randomUUID()}`).toString('base64');
    const reply = this.model(prompt);
    const calls = reply.calls?.map((call, index) => ({ ...call, signature: index === 0 ? signature : undefined }));
    return { reply: { reasoning: [{ text: this.thought, signature }], ...reply, calls } };
  }

  #configOf({ aliases, tenants, providers, settings }: Setup): object {
    const mapped = <Value>(record: Record<string, Value>, change: (value: Value, name: string) => object): object =>
      Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value, name)]));
    const standard = this.vendors.providers;
    return {
      providers: mapped<object>({ ...standard, ...providers?.(standard) }, (each) => ({
        ...each,
        breaker: NEVER_OPENS,
      })),
      models: mapped(aliases, (targets) => ({
        retries: 0,
        targets: targets.map((each) => (typeof each === 'string' ? targetOf(each) : each)),
      })),
      tenants: mapped(tenants, (each, name) => ({ keys: { app: { secret: keyOf(name) } }, ...each })),
      ...settings?.(),
    };
  }
}

/** The answer as an application keeps it that sends all of it back, with the results of its calls. */
export function turnOf(dialect: DialectName, answer: Answer, result = 'sunny'): Json[] {
  const [, ...results] = DIALECTS[dialect].results(answer, Array(answer.calls.length).fill(result));
  if (dialect === 'responses') return DIALECTS.responses.results(answer, Array(answer.calls.length).fill(result));
  const said = dialect === 'messages' ? { role: 'assistant', content: answer.raw.content } : chatMessageOf(answer);
  return [said, ...(answer.calls.length > 0 ? results : [])];
}

function chatMessageOf({ raw, text, calls }: Answer): object {
  const tool_calls = calls.map(({ id, ...call }) => ({ id, type: 'function', function: call }));
  const { thinking_blocks } = raw.choices[0].message;
  return { role: 'assistant', content: text || null, thinking_blocks, ...(calls.length > 0 && { tool_calls }) };
}

export const saying = (content: string): Json => ({ role: 'user', content });

import { type TestClock, testClock } from '../support/clock.ts';
import { type Gateway, startGateway } from '../support/gateway.ts';
import type { Reply } from '../support/gateway-client.ts';
import {
  answer,
  failWith,
  inTurn,
  type MockProvider,
  type Script,
  sendJson,
  startMockProvider,
  usage,
} from '../support/mock-provider.ts';
import { demoConfig, PRIYA_KEY, secretOf, TEAMS } from './demo-config.ts';

export const NOW = '2030-06-25T16:20:00Z';
const DAY_MS = 86_400_000;
const DAYS = 60;
const CALLS_A_DAY = 50;
const USERS = ['ada', 'bashir', 'chen', 'dara', 'elif', 'femi', 'greta', 'hugo', 'ines', 'jonas'];
const FEATURES = ['chat', 'summaries', 'review', 'search'];

/** Reports a token for each character, so that usage stays within the hold. */
const byLength: Script = (request, response) => {
  const inputTokens = request.body.messages[0].content.length;
  return answer({ usage: usage(inputTokens, Math.ceil(inputTokens / 14)) })(request, response);
};

/** A gateway with an invented company's two months of calls, made through its API on a shifted clock. */
export class Demo {
  readonly gateway: Gateway;
  readonly mock: MockProvider;
  readonly #clock: TestClock;
  #seed = 8;

  constructor(gateway: Gateway, mock: MockProvider, clock: TestClock) {
    this.gateway = gateway;
    this.mock = mock;
    this.#clock = clock;
  }

  /** `scale` 1 is about 2,000 calls. */
  static async start(scale: number): Promise<Demo> {
    const mock = await startMockProvider(byLength);
    const clock = testClock(NOW);
    clock.advance(-DAYS * DAY_MS);
    const demo = new Demo(await startGateway({ config: demoConfig(mock, scale), clock }), mock, clock);
    for (let day = 1; day <= DAYS; day++) await demo.#workDay(day, scale);
    await demo.#manageKeys();
    await demo.#haveIncidents();
    clock.set(NOW);
    return demo;
  }

  async stop(): Promise<void> {
    await this.gateway.close();
    await this.mock.close();
  }

  async call(tenant: string, model: string, headers: Record<string, string> = {}, size = 2_400): Promise<Reply> {
    const body = { model, messages: [{ role: 'user', content: 'x'.repeat(size) }] };
    const reply = await this.gateway.post('/v1/chat/completions', secretOf(tenant), body, headers);
    if (reply.status !== 200) throw new Error(`A demo call failed: ${reply.text}`);
    return reply;
  }

  #random(): number {
    this.#seed = (this.#seed * 48_271) % 2_147_483_647;
    return this.#seed / 2_147_483_647;
  }

  #pick(choices: string[]): string {
    return choices[Math.floor(this.#random() * choices.length)];
  }

  async #workDay(day: number, scale: number): Promise<void> {
    const time = new Date(Date.parse(NOW) - (DAYS - day) * DAY_MS - (1 + 5 * this.#random()) * 3_600_000);
    this.#clock.set(time.toISOString());
    const load = scale * CALLS_A_DAY * (0.55 + (0.6 * day) / DAYS) * (time.getUTCDay() % 6 === 0 ? 0.35 : 1);
    const calls = TEAMS.flatMap(({ tenant, share, aliases }) =>
      Array.from({ length: Math.floor(load * share + this.#random()) }, () => {
        const labels = { 'x-tollgate-user': this.#pick(USERS), 'x-tollgate-tags': `feature=${this.#pick(FEATURES)}` };
        return this.call(tenant, this.#pick(aliases), labels, Math.round(20_000 + 90_000 * this.#random()));
      }),
    );
    await Promise.all(calls);
  }

  async #manageKeys(): Promise<void> {
    const changes: [string, object, string?][] = [
      ['', { name: 'ci', models: ['fast'], limits: [{ window: 'day', usd: 5 }] }],
      ['', { name: 'hackathon', expiresAt: '2030-07-15T00:00:00Z' }],
      ['', { name: 'old-laptop' }],
      ['/old-laptop/revoke', {}],
      ['/hackathon/rotate', { grace: '24h' }],
      ['/ci', { models: ['fast', 'smart'], limits: [{ window: 'day', usd: 20 }] }, 'PATCH'],
    ];
    for (const [path, body, method] of changes) {
      this.#clock.advance(247_000);
      const reply = await this.gateway.send(`/admin/tenants/engineering/keys${path}`, { key: PRIYA_KEY, body, method });
      if (reply.status >= 300) throw new Error(`A demo change failed: ${reply.text}`);
    }
  }

  /** One provider goes down, and one request fails over and runs a tool. */
  async #haveIncidents(): Promise<void> {
    this.mock.on('llama-3.3-70b', failWith(503));
    for (let count = 0; count < 6; count++) {
      this.#clock.advance(3_000);
      await this.call('legal', 'private', { 'x-tollgate-user': 'greta' });
    }
    const afterAWhile =
      (script: Script): Script =>
      (request, response) => {
        this.#clock.advance(640);
        return script(request, response);
      };
    const shipped: Script = (_, response) => sendJson(response, 200, { status: 'shipped' });
    // The mock tells requests apart by `model`, a tool's too.
    const toolCalls = [{ id: 'call_1', name: 'look_up_order', arguments: '{"model":"order"}' }];
    this.mock.on('gpt-4o', afterAWhile(inTurn(failWith(500), byLength)));
    this.mock.on('mistral-large', afterAWhile(inTurn(answer({ toolCalls }), byLength)));
    this.mock.on('order', afterAWhile(shipped));
    await this.call('support', 'smart', { 'x-tollgate-user': 'dara', 'x-tollgate-tools': 'look_up_order' });
    for (const model of ['gpt-4o', 'mistral-large']) this.mock.on(model, byLength);
  }
}

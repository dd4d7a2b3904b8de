/** Callers that use the official SDKs behind a load balancer, and producers that use an intake. Nothing is retried. */
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import type { ProducerOptions } from '../../packages/producer/index.ts';
import { keyOf } from '../support/cases.ts';
import { answer, type Script, usage } from '../support/mock-provider.ts';
import { until } from '../support/waiting.ts';
import type { Build, Server } from './builds.ts';

/** Each is also an alias and a provider's model. */
export const TENANTS = ['acme', 'globex', 'initech', 'umbrella', 'hooli', 'wonka'];
export const INTAKE_TENANT = TENANTS[0];
const MAX_OUTPUT_TOKENS = 100;
const CALL_LIMIT_MS = 90_000;
const PAUSE_MS = 50;
const LONGEST_ANSWER_MS = 400;

type Way = (url: string, tenant: string, prompt: string) => Promise<string | null | undefined>;

const optionsOf = (baseURL: string, tenant: string) => ({
  baseURL,
  apiKey: keyOf(tenant),
  maxRetries: 0,
  timeout: CALL_LIMIT_MS,
});
const openAi = (url: string, tenant: string) => new OpenAI(optionsOf(`${url}/v1`, tenant));

function bodyOf(model: string, content: string) {
  return { model, max_tokens: MAX_OUTPUT_TOKENS, messages: [{ role: 'user' as const, content }] };
}

const WAYS: Way[] = [
  async (url, tenant, prompt) =>
    (await openAi(url, tenant).chat.completions.create(bodyOf(tenant, prompt))).choices[0].message.content,
  (url, tenant, prompt) => openAi(url, tenant).chat.completions.stream(bodyOf(tenant, prompt)).finalContent(),
  (url, tenant, prompt) => new Anthropic(optionsOf(url, tenant)).messages.stream(bodyOf(tenant, prompt)).finalText(),
  async (url, model, input) =>
    (await openAi(url, model).responses.create({ model, input, max_output_tokens: MAX_OUTPUT_TOKENS })).output_text,
];

/** A call's prompt is its serial number, which the provider repeats as its answer. */
export class Traffic {
  /** The gateways that the balancer sends calls to. */
  readonly inService = new Set<Server>();
  readonly failures: string[] = [];
  /** What the provider would bill, in the order of its answers. */
  readonly served: { serial: number; tenant: string; inputTokens: number; outputTokens: number }[] = [];
  sent = 0;
  readonly #answeredBy = new Map<object, number>();
  /** The calls that are on their way to the provider, with the gateway that each went to. */
  readonly #travelling = new Map<number, Server>();
  readonly #loops: Promise<void>[] = [];
  #isStopped = false;

  readonly provider: Script = async (request, response) => {
    const [prompt] = JSON.stringify(request.body.messages).match(/\d+/) as string[];
    const serial = Number(prompt);
    const inputTokens = 5 + (serial % 7);
    const outputTokens = 1 + ((serial * 31) % MAX_OUTPUT_TOKENS);
    this.#travelling.delete(serial);
    this.served.push({ serial, tenant: request.body.model, inputTokens, outputTokens });
    await sleep((serial * 53) % LONGEST_ANSWER_MS);
    answer({ text: prompt, usage: usage(inputTokens, outputTokens) })(request, response);
  };

  startCallers(): void {
    for (const way of WAYS) {
      let turn = 0;
      this.#repeat(async (serial) => {
        const server = [...this.inService][turn++ % this.inService.size];
        this.#travelling.set(serial, server);
        const answered = way(server.url, TENANTS[serial % TENANTS.length], String(serial));
        return { text: await answered.finally(() => this.#travelling.delete(serial)), source: server };
      });
    }
  }

  /** Uses the `tollgate/producer` of this build. */
  async startProducer(build: Build, options: ProducerOptions): Promise<void> {
    const path = createRequire(join(build.folder, 'package.json')).resolve('tollgate/producer');
    const producer = await (await import(path)).Producer.connect(options);
    const send = async (serial: number) => {
      const result = await producer.request(bodyOf(INTAKE_TENANT, String(serial)), { timeoutMs: CALL_LIMIT_MS });
      return { text: result.response?.body.choices?.[0].message.content ?? JSON.stringify(result), source: build };
    };
    this.#repeat(send, () => producer.close());
  }

  /** Takes a gateway out of the balancer. The calls that it has begun are still running afterwards. */
  async withdraw(server: Server): Promise<void> {
    this.inService.delete(server);
    await until('the calls that were sent to it to arrive', () => ![...this.#travelling.values()].includes(server));
  }

  /** Waits until every gateway in service, and every producer, has got this many more answers, or a call has failed. */
  async untilEachAnswers(count: number, producers: Build[]): Promise<void> {
    const answersOf = (source: object): number => this.#answeredBy.get(source) ?? 0;
    const goals = [...this.inService, ...producers].map((source) => ({ source, goal: answersOf(source) + count }));
    const isReached = () => goals.every(({ source, goal }) => answersOf(source) >= goal);
    await until('more answers', () => this.failures.length > 0 || isReached(), CALL_LIMIT_MS);
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    await Promise.all(this.#loops);
  }

  #repeat(send: (serial: number) => Promise<{ text: unknown; source: object }>, close?: () => void): void {
    const loop = async (): Promise<void> => {
      while (!this.#isStopped) {
        const serial = this.sent++;
        try {
          const { text, source } = await send(serial);
          if (text !== String(serial)) throw new Error(`The answer was ${text}`);
          this.#answeredBy.set(source, (this.#answeredBy.get(source) ?? 0) + 1);
        } catch (error) {
          this.failures.push(`Call ${serial}: ${error} ${(error as Error).cause ?? ''}`);
        }
        await sleep(PAUSE_MS);
      }
    };
    this.#loops.push(loop().finally(close));
  }
}

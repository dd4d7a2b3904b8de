import { EventEmitter } from 'node:events';
import { Agent, EnvHttpProxyAgent } from 'undici';
import type { CallError } from '../base/errors.ts';
import type { Config } from '../config/schema/config.ts';
import type { CallLabels } from '../contracts/calls.ts';
import { tenantCell } from '../contracts/cell-ids.ts';
import { readRequest } from '../dialects/index.ts';
import { dataPolicy } from '../features/policy/stage.ts';
import type { Answer, AnswerStream, Handler, Incoming, ModelCall, Services, Tally } from './call.ts';
import { labelsOf } from './callers/labels.ts';
import { countInput } from './count-input.ts';
import { failover } from './failover.ts';
import { asCallError, type Outgoing, outgoingError } from './outgoing.ts';
import { eligibleTargets } from './resolve/eligible.ts';
import { checkAllowed, findAlias, type Routes, routesOf } from './resolve/routes.ts';
import { STAGES } from './stages.ts';

const CONNECT_TIMEOUT_MS = 5_000;

/** How far a request has come, for the record of a refusal. */
interface Progress {
  tally: Tally;
  labels: CallLabels;
  call?: ModelCall;
}

export function newDispatcher(env: NodeJS.ProcessEnv): Agent | EnvHttpProxyAgent {
  const options = { connect: { timeout: CONNECT_TIMEOUT_MS } };
  return env.TOLLGATE_USE_PROXY === 'true' ? new EnvHttpProxyAgent(options) : new Agent(options);
}

function observed(stream: AnswerStream, onEnd: () => void): AnswerStream {
  return {
    get failed(): boolean {
      return stream.failed;
    },
    async *[Symbol.asyncIterator]() {
      try {
        yield* stream;
      } finally {
        onEnd();
      }
    },
  };
}

/** Takes a request from its caller to its settlement. HTTP and Kafka share it. */
export class Pipeline {
  readonly services: Services;
  readonly #handler: Handler;
  #routes: Routes;

  constructor(parts: Omit<Services, 'dispatcher' | 'events'>, config: Config, env: NodeJS.ProcessEnv) {
    this.services = { ...parts, dispatcher: newDispatcher(env), events: new EventEmitter() };
    this.#routes = routesOf(config);
    this.#handler = STAGES.reduceRight((next, stage) => stage(this.services, next), failover(this.services));
  }

  get routes(): Routes {
    return this.#routes;
  }

  reconfigure(config: Config): void {
    this.#routes = routesOf(config);
    this.services.client.waitMs = config.logWait;
  }

  /** Never rejects. Read a stream to its end, or cancel the request. */
  handle(incoming: Incoming): Promise<Outgoing> {
    return this.#respond(incoming, false, this.#handler);
  }

  /** Anthropic's `count_tokens`. */
  countTokens(incoming: Incoming): Promise<Outgoing> {
    const count: Handler = async (call) => {
      return { body: JSON.stringify({ input_tokens: await countInput(this.services, call) }) };
    };
    return this.#respond(incoming, true, dataPolicy(this.services, count));
  }

  async close(): Promise<void> {
    await this.services.dispatcher.destroy();
  }

  async #respond(incoming: Incoming, counting: boolean, handler: Handler): Promise<Outgoing> {
    const { requestId, caller } = incoming;
    const tally: Tally = {
      headers: {},
      trail: [],
      modelCalls: 0,
      costMicros: 0,
      isRecorded: counting,
      providerMs: undefined,
    };
    const progress: Progress = { tally, labels: { requestId, tenant: caller.tenant, key: caller.key } };
    const startedAt = performance.now();
    const report = (status: number, errorCode?: string): void => {
      this.services.events.emit('requestEnded', {
        incoming,
        call: progress.call,
        startedAt,
        endedAt: performance.now(),
        status,
        errorCode,
      });
    };
    try {
      const answer = await handler(this.#callOf(incoming, counting, progress));
      const headers = headersOf(tally, answer);
      if ('body' in answer) {
        report(200);
        return { status: 200, headers, body: answer.body };
      }
      const { stream } = answer;
      return {
        status: 200,
        headers,
        stream: observed(stream, () => report(200, stream.failed ? 'stream_failed' : undefined)),
      };
    } catch (thrown) {
      const error = asCallError(thrown, this.services.logger, requestId);
      if (!tally.isRecorded) this.#recordRefusal(progress.labels, error);
      report(error.status, error.code);
      return outgoingError(incoming.dialect, error, headersOf(tally));
    }
  }

  #callOf(incoming: Incoming, counting: boolean, progress: Progress): ModelCall {
    const { requestId, caller, headers } = incoming;
    const routes = this.#routes;
    const request = readRequest(incoming.dialect, incoming.body, headers, { counting });
    const labels = labelsOf(this.services, requestId, caller, headers, request.user);
    progress.labels = labels;
    const alias = findAlias(routes, caller, request.model);
    labels.model = alias.name;
    checkAllowed(routes, caller, alias);
    const call: ModelCall = { incoming, request, routes, alias, targets: [], labels, tally: progress.tally };
    progress.call = call;
    call.targets = eligibleTargets(call);
    this.services.events.emit('request', call);
    return call;
  }

  #recordRefusal(labels: CallLabels, { code: errorCode }: CallError): void {
    const [{ client }, cell] = [this.services, tenantCell(labels.tenant)];
    if (!client.isDown(cell))
      client.post<'Record'>(cell, { type: 'Record', labels, ending: { status: 'refused', errorCode } });
  }
}

function headersOf({ headers, trail, costMicros, modelCalls }: Tally, answer?: Answer): Record<string, string> {
  if (trail.length > 0) headers['x-tollgate-trail'] = trail.join(',');
  if (answer === undefined ? trail.length > 0 : 'body' in answer) {
    headers['x-tollgate-cost-micros'] = String(costMicros);
    headers['x-tollgate-model-calls'] = String(modelCalls);
  }
  return headers;
}

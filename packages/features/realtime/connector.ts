import { messageOf } from '../../base/errors.ts';
import type { JsonNode } from '../../base/json/node.ts';
import { failureIn } from '../../dialects/realtime/server-events.ts';
import { inputOf, quietingUpdate, startsByItself } from '../../dialects/realtime/settings.ts';
import { readFailure, scrubFailure } from '../../dialects/shared/failures.ts';
import { NoTokenError } from '../../dialects/wire.ts';
import { Breakers } from '../../pipeline/attempt/breakers.ts';
import { type Failure, failureOf, failureOfToken } from '../../pipeline/attempt/failure.ts';
import type { FaultLog } from '../../pipeline/attempt/fault-log.ts';
import { errorAfter, type Miss, step } from '../../pipeline/attempt/misses.ts';
import type { ModelCall, Services } from '../../pipeline/call.ts';
import { CancelledError } from '../../pipeline/cancellation.ts';
import { newOutcome, type Outcome } from '../../pipeline/outcome.ts';
import type { Target } from '../../pipeline/resolve/routes.ts';
import { accountAddress, accountApiOf } from '../../providers/accounts.ts';
import { dial } from './dial.ts';
import { answerWaitMs, ofType, type Reply, VendorSocket } from './vendor-socket.ts';

type Headers = Record<string, string | undefined>;

function whyUnsupported({ provider, prices }: Target): string | undefined {
  if (accountApiOf(provider) !== 'openai') return 'this provider has no Realtime API';
  if (prices.measureOf('realtime') !== undefined) return undefined;
  return `its price has no rate for realtime: add ${prices.keysToAdd('realtime')}`;
}

/** The caller has sent nothing yet, so a refusal is about this target and another may do better. */
function ofTarget(failure: Failure): Failure {
  return failure.cause === 'request' ? { ...failure, cause: 'target' } : failure;
}

function failureOfReply({ refusal, loss }: Reply, target: Target): Failure {
  if (refusal === undefined) return { outcome: 'dropped', cause: 'outage', detail: loss?.message };
  return ofTarget(failureOf(target.providerName, failureIn(refusal, target)));
}

function isQuiet(session: JsonNode): boolean {
  return !startsByItself(session) && !inputOf(session).transcription.present;
}

/** Undefined once the vendor has confirmed that it will start nothing by itself. */
async function quieten(vendor: VendorSocket): Promise<Failure | undefined> {
  const greeting = await vendor.greeting;
  if (greeting.answer === undefined) return failureOfReply(greeting, vendor.target);
  const reply = await vendor.ask(quietingUpdate(greeting.answer.get('session'), false), ofType('session.updated'));
  if (reply.answer === undefined) return failureOfReply(reply, vendor.target);
  if (isQuiet(reply.answer.get('session'))) return undefined;
  return { outcome: 'unsupported', cause: 'target', detail: 'it would start responses that no money is held for' };
}

/** Opens a session at the first target that takes it, behind the same breakers as any other call. */
export class Connector {
  readonly #services: Services;
  readonly #breakers: Breakers;
  readonly #faults: FaultLog;

  constructor(services: Services, faults: FaultLog) {
    this.#services = services;
    this.#breakers = new Breakers(services);
    this.#faults = faults;
  }

  /** `onOpen` gets the socket, unless the outcome is an error. */
  async connect(call: ModelCall, headers: Headers, onOpen: (vendor: VendorSocket) => void): Promise<Outcome> {
    const trail: string[] = [];
    const misses: Miss[] = [];
    for (const target of call.targets) {
      const result = await this.#tryTarget(call, target, headers);
      trail.push(step(target, result instanceof VendorSocket ? 'ok' : result.outcome));
      if (result instanceof VendorSocket) {
        onOpen(result);
        return newOutcome(call.meter, { body: '{}' }, trail, { target });
      }
      if (result.final !== undefined && result.cause !== 'target')
        return newOutcome(call.meter, { error: result.final }, trail);
      misses.push(result);
    }
    return newOutcome(call.meter, { error: errorAfter(call.alias.name, misses).error }, trail);
  }

  async #tryTarget(call: ModelCall, target: Target, headers: Headers): Promise<VendorSocket | Miss> {
    const detail = whyUnsupported(target);
    if (detail !== undefined) return { target, outcome: 'unsupported', detail, skipped: true };
    const pass = this.#breakers.admit(call.labels.tenant, target, false);
    if ('outcome' in pass) return { ...pass, target, skipped: true };
    const stop = pass.needsProbe ? await this.#breakers.winProbe(pass) : undefined;
    if (stop !== undefined) return { ...stop, target, skipped: true };
    const result = await this.#open(call, target, headers);
    if (result instanceof VendorSocket) {
      await this.#breakers.succeeded(pass);
      return result;
    }
    if (call.incoming.cancellation.isCancelled) {
      await this.#breakers.abandoned(pass);
      throw new CancelledError();
    }
    this.#faults.write(call.labels, target, result);
    await this.#breakers.failed(pass, result);
    return { ...result, target };
  }

  async #open({ incoming }: ModelCall, target: Target, headers: Headers): Promise<VendorSocket | Failure> {
    const giveUp = new AbortController();
    const timer = setTimeout(() => giveUp.abort(), answerWaitMs(target));
    incoming.cancellation.onCancel(() => giveUp.abort());
    try {
      const path = `realtime?model=${encodeURIComponent(target.target.model)}`;
      const address = await accountAddress(target.provider, path, headers);
      const dialled = await dial(
        this.#services.dispatcher,
        address,
        giveUp.signal,
        (socket) => new VendorSocket(socket, target),
      );
      if (!(dialled instanceof VendorSocket)) {
        const reported = scrubFailure(readFailure(dialled.status, dialled.headers, dialled.body), target);
        return ofTarget(failureOf(target.providerName, reported));
      }
      const failure = await quieten(dialled);
      if (failure !== undefined) dialled.close();
      return failure ?? dialled;
    } catch (error) {
      if (error instanceof NoTokenError) return failureOfToken(error);
      const outcome = giveUp.signal.aborted ? 'timeout' : 'unreachable';
      return { outcome, cause: 'connection', withheld: messageOf(error) };
    } finally {
      clearTimeout(timer);
    }
  }
}

/** Words a vendor's errors for a tenant, by the same rules as those of any other call. */
import { type CallError, gatewayError } from '../../base/errors.ts';
import { isRecord, type JsonNode } from '../../base/json/node.ts';
import { failureIn } from '../../dialects/realtime/server-events.ts';
import { failureOf } from '../../pipeline/attempt/failure.ts';
import type { FaultLog } from '../../pipeline/attempt/fault-log.ts';
import type { ModelCall } from '../../pipeline/call.ts';
import type { Target } from '../../pipeline/resolve/routes.ts';
import type { Reply } from './vendor-socket.ts';

export class VendorErrors {
  readonly #faults: FaultLog;
  readonly #opening: ModelCall;
  readonly #target: Target;

  constructor(faults: FaultLog, opening: ModelCall, target: Target) {
    this.#faults = faults;
    this.#opening = opening;
    this.#target = target;
  }

  /** `holder` has the vendor's `error`. The operator's log gets what the tenant does not. */
  errorIn(holder: JsonNode): CallError {
    const { providerName } = this.#target;
    const failure = failureOf(providerName, failureIn(holder, this.#target));
    this.#faults.write(this.#opening.labels, this.#target, failure);
    const code = failure.cause === 'rate_limit' ? 'provider_rate_limited' : 'provider_stream_failed';
    return failure.final ?? gatewayError(code, `The provider "${providerName}" failed: ${failure.detail}`);
  }

  throwUnlessAnswered({ refusal, loss }: Reply): void {
    if (loss !== undefined) throw loss;
    if (refusal !== undefined) throw this.errorIn(refusal);
  }

  /** Replaces the `error` inside a failed response or transcript, and gives its code. */
  scrub(holder: JsonNode): string | undefined {
    if (!isRecord(holder.value) || !holder.get('error').present) return undefined;
    const { status, code, message, details } = this.errorIn(holder);
    const type = status === 400 ? 'invalid_request_error' : 'server_error';
    holder.value.error = { type, code, message, param: details.param ?? null };
    return code;
  }
}

// Keeps what redaction swapped out of a background call, since its answer is read after the request has gone.
import { gatewayError, messageOf } from '../../../base/errors.ts';
import { JsonNode } from '../../../base/json/node.ts';
import { userDigest } from '../../../cell-client/user-digests.ts';
import { retentionMs } from '../../../config/schema/policy.ts';
import { type Sql, timeOf } from '../../../database/sql.ts';
import { EVENT_END, parseEvent } from '../../../dialects/shared/sse.ts';
import type { Bytes } from '../../../dialects/wire.ts';
import type { ModelCall, Services, Stage } from '../../../pipeline/call.ts';
import type { Caller } from '../../../pipeline/callers/caller.ts';
import { derivedStream, type Outcome } from '../../../pipeline/outcome.ts';
import { Vault } from '../../placeholders.ts';
import { Seal } from '../../seal.ts';
import { isErased } from '../retention/tables.ts';
import { isStorableId } from './store.ts';

const DAY_MS = 86_400_000;
/** OpenAI keeps a response this long. */
const STORED_LIFE_MS = 30 * DAY_MS;
/** One with `store: false` is gone soon after its end, which the gateway waits a day for. */
const UNSTORED_LIFE_MS = DAY_MS + 3_600_000;

interface Swapped {
  values: [placeholder: string, value: string][];
  /** The answer's text is JSON. */
  isStructured: boolean;
}

function lifeMsOf({ request, incoming }: ModelCall): number {
  const lifeMs = request.body.latin1View.get('store').value === false ? UNSTORED_LIFE_MS : STORED_LIFE_MS;
  return Math.min(lifeMs, retentionMs(incoming.caller.tenantSettings) ?? Infinity);
}

/** A relay hands out only whole events. */
function responseIdIn(chunk: Bytes): string | undefined {
  const events = chunk.toString().split(EVENT_END);
  return events
    .map((event) => JsonNode.tryParse(parseEvent(event).data)?.get('response').get('id').asString())
    .find(Boolean);
}

export class SwappedValues {
  readonly #services: Services;
  readonly #sql: Sql;

  constructor(services: Services, sql: Sql) {
    this.#services = services;
    this.#sql = sql;
  }

  /** Stores the values before the caller learns the response's id. It sits beneath redaction. */
  readonly stage: Stage = (call, next) => {
    if (!call.request.isBackground || !call.swapped?.size) return next(call);
    if (lifeMsOf(call) === 0) {
      const message =
        "This tenant's data policy swaps a value in this request, and its `retention.ttl` lets the gateway keep none " +
        'until a background response is read. Leave out the value, or `background`.';
      throw gatewayError('blocked_by_policy', message, { param: 'background' });
    }
    // A database that is down must refuse the call before that costs anything.
    return this.#sql.query('SELECT 1').then(async () => this.#keeping(call, await next(call)));
  };

  async find(caller: Caller, responseId: string): Promise<{ vault: Vault; isStructured: boolean } | undefined> {
    const { clock, digests } = this.#services;
    const oldest = clock() - (retentionMs(caller.tenantSettings) ?? STORED_LIFE_MS);
    const [row] = await this.#sql.query<{ sealed: string }>(
      `SELECT sealed FROM policy_swapped kept WHERE tenant = $1 AND response_id = $2
       AND expires_at > ${timeOf('$3')} AND started_at > ${timeOf('$4')} AND NOT ${isErased('kept')}`,
      [caller.tenant, responseId, clock(), oldest],
    );
    if (row === undefined) return undefined;
    const plain = new Seal(digests, caller.tenant, responseId).open(Buffer.from(row.sealed, 'base64'));
    const { values, isStructured }: Swapped = JSON.parse(plain.toString());
    return { vault: new Vault((value) => value, values), isStructured };
  }

  async remove(tenant: string, responseId: string): Promise<void> {
    if (!isStorableId(responseId)) return;
    await this.#sql.query('DELETE FROM policy_swapped WHERE tenant = $1 AND response_id = $2', [tenant, responseId]);
  }

  async #keeping(call: ModelCall, outcome: Outcome): Promise<Outcome> {
    const { answer } = outcome;
    if ('body' in answer) await this.#add(call, JsonNode.tryParse(answer.body.toString())?.get('id').asString());
    if (!('stream' in answer)) return outcome;
    const add = (id: string | undefined): Promise<void> => this.#add(call, id);
    const stream = derivedStream(answer.stream, async function* () {
      let id: string | undefined;
      for await (const chunk of answer.stream) {
        if (id === undefined) {
          id = responseIdIn(chunk);
          await add(id);
        }
        yield chunk;
      }
    });
    return { ...outcome, answer: { stream } };
  }

  /** The response is running by now, so its caller gets the id even if the values are lost. */
  async #add(call: ModelCall, responseId: string | undefined): Promise<void> {
    if (!isStorableId(responseId)) return;
    const { digests, logger } = this.#services;
    const { tenant, user, requestId } = call.labels;
    const swapped: Swapped = {
      values: [...(call.swapped ?? [])],
      isStructured: call.request.body.contentSummary.structured,
    };
    const sealed = new Seal(digests, tenant, responseId).close(Buffer.from(JSON.stringify(swapped))).toString('base64');
    const owner = user ? userDigest(digests, tenant, user) : null;
    await this.#sql
      .query(
        `INSERT INTO policy_swapped VALUES ($1, $2, $3, ${timeOf('$4')}, ${timeOf('$5')}, $6) ON CONFLICT DO NOTHING`,
        [tenant, responseId, owner, call.arrivedAt, call.arrivedAt + lifeMsOf(call), sealed],
      )
      .catch((error) => logger.warn({ requestId, cause: messageOf(error) }, 'swapped values were not stored'));
  }
}

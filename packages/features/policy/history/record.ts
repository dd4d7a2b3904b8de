// Stores a response before its end reaches the caller, who may continue it at once and on another replica.
import { JsonNode } from '../../../base/json/node.ts';
import { userDigest } from '../../../cell-client/user-digests.ts';
import { type Policy, policyOf } from '../../../config/schema/policy.ts';
import { isPending } from '../../../dialects/responses/facts.ts';
import { canNameAnswers, inputItems } from '../../../dialects/responses/references.ts';
import { parseEvent } from '../../../dialects/shared/sse.ts';
import type { Bytes } from '../../../dialects/wire.ts';
import type { ModelCall, Services, Stage } from '../../../pipeline/call.ts';
import { derivedStream, type Outcome } from '../../../pipeline/outcome.ts';
import { storageRules } from '../redaction/rules.ts';
import { MAX_STORED_LENGTH } from '../retention/content.ts';
import { storableItems } from './storable.ts';
import { isStorableId, type ResponseStore, type Row } from './store.ts';

const LAST_EVENT = /"type":\s*"response\.(?:completed|incomplete)"/;
/** How the gateway's own writer ends a response's settings. */
const UNSTORED = '"background":false,"store":false,"error":null';
const STORED = UNSTORED.replace('"store":false', '"store":true');

/** Tells whether it took the response. */
type Keep = (response: JsonNode | undefined) => Promise<boolean>;

/** Of a `conversation` the gateway sees only the end, so a copy would be no use. A compaction is no response. */
function isToBeStored({ request }: ModelCall): boolean {
  const fields = request.body.latin1View;
  return (
    canNameAnswers(request) &&
    !request.isCompaction &&
    fields.get('store').value !== false &&
    !fields.get('conversation').present
  );
}

async function contentOf(
  { request }: ModelCall,
  { redaction }: Policy,
  output: JsonNode,
): Promise<Pick<Row, 'input' | 'output' | 'is_masked'>> {
  const rules = storageRules(redaction);
  const asked = `[${inputItems(request.body.decoded).map((item) => item.raw())}]`;
  const storedInput = await storableItems(asked, rules);
  const storedOutput = await storableItems(output.raw(), rules);
  return {
    input: storedInput.length > MAX_STORED_LENGTH ? null : storedInput,
    output: storedOutput,
    is_masked: storedInput !== asked || storedOutput !== output.raw(),
  };
}

function keeper({ digests }: Services, store: ResponseStore, call: ModelCall, policy: Policy): Keep {
  const { tenant, user } = call.labels;
  return async (response) => {
    const id = response?.get('id').asString();
    const output = response?.get('output');
    if (!isStorableId(id) || !Array.isArray(output?.value)) return false;
    if (isPending(response)) return false;
    const previousId = call.request.providerStateId;
    if (previousId !== undefined && !isStorableId(previousId)) return false;
    const content = await contentOf(call, policy, output).catch(() => undefined);
    if (content === undefined || content.output.length > MAX_STORED_LENGTH) {
      store.noteDropped(content ? 'its output is too long' : 'it has too many values to redact');
      return false;
    }
    await store.add({
      ...content,
      tenant,
      response_id: id,
      previous_id: previousId ?? null,
      item_ids: output
        .asArray()
        .map((item) => item.get('id').asString())
        .filter(isStorableId),
      user_digest: user && userDigest(digests, tenant, user),
      started_at: new Date(call.arrivedAt),
      expires_at: new Date(call.arrivedAt + (policy.ttlMs ?? 0)),
    });
    return true;
  };
}

/** A relay hands out only whole events. */
function finishedResponseIn(chunk: Bytes): JsonNode | undefined {
  const events = chunk.toString().split(/\r?\n\r?\n/);
  const last = events.find((event) => LAST_EVENT.test(event));
  return last === undefined ? undefined : JsonNode.tryParse(parseEvent(last).data)?.get('response');
}

function sayingStored(bytes: Bytes): Bytes {
  return bytes.includes(UNSTORED) ? bytes.toString().replaceAll(UNSTORED, STORED) : bytes;
}

async function recorded(outcome: Outcome, keep: Keep): Promise<Outcome> {
  const { answer } = outcome;
  if ('body' in answer && (await keep(JsonNode.tryParse(answer.body.toString())))) {
    return { ...outcome, answer: { ...answer, body: sayingStored(answer.body) } };
  }
  if (!('stream' in answer)) return outcome;
  const stream = derivedStream(answer.stream, async function* () {
    for await (const chunk of answer.stream) {
      const response = finishedResponseIn(chunk);
      yield response === undefined || (await keep(response)) ? sayingStored(chunk) : chunk;
    }
  });
  return { ...outcome, answer: { stream } };
}

export function recording(services: Services, store: ResponseStore): Stage {
  return (call, next) => {
    const policy = policyOf(call.incoming.caller.tenantSettings);
    if (!policy.retention?.content || !isToBeStored(call)) return next(call);
    return next(call).then((outcome) => recorded(outcome, keeper(services, store, call, policy)));
  };
}

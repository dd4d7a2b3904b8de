import { randomUUID } from 'node:crypto';
import { boundedRequest } from '../base/bounded-request.ts';
import { messageOf } from '../base/errors.ts';
import { JsonNode } from '../base/json/node.ts';
import { embed, writeJson } from '../base/json/write.ts';
import { signatureHeaders } from '../base/signatures.ts';
import type { AdviserConfig } from '../config/schema/cascades.ts';
import type { ModelCall, Services } from '../pipeline/call.ts';
import { mayReach } from '../pipeline/resolve/eligible.ts';

const MAX_ADVICE_BYTES = 64 * 1024;

async function post(
  { dispatcher }: Services,
  call: ModelCall,
  adviser: AdviserConfig,
  body: string,
): Promise<JsonNode> {
  const answer = await boundedRequest({
    url: adviser.url,
    headers: adviser.secret && signatureHeaders(adviser.secret, randomUUID(), body),
    body,
    timeoutMs: adviser.timeout,
    maxBytes: MAX_ADVICE_BYTES,
    dispatcher,
    signal: call.incoming.cancellation.signal(),
  });
  if (answer.status !== 200) throw new Error(`it answered ${answer.status}`);
  const advice = JsonNode.tryParse(answer.body.toString());
  if (advice === undefined) throw new Error(`its answer is not JSON of at most ${MAX_ADVICE_BYTES} bytes`);
  return advice;
}

/** Shows a request to a classifier or a scorer. Undefined if that failed, or may not see the request. */
export async function askAdviser(
  services: Services,
  call: ModelCall,
  adviser: AdviserConfig,
  fields: object,
): Promise<JsonNode | undefined> {
  if (!mayReach(call, adviser)) return undefined;
  const { requestId, tenant, key, model, tags } = call.labels;
  const { dialect, body } = call.request;
  const request = embed(body.bytes.toString());
  try {
    return await post(
      services,
      call,
      adviser,
      writeJson({ requestId, tenant, key, model, tags, dialect, request, ...fields }),
    );
  } catch (error) {
    services.logger.warn({ requestId, model, cause: messageOf(error) }, 'a routing webhook failed');
    return undefined;
  }
}

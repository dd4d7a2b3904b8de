import { gatewayError } from '../../../base/errors.ts';
import { readRequest } from '../../../dialects/index.ts';
import type { CallerRequest } from '../../../dialects/wire.ts';
import type { Cancellation } from '../../../pipeline/cancellation.ts';
import { redactBody } from './json.ts';
import type { Redactor } from './redactor.ts';
import { inSlices } from './work.ts';

function refuseTokenArrays({ dialect, body }: CallerRequest): void {
  const input = body.latin1View.get('input').value;
  if (dialect !== 'embeddings' || !Array.isArray(input) || input.every((item) => typeof item === 'string')) return;
  const message = "This tenant's data policy redacts text, and cannot read arrays of tokens. Send `input` as text.";
  throw gatewayError('blocked_by_policy', message, { param: 'input' });
}

function reread({ dialect, headers, body }: CallerRequest, bytes: Buffer): CallerRequest {
  return readRequest(dialect, bytes, headers, { counting: body.counting });
}

/** Anthropic refuses a thinking block that no longer fits its signature, on every later turn too. */
function withoutEditedThinking(original: CallerRequest, redacted: CallerRequest): CallerRequest {
  if (redacted.dialect !== 'messages') return redacted;
  const splice = redacted.body.splice();
  let isChanged = false;
  for (const [turn, message] of redacted.body.latin1View.get('messages').asArray().entries()) {
    const before = original.body.latin1View.get('messages').get(turn).get('content');
    const blocks = message.get('content').asArray();
    const doomed = blocks.map(
      (block, index) => block.get('thinking').value !== before.get(index).get('thinking').value,
    );
    if (!doomed.includes(true) || !doomed.includes(false)) continue;
    splice.removeItems(message.get('content'), () => doomed.shift() === true);
    isChanged = true;
  }
  return isChanged ? reread(redacted, splice.apply()) : redacted;
}

/** The same object if there is nothing to redact. */
export async function redactRequest(
  request: CallerRequest,
  redactor: Redactor,
  cancellation: Cancellation,
): Promise<CallerRequest> {
  refuseTokenArrays(request);
  const written = request.body.bytes.toString();
  const redacted = await inSlices(redactBody(written, redactor), cancellation);
  return redacted === written ? request : withoutEditedThinking(request, reread(request, Buffer.from(redacted)));
}

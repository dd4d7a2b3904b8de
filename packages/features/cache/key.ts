import { createHash, type Hash } from 'node:crypto';
import { closingQuote, type Span } from '../../base/json/scan.ts';
import type { Digests } from '../../cell-client/digests.ts';
import type { CallerRequest } from '../../dialects/wire.ts';
import type { ModelCall } from '../../pipeline/call.ts';
import { headerText } from '../../pipeline/callers/labels.ts';
import type { Target } from '../../pipeline/resolve/routes.ts';

/** The request headers that can change an answer. */
const KEYED_HEADERS = ['anthropic-beta', 'anthropic-version', 'x-tollgate-data-version'];

const QUOTE = 0x22;
const SPACE = 0x20;

/** Hashes JSON as it was written, so that big integers and nested key order count, but not the space between values. */
function hashCompact(hash: Hash, bytes: Buffer, text: string, { start, end }: Span): void {
  const compact = Buffer.allocUnsafe(end - start);
  let length = 0;
  for (let at = start; at < end; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) {
      const closing = closingQuote(text, at);
      length += bytes.copy(compact, length, at, closing + 1);
      at = closing;
    } else if (code > SPACE) compact[length++] = code;
  }
  hash.update(compact.subarray(0, length));
}

export function hashRequest({ body }: CallerRequest, leftOut: Span | undefined): string {
  const hash = createHash('sha256');
  const text = body.bytes.toString('latin1');
  for (const { key, value } of body.latin1View.members().toSorted((one, other) => (one.name < other.name ? -1 : 1))) {
    const isCut = leftOut !== undefined && leftOut.start >= value.start && leftOut.end <= value.end;
    hashCompact(hash, body.bytes, text, { start: key.start, end: isCut ? leftOut.start : value.end });
    if (isCut) hashCompact(hash, body.bytes, text, { start: leftOut.end, end: value.end });
    hash.update(',');
  }
  return hash.digest('hex');
}

/** What decides how a target answers. A new price, weight or credential does not. */
export function identityOf({ providerName, provider, target }: Target): unknown[] {
  const { price, weight, retiresAt, ...settings } = target;
  const place = provider.api === 'vertex' ? [provider.project, provider.location] : [];
  return [providerName, provider.api, provider.baseUrl, settings, ...place];
}

/** Everything that the answer depends on. `leftOut` is a value of the request that may differ. */
export function keyOf(digests: Digests, call: ModelCall, leftOut?: Span): string {
  const { request, alias, labels, incoming } = call;
  const parts = [
    [labels.tenant, labels.key, labels.user, incoming.caller.keySettings.maxOutputTokens],
    // Weights shuffle the targets. Only the first one's place counts, which keeps a canary's answers from the rest.
    [...call.targets.slice(0, 1), ...alias.targets.filter((target) => call.targets.includes(target))].map(identityOf),
    [alias.name, alias.config.cascade, alias.config.classifier],
    KEYED_HEADERS.map((name) => headerText(incoming.headers, name)),
    [request.dialect, hashRequest(request, leftOut)],
  ];
  return digests.of('cache', JSON.stringify(parts));
}

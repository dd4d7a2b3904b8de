// The gateway's own `compaction` item. It holds a summary that the caller carries, so any target can continue from it.
import type { JsonNode } from '../../base/json/node.ts';
import type { RequestBody } from '../request/body.ts';
import { freshId } from '../shared/tools.ts';

/** Tells the gateway's summary from the encrypted content that a vendor made. */
const MARK = 'tgsum1_';
const INTRODUCTION = 'The conversation so far was replaced by this summary of it. Carry on from there.\n\n';

export function summaryItem(summary: string): object {
  const content = MARK + Buffer.from(summary).toString('base64url');
  return { id: freshId('cmp_tg'), type: 'compaction', encrypted_content: content };
}

export function summaryIn(item: JsonNode): string | undefined {
  const content = item.get('type').value === 'compaction' ? item.get('encrypted_content').asString() : undefined;
  return content?.startsWith(MARK) ? Buffer.from(content.slice(MARK.length), 'base64url').toString() : undefined;
}

/** The request with a message in place of each of the gateway's summaries. Undefined if it has none. */
export function withPlainSummaries(body: RequestBody): Buffer | undefined {
  if (!body.bytes.includes(MARK)) return undefined;
  const splice = body.splice();
  let hasSummary = false;
  for (const item of body.latin1View.get('input').asArray()) {
    const summary = summaryIn(item);
    if (summary === undefined) continue;
    hasSummary = true;
    splice.replace(item, JSON.stringify({ type: 'message', role: 'user', content: INTRODUCTION + summary }));
  }
  return hasSummary ? splice.apply() : undefined;
}

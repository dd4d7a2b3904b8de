// Claude Code opens its system text with a line for Anthropic's billing, which varies from call to call. Anthropic takes
// the line out. Any other vendor reads it as the start of the prompt, and so never finds the prompt in its cache.
import type { Splice } from '../../base/json/splice.ts';
import type { TextPart } from '../neutral/request.ts';
import type { RequestBody } from '../request/body.ts';

const BILLING_LINE = /^x-anthropic-billing-header:[^\n]*\n*/;

export function withoutBillingLine(system: TextPart[]): TextPart[] {
  const [first, ...rest] = system;
  if (first === undefined || !BILLING_LINE.test(first.text)) return system;
  const text = first.text.replace(BILLING_LINE, '');
  return text === '' ? rest : [{ ...first, text }, ...rest];
}

/** The same for a request that passes through to another vendor's model. */
export function removeBillingLine(body: RequestBody, splice: Splice): void {
  const system = body.latin1View.get('system');
  const first = system.asString() === undefined ? system.get(0).get('text') : system;
  if (!BILLING_LINE.test(first.asString() ?? '')) return;
  const text = body.text(first).replace(BILLING_LINE, '');
  if (text === '' && first !== system) splice.removeItems(system, (_block, index) => index === 0);
  else splice.replace(first, JSON.stringify(text));
}

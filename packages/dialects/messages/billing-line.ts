// Claude Code opens its system text with a line for Anthropic's billing, which varies from call to call. Anthropic takes
// the line out. Any other vendor reads it as the start of the prompt, and so never finds the prompt in its cache.
import type { TextPart } from '../neutral/request.ts';

const BILLING_LINE = /^x-anthropic-billing-header:[^\n]*\n*/;

export function withoutBillingLine(system: TextPart[]): TextPart[] {
  const [first, ...rest] = system;
  if (first === undefined || !BILLING_LINE.test(first.text)) return system;
  const text = first.text.replace(BILLING_LINE, '');
  return text === '' ? rest : [{ ...first, text }, ...rest];
}

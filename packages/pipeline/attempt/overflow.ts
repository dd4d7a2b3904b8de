import type { ContextOverflow } from '../../base/errors.ts';
import { tokensOfText } from '../../dialects/shared/token-estimate.ts';
import type { AttemptPlan } from './plan.ts';

/** Adds the figures that a vendor left out. Claude Code reads from them how much of a conversation to drop. */
export function completeOverflow(overflow: ContextOverflow, { target, exchange }: AttemptPlan): void {
  overflow.contextTokens ??=
    target.target.contextTokens ?? target.profile.maxInputTokens ?? target.profile.contextTokens;
  if (overflow.contextTokens === undefined) return;
  overflow.inputTokens ??= exchange.countable().texts.reduce((sum, text) => sum + tokensOfText(text), 0);
}

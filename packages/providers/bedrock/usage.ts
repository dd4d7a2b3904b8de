import type { JsonNode } from '../../base/json/node.ts';
import { countersOf, feesIn } from '../../dialects/shared/counters.ts';
import { reportedUsage, tokensAt } from '../../dialects/shared/usage.ts';
import type { AnswerFacts } from '../../dialects/wire.ts';

const COUNTERS = countersOf(
  `inputTokens outputTokens totalTokens cacheReadInputTokens cacheWriteInputTokens cacheReadInputTokenCount
  cacheWriteInputTokenCount`,
);

/** Reads a whole answer, or a stream's `metadata` event. */
export function readFacts(body: JsonNode): AnswerFacts {
  const usage = body.get('usage');
  const cacheReadTokens = tokensAt(usage.get('cacheReadInputTokens'));
  const cacheWriteTokens = tokensAt(usage.get('cacheWriteInputTokens'));
  const longWrites = usage
    .get('cacheDetails')
    .asArray()
    .filter((detail) => detail.get('ttl').value === '1h');
  return {
    usage: reportedUsage({
      inputTokens: tokensAt(usage.get('inputTokens')) + cacheReadTokens + cacheWriteTokens,
      outputTokens: tokensAt(usage.get('outputTokens')),
      cacheReadTokens,
      cacheWriteTokens,
      cacheWrite1hTokens: longWrites.reduce((sum, detail) => sum + tokensAt(detail.get('inputTokens')), 0),
    }),
    serviceTier: body.get('serviceTier').get('type').asString(),
    fees: feesIn(usage, COUNTERS),
  };
}

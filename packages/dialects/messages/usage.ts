import type { JsonNode } from '../../base/json/node.ts';
import type { Usage } from '../../contracts/usage.ts';
import { reportedUsage, tokensAt } from '../shared/usage.ts';

/** These are billed, but are missing from the totals. */
const EXTRA_ITERATIONS = new Set<unknown>(['compaction', 'advisor_message']);

/** Reads one usage object, or those of a stream, where a later count replaces an earlier one. */
export function readMessagesUsage(reports: JsonNode[]): Usage | undefined {
  const iterations =
    reports
      .findLast((report) => report.get('iterations').present)
      ?.get('iterations')
      .asArray() ?? [];
  return sumUsage(
    reports,
    iterations.filter((iteration) => EXTRA_ITERATIONS.has(iteration.get('type').value)),
  );
}

function sumUsage(reports: JsonNode[], extras: JsonNode[]): Usage | undefined {
  const count = (...path: string[]): number => {
    const at = (usage: JsonNode): JsonNode => path.reduce((node, key) => node.get(key), usage);
    // A stream that reports zeros at its end has not taken back what it reported at its start.
    const latest = reports.map((report) => tokensAt(at(report))).findLast((tokens) => tokens > 0) ?? 0;
    return extras.reduce((sum, extra) => sum + tokensAt(at(extra)), latest);
  };
  const cacheReadTokens = count('cache_read_input_tokens');
  const cacheWrite1hTokens = count('cache_creation', 'ephemeral_1h_input_tokens');
  const cacheWriteTokens =
    count('cache_creation_input_tokens') || cacheWrite1hTokens + count('cache_creation', 'ephemeral_5m_input_tokens');
  // The gateway's own streams, and other proxies', learn of cache reads only at their end.
  const last = reports.at(-1);
  const allCached = last?.get('input_tokens').value === 0 && tokensAt(last.get('cache_read_input_tokens')) > 0;
  return reportedUsage({
    inputTokens: (allCached ? 0 : count('input_tokens')) + cacheReadTokens + cacheWriteTokens,
    outputTokens: count('output_tokens'),
    cacheReadTokens,
    cacheWriteTokens,
    cacheWrite1hTokens,
    reasoningTokens: count('output_tokens_details', 'thinking_tokens'),
    webSearches: count('server_tool_use', 'web_search_requests'),
  });
}

/** The part of a usage object's sum that was its advisor's. */
export function readAdvisorUsage(usage: JsonNode): Usage | undefined {
  const iterations = usage.get('iterations').asArray();
  const advice = iterations.filter((iteration) => iteration.get('type').value === 'advisor_message');
  return advice.length === 0 ? undefined : sumUsage([], advice);
}

/** Anthropic's `input_tokens` leaves out what was read from or written to the cache. */
export function writeMessagesUsage(usage: Usage | undefined): object {
  const { inputTokens = 0, outputTokens = 0, cacheReadTokens = 0, cacheWriteTokens = 0, reasoningTokens } = usage ?? {};
  return {
    input_tokens: Math.max(0, inputTokens - cacheReadTokens - cacheWriteTokens),
    cache_creation_input_tokens: cacheWriteTokens,
    cache_read_input_tokens: cacheReadTokens,
    output_tokens: outputTokens,
    output_tokens_details: reasoningTokens ? { thinking_tokens: reasoningTokens } : undefined,
  };
}

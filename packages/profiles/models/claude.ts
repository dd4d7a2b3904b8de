import type { ModelProfile, ProfileRule } from '../schema.ts';

/** The APIs that take Anthropic's own format. For a router, its preset says what it carries. */
const OWN_APIS = ['anthropic', 'bedrock', 'vertex', 'azure'];
const NO_SAMPLING: NonNullable<ModelProfile['refuses']> = ['temperature', 'top_p', 'top_k'];

/** Matches whole versions, so that `opus-5` takes in `claude-opus-5@20260701` but not `claude-opus-5-5`. */
function versions(...patterns: string[]): RegExp {
  // Routers write `4.5` for `4-5`.
  const names = patterns.join('|').replace(/(?<=\d)-(?=[\d[])/g, '[-.]');
  return new RegExp(`^claude-(?:${names})(?!\\d|[-.]\\d{1,2}(?!\\d))`);
}

const BEFORE_3_7 = /^claude-(?:instant|v?2|3(?![-.]7))/;
const BEFORE_4_1 = ['3-7', '(?:opus|sonnet)-4(?:-0)?'];
const BEFORE_4_6 = [...BEFORE_4_1, '\\w+-4-[15]'];
const BEFORE_5 = [...BEFORE_4_6, '\\w+-4-[678]'];
const SINCE_4_6 = new RegExp(`^(?!${BEFORE_3_7.source}|${versions(...BEFORE_4_6).source})claude`);

export const CLAUDE_MODELS: ProfileRule[] = [
  {
    match: /^claude/,
    profile: {
      family: 'claude',
      thinking: 'effort',
      thinksByDefault: true,
      canStopThinking: false,
      bindsThinking: true,
      refuses: [...NO_SAMPLING, 'forcedTool', 'prefill'],
      minCacheTokens: 512,
    },
  },
  { match: SINCE_4_6, profile: { efforts: ['low', 'medium', 'high', 'xhigh', 'max'] } },
  { match: versions('opus-4-5'), profile: { efforts: ['low', 'medium', 'high'] } },
  {
    match: /^claude/,
    apis: OWN_APIS,
    profile: { cacheLifetimes: ['5m', '1h'], defersTools: true, takesSystemTurns: true },
  },
  { match: versions('sonnet-5-5'), profile: { thinksBetweenTools: true } },
  { match: /^claude-haiku/, profile: { canStopThinking: true, refuses: [...NO_SAMPLING, 'prefill'] } },
  {
    match: versions('\\w+-5', 'mythos-preview', ...BEFORE_5),
    profile: { bindsThinking: false, refuses: [...NO_SAMPLING, 'prefill'] },
  },
  { match: versions('(?:opus|sonnet)-5', ...BEFORE_5), profile: { canStopThinking: true } },
  { match: versions('sonnet-5', ...BEFORE_5), profile: { minCacheTokens: 1_024 } },
  { match: versions('sonnet-5', 'mythos-preview', '\\w+-4-[67]', ...BEFORE_4_6), profile: { takesSystemTurns: false } },
  { match: versions(...BEFORE_5), profile: { thinksByDefault: false } },
  { match: versions('opus-4-7'), profile: { minCacheTokens: 2_048 } },
  { match: versions('opus-4-[56]', 'haiku-4-5'), profile: { minCacheTokens: 4_096 } },
  {
    match: versions('\\w+-4-6'),
    profile: { efforts: ['low', 'medium', 'high', 'max'], thinkingBudget: { minTokens: 1_024 }, refuses: ['prefill'] },
  },
  {
    match: versions(...BEFORE_4_6),
    profile: { thinking: 'budget', thinkingBudget: { minTokens: 1_024 }, refuses: [] },
  },
  { match: versions(...BEFORE_4_1), profile: { enforcesSchemas: false } },
  { match: versions('opus-4-1', ...BEFORE_4_1), profile: { defersTools: false } },
  {
    match: BEFORE_3_7,
    profile: {
      thinking: 'none',
      thinksByDefault: false,
      canStopThinking: true,
      bindsThinking: false,
      enforcesSchemas: false,
      takesSystemTurns: false,
      defersTools: false,
      refuses: [],
      minCacheTokens: 2_048,
    },
  },
  { match: /^claude/, apis: ['bedrock'], profile: { forcesToolsWhileThinking: false } },
  { match: versions('opus-4-[78]', 'fable-5'), apis: ['bedrock'], profile: { enforcesSchemas: false } },
  { match: versions('opus-4-1', ...BEFORE_4_1), apis: ['bedrock'], profile: { cacheLifetimes: ['5m'] } },
  { match: BEFORE_3_7, apis: ['bedrock'], profile: { cacheLifetimes: [] } },
  { match: /^claude-3-5-(?:haiku|sonnet-20241022)/, apis: ['bedrock'], profile: { cacheLifetimes: ['5m'] } },
];

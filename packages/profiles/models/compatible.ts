/** Other makers' models, as they behave over Chat Completions. A preset corrects what its own server does differently. */
import type { ModelProfile, ProfileRule } from '../schema.ts';

const THINKS: ModelProfile = { thinking: 'effort', thinksByDefault: true, canStopThinking: true };
const NEVER_THINKS: ModelProfile = { thinking: 'none', thinksByDefault: false };
const LOW_HIGH_MAX: ModelProfile = { efforts: ['low', 'high', 'max'] };
const NEEDS_REASONING: ModelProfile = { reasoningField: 'reasoning_content', needsAllReasoning: true };

const DEEPSEEK: ProfileRule[] = [
  { match: /^deepseek-/, profile: { instructionRole: 'user' } },
  {
    match: /^deepseek-(?!r1|v[23]|chat|coder|llm|math|ocr|prover|vl)/,
    profile: {
      ...THINKS,
      ...LOW_HIGH_MAX,
      ...NEEDS_REASONING,
      outputLimitField: 'max_tokens',
      thinkingSwitches: ['thinking'],
      forcesToolsWhileThinking: false,
    },
  },
  { match: /^deepseek-(?:reasoner|r1)/, profile: { ...THINKS, canStopThinking: false } },
  { match: /^deepseek-chat/, profile: { thinksByDefault: false } },
];

/** Fireworks writes a version's dot as `p`. */
const KIMI: ProfileRule[] = [
  {
    match: /^kimi-(?:k[3-9]|k2[.p][5-9]|k2-thinking)/,
    profile: {
      ...THINKS,
      ...LOW_HIGH_MAX,
      ...NEEDS_REASONING,
      canStopThinking: false,
      thinkingSwitches: ['thinking'],
      namedToolChoice: false,
      refuses: ['temperature', 'top_p', 'top_k', 'penalties'],
    },
  },
  { match: /^kimi-k2(?:[.p]|-thinking)/, profile: { takesEffort: false, forcesToolsWhileThinking: false } },
  { match: /^kimi-k2[.p][56]/, profile: { canStopThinking: true, namedToolChoice: true } },
];

const QWEN: ProfileRule[] = [
  {
    match: /^qwen[3-9]/,
    // The first switch is Alibaba's and the second is the chat template's. Each kind of server ignores the other.
    profile: { ...THINKS, thinkingSwitches: ['enable_thinking', 'chat_template_kwargs.enable_thinking'] },
  },
  { match: /^qwen[4-9]/, profile: { efforts: ['low', 'high', 'xhigh'] } },
  { match: /^qwen3[.p][89]/, profile: { efforts: ['low', 'medium', 'xhigh'] } },
  { match: /^qwen3(?![.p][89])/, profile: { takesEffort: false } },
  { match: /^qwen[3-9].*-thinking/, profile: { canStopThinking: false } },
  { match: /^qwen3.*-(?:coder|instruct)/, profile: NEVER_THINKS },
  { match: /^qwen3-max(?!.*thinking)/, profile: { thinksByDefault: false } },
  {
    match: /^qwen-(?:plus|flash|turbo)/,
    profile: { ...THINKS, thinksByDefault: false, takesEffort: false, thinkingSwitches: ['enable_thinking'] },
  },
];

const GLM: ProfileRule[] = [
  {
    match: /^(?:zai-)?glm-(?:[5-9]|4[.p][5-9])/,
    profile: { ...THINKS, ...LOW_HIGH_MAX, canStopThinking: false, thinkingSwitches: ['thinking'] },
  },
  { match: /^(?:zai-)?glm-(?:4[.p][5-9]|5(?![.p-][3-9]))/, profile: { canStopThinking: true } },
];

const GROK: ProfileRule[] = [
  {
    match: /^grok-(?![12])/,
    profile: {
      ...THINKS,
      canStopThinking: false,
      efforts: ['low', 'medium', 'high', 'xhigh'],
      refuses: ['stop', 'penalties'],
    },
  },
  { match: /^grok-(?:4\.3|3-mini|latest)/, profile: { canStopThinking: true } },
  { match: /^grok-3-mini/, profile: { efforts: ['low', 'high'] } },
  { match: /^grok-(?:4\.20|4(?!\.)|code|build-0)/, profile: { takesEffort: false } },
  { match: /^grok-.*non-reasoning/, profile: NEVER_THINKS },
  { match: /^grok-4\.20.*non-reasoning/, profile: { refuses: [] } },
];

const MISTRAL: ProfileRule[] = [
  // Their chat template checks the form of an id and the order of roles, wherever it runs.
  {
    match: /^(?:open-)?(?:mis|minis|magis|codes|devs|mix|pix|vox)tral/,
    profile: { toolIdLength: 9, needsTurnAfterResults: true, instructionRole: 'user' },
  },
  { match: /^mistral-[5-9](?:$|[.-])/, profile: { ...THINKS, ...LOW_HIGH_MAX, canStopThinking: false } },
  { match: /^mistral-large-(?:[4-9]|latest)/, profile: { ...THINKS, canStopThinking: false } },
  {
    match: /^mistral-(?:small|medium)-(?:2[6-9]|latest)/,
    profile: { ...THINKS, thinksByDefault: false, efforts: ['high'] },
  },
  { match: /^magistral-.*latest/, profile: { ...THINKS, efforts: ['high'] } },
];

const RESOLD: ProfileRule[] = [
  { match: /^claude/, profile: { cacheLifetimes: ['5m', '1h'] } },
  { match: /^gemini/, profile: { thoughtSignatures: true } },
];

export const COMPATIBLE_MODELS: ProfileRule[] = [
  ...[DEEPSEEK, KIMI, QWEN, GLM, GROK, MISTRAL]
    .flat()
    .map((rule) => ({ ...rule, apis: ['openai', 'openai-compatible'] })),
  ...RESOLD.map((rule) => ({ ...rule, apis: ['openai-compatible'] })),
];

import { createHash } from 'node:crypto';
import { demand, type Reply, sameMembers } from './vendor.ts';

/* Anthropic and Bedrock apply the same rules to Claude. They follow Anthropic's guides to each model. */

type Reasoning = NonNullable<Reply['reasoning']>[number];

/** One turn, as far as Claude's rules look at it. */
export interface Turn {
  role: string;
  calls: string[];
  results: string[];
  /** The kind of each block, in order. */
  order: ('reasoning' | 'result' | 'other')[];
}

/** One block of what the model reads, in the order tools, system text, messages, and the same in both wire formats. */
export interface PromptBlock {
  content: string;
  reasoning?: Reasoning;
  /** The lifetime of a cache marker on it. */
  marker?: string;
}

export interface Settings {
  model: string;
  thinking?: { type: string; budget_tokens?: number };
  effort?: string;
  limit?: number;
  temperature?: number;
  topP?: number;
  topK?: number;
  forced: boolean;
  /** The text with which a last message of the assistant ends. */
  prefill?: string;
}

/** `claude-opus-4-8` is Opus 4.8. A name that the mock cannot read is held only to the rules for every model. */
export function claudeOf(model: string): { line: string; version: number } | undefined {
  const [, line, major, minor = '0'] = /claude-([a-z]+)-(\d)(?:-(\d)(?!\d))?/.exec(model) ?? [];
  return line ? { line, version: Number(`${major}.${minor}`) } : undefined;
}

const isFable = (line: string) => line === 'fable' || line === 'mythos';

/** Fable 5.1 came before the other lines' 5.5, with the same new rules. */
function isSince55(model: string): boolean {
  const claude = claudeOf(model);
  return claude !== undefined && claude.version >= (isFable(claude.line) ? 5.1 : 5.5);
}

function thinkingTypes(line: string, version: number): string[] {
  if (version < 4.6) return ['enabled', 'disabled'];
  if (version === 4.6) return ['enabled', 'adaptive', 'disabled'];
  if (line === 'sonnet' && version === 5.5) return ['adaptive', 'between_tools'];
  return isFable(line) || (version >= 5.5 && line !== 'haiku') ? ['adaptive'] : ['adaptive', 'disabled'];
}

function effortsOf(line: string, version: number): string[] {
  if (version < 4.6) return line === 'opus' && version === 4.5 ? ['low', 'medium', 'high'] : [];
  return ['low', 'medium', 'high', 'max', ...(version > 4.6 ? ['xhigh'] : [])];
}

function checkModel({ model, thinking, effort, temperature, topP, topK, forced, prefill }: Settings): void {
  const claude = claudeOf(model);
  if (!claude) return;
  const { line, version } = claude;
  const type = thinking?.type;
  demand(
    !type || thinkingTypes(line, version).includes(type),
    `"thinking.type.${type}" is not supported for this model`,
  );
  demand(!effort || effortsOf(line, version).includes(effort), `This model does not support effort level '${effort}'`);
  const isOff = type === 'disabled' || type === 'between_tools';
  const capsEffort = isOff && (version > 5 || (version === 5 && line === 'opus'));
  demand(!capsEffort || (effort !== 'xhigh' && effort !== 'max'), `effort '${effort}' needs thinking to be on`);
  const samples = (temperature ?? 1) !== 1 || (topP ?? topK) !== undefined;
  demand(version < 4.7 || !samples, '`temperature`, `top_p` and `top_k` are deprecated for this model');
  demand(
    version < 4.1 || temperature === undefined || topP === undefined,
    '`temperature` and `top_p` cannot both be specified',
  );
  demand(version < 4.6 || prefill === undefined, 'This model does not support assistant message prefill');
  demand(
    !forced || !isSince55(model) || line === 'haiku',
    'tool_choice: type "tool" and "any" are not supported for this model',
  );
}

export function checkSettings(settings: Settings): void {
  checkModel(settings);
  const { thinking, limit = Number.POSITIVE_INFINITY, temperature = 1, forced, prefill } = settings;
  demand(!/\S\s+$/.test(prefill ?? ''), 'final assistant content cannot end with trailing whitespace');
  if (thinking?.type !== 'enabled') return;
  const budget = thinking.budget_tokens ?? 0;
  demand(budget >= 1024 && budget < limit, '`budget_tokens` must be 1024 to `max_tokens`');
  demand(temperature === 1, '`temperature` may only be set to 1 when thinking is enabled');
  demand(!forced, 'Thinking may not be enabled when `tool_choice` forces tool use');
  demand(prefill === undefined, 'Thinking may not be enabled with a prefill');
}

export function checkTurns(turns: Turn[], thinking: boolean): void {
  const ids = turns.flatMap((turn) => turn.calls);
  demand(new Set(ids).size === ids.length, '`tool_use` ids must be unique');
  for (const [index, turn] of turns.entries()) {
    demand(sameMembers(turns[index - 1]?.calls ?? [], turn.results), 'Each `tool_use` needs its `tool_result` next');
    demand(turn.order.lastIndexOf('result') === turn.results.length - 1, '`tool_result` blocks must come first');
  }
  demand(turns.at(-1)?.calls.length === 0, '`tool_use` ids were found without `tool_result` blocks');
  if (!thinking || turns.at(-1)?.results.length === 0) return;
  const question = turns.findLastIndex((turn) => turn.role === 'user' && turn.results.length === 0);
  demand(turns[question + 1]?.order[0] === 'reasoning', 'Expected `thinking` or `redacted_thinking` before `tool_use`');
}

export function checkMarkers(blocks: PromptBlock[]): void {
  const markers = blocks.flatMap(({ marker }) => marker ?? []);
  demand(markers.length <= 4, 'A maximum of 4 blocks with cache_control may be provided');
  demand(!markers.join().includes('5m,1h'), "a ttl='1h' cache_control block must not come after a ttl='5m' block");
}

export function digestOf(blocks: PromptBlock[]): string {
  return createHash('sha256')
    .update(JSON.stringify(blocks.map(({ content }) => content)))
    .digest('hex');
}

const UNBOUND = 'unbound';
/** For each signed block, the conversations after which it was signed. Tests sign the same block many times. */
const issued = new Map<string, Set<string>>();
const fingerprint = (block: Reasoning) => ('redacted' in block ? block.redacted : `${block.text}\n${block.signature}`);
const conversationOf = (blocks: PromptBlock[]) => digestOf(blocks.filter(({ reasoning }) => !reasoning));

/** Remembers what was signed, so that an altered, foreign or misplaced block can be refused. */
export function signReasoning(reply: Reply, model: string, prompt: () => PromptBlock[]): Reasoning[] {
  for (const key of (reply.reasoning ?? []).map(fingerprint)) {
    issued.set(key, (issued.get(key) ?? new Set<string>()).add(isSince55(model) ? conversationOf(prompt()) : UNBOUND));
  }
  return reply.reasoning ?? [];
}

export function checkSignatures(blocks: PromptBlock[], model: string, dropsMisplaced = false): void {
  for (const [index, { reasoning }] of blocks.entries()) {
    if (!reasoning) continue;
    const conversations = issued.get(fingerprint(reasoning));
    demand(conversations, 'Invalid `signature` in `thinking` block');
    if (!isSince55(model) || dropsMisplaced || conversations.has(UNBOUND)) continue;
    demand(
      conversations.has(conversationOf(blocks.slice(0, index))),
      'Invalid `signature` in `thinking` block. The block is bound to a different conversation. Remove the block, or set ' +
        '`thinking.block_binding.prefix_mismatch_behavior` to "drop_block".',
    );
  }
}

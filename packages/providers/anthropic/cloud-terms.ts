/** Bedrock and Vertex answer 400 to a flag or a field that they do not know, so they get only those that they do. */
import { type Members, splitObject } from '../../base/json/members.ts';
import type { Adjust } from '../../dialects/provider.ts';
import type { ClaudeCall } from './host.ts';

/** What a cloud's Messages API takes. */
export interface CloudTerms {
  name: string;
  betas: Set<string>;
  /** The top-level fields. */
  fields: Set<string>;
  /** Matches the types of the tools that only Anthropic runs. */
  missingTools: RegExp;
  refusedToolFields: string[];
}

/** Claude Code's auto mode sends this flag with `safeguards`, and waits for a verdict on each tool call. */
const SAFEGUARDS_BETA = 'dangerous-tool-use-2026-09-03';

export const COMMON_BETAS = [
  SAFEGUARDS_BETA,
  'afk-mode-2026-01-31',
  'compact-2026-01-12',
  'computer-use-2025-01-24',
  'computer-use-2025-11-24',
  'context-1m-2025-08-07',
  'context-management-2025-06-27',
  'effort-2025-11-24',
  'fine-grained-tool-streaming-2025-05-14',
  'inline-tools-2026-09-15',
  'interleaved-thinking-2025-05-14',
  'mid-conversation-output-config-2026-07-01',
  'mid-conversation-tool-changes-2026-07-01',
  'per-turn-control-2026-07-01',
  'thinking-binding-controls-2026-08-01',
  'thinking-display-updates-2026-08-18',
  'tool-examples-2025-10-29',
  'tool-search-tool-2025-10-19',
];

/** The clouds' own names for some of Anthropic's flags. */
const RENAMED_BETAS = new Map([['advanced-tool-use-2025-11-20', 'tool-search-tool-2025-10-19']]);

export const COMMON_FIELDS =
  `model stream max_tokens messages system stop_sequences temperature top_p top_k tools tool_choice thinking metadata
  output_config safeguards context_management`.split(/\s+/);

/** Fields that are refused without a flag that matches. */
const FLAGS_BY_FIELD = new Map([
  ['safeguards', /^dangerous-tool-use-/],
  ['context_management', /^(?:context-management|compact)-/],
  ['compaction', /^compact-/],
]);

/** `cloudEdit` has written their values elsewhere. */
const MOVED_FIELDS = new Set(['output_format', 'cache_control']);

/** A caller's own would bypass the choice of flags. */
const ENVELOPE_FIELDS = new Set(['anthropic_beta', 'anthropic_version']);

function chooseBetas({ betas, target }: ClaudeCall, terms: CloudTerms, members: Members, adjust: Adjust): string[] {
  const allowed = target.target.betas;
  const chosen = new Set<string>();
  // Bedrock refuses this flag without its field.
  const others = betas.filter((flag) => flag !== SAFEGUARDS_BETA);
  for (const flag of members.has('safeguards') ? [...others, SAFEGUARDS_BETA] : others) {
    const name = RENAMED_BETAS.get(flag) ?? flag;
    if (allowed ? allowed.includes(flag) || allowed.includes(name) : terms.betas.has(name)) chosen.add(name);
    else adjust('anthropic-beta');
  }
  return [...chosen];
}

function takesField(name: string, terms: CloudTerms, betas: string[]): boolean {
  if (ENVELOPE_FIELDS.has(name)) return false;
  const needed = FLAGS_BY_FIELD.get(name);
  if (terms.fields.has(name)) return needed === undefined || betas.some((flag) => needed.test(flag));
  // The operator has let through a flag that is newer than these terms, and the field may belong to it.
  return !MOVED_FIELDS.has(name) && betas.some((flag) => !terms.betas.has(flag));
}

/** The members of a body and the flags that the cloud takes. The rest is named as adjusted. */
export function fitToCloud(
  call: ClaudeCall,
  terms: CloudTerms,
  body: Buffer,
  adjust: Adjust = () => {},
): { members: Members; betas: string[] } {
  const members = splitObject(body);
  for (const [name, value] of members) if (value.length === 4 && value.toString() === 'null') members.delete(name);
  const betas = chooseBetas(call, terms, members, adjust);
  for (const name of members.keys()) {
    if (takesField(name, terms, betas)) continue;
    members.delete(name);
    // With a dot, the caller's field could pass for an adjustment that lowers the price.
    if (!MOVED_FIELDS.has(name)) adjust(name.replaceAll('.', '-'));
  }
  return { members, betas };
}

/** Finds the Messages requests that InvokeModel would refuse, though their translation for Converse is answered. */
import type { JsonNode } from '../../base/json/node.ts';
import type { WireTarget } from '../../dialects/wire.ts';
import type { ModelProfile } from '../../profiles/schema.ts';

/** InvokeModel's body has no place for these. */
const CONVERSE_TIERS = new Set<unknown>(['flex', 'priority']);

function isBlank(text: JsonNode): boolean {
  return text.asString() !== undefined && !/\S/.test(text.string());
}

/** Converse takes spreadsheets and other office files, where Claude's own format takes only PDF. */
function isRefusedBlock(block: JsonNode): boolean {
  const source = block.get('source');
  if (block.get('type').value !== 'document') return isBlank(block.get('text'));
  return source.get('type').value === 'base64' && source.get('media_type').value !== 'application/pdf';
}

function hasRefusedContent(message: JsonNode): boolean {
  const content = message.get('content');
  // A system turn may only set the effort.
  const isEmpty = Array.isArray(content.value) && content.value.length === 0 && message.get('role').value !== 'system';
  return isEmpty || isBlank(content) || content.asArray().some(isRefusedBlock);
}

function hasRefusedSampling(fields: JsonNode, profile: ModelProfile): boolean {
  const temperature = fields.get('temperature').asNumber();
  const thinks = fields.get('thinking').get('type').value === 'enabled';
  if (thinks && ((temperature ?? 1) !== 1 || fields.get('top_k').present)) return true;
  if (temperature === undefined) return false;
  return temperature > 1 || (profile.takesOneSampler === true && fields.get('top_p').present);
}

function allows({ target }: WireTarget, flag: RegExp): boolean {
  return target.betas?.some((name) => flag.test(name)) ?? true;
}

export function allowsToolSearch(target: WireTarget): boolean {
  return allows(target, /^(?:tool-search-tool|advanced-tool-use)-/);
}

/** These lie too deep to be left out with the flag that the target's `betas` bars. */
function hasBarredFeature(fields: JsonNode, target: WireTarget): boolean {
  const anyHas = (list: string, name: string): boolean =>
    fields
      .get(list)
      .asArray()
      .some((item) => item.get(name).present);
  return (
    (!allowsToolSearch(target) && anyHas('tools', 'defer_loading')) ||
    (!allows(target, /^(?:per-turn-control|mid-conversation-output-config)-/) && anyHas('messages', 'output_config'))
  );
}

/** Converse would drop `safeguards`, without which Claude Code stops calling tools, so such a request is never mended. */
export function needsRepair(fields: JsonNode, target: WireTarget): boolean {
  if (fields.get('safeguards').present && allows(target, /^dangerous-tool-use-/)) return false;
  return (
    CONVERSE_TIERS.has(fields.get('service_tier').value) ||
    hasRefusedSampling(fields, target.profile) ||
    hasBarredFeature(fields, target) ||
    fields.get('stop_sequences').asArray().some(isBlank) ||
    fields.get('system').asArray().some(isRefusedBlock) ||
    fields.get('messages').asArray().some(hasRefusedContent)
  );
}

import { JsonNode } from '../base/json/node.ts';
import type { Span } from '../base/json/scan.ts';
import { isJsonObject } from '../dialects/shared/tools.ts';
import { escapedForJson, type Vault } from './placeholders.ts';

const REASONING = /thinking|reasoning/;
const JSON_FIELDS = new Set(['arguments', 'partial_json']);
/** A tool's input has the caller's own field names. */
const INPUT_FIELDS = new Set(['input', 'args']);
const TEXT_FIELDS = new Set(['content', 'text', 'delta']);

/** Reasoning is signed, so it must come back as it was. A value inside JSON text needs escaping twice. */
interface Region extends Span {
  kind: 'reasoning' | 'json';
}

function* regionsOf(node: JsonNode, isStructured: boolean): Iterable<Region> {
  const type = node.get('type').asString() ?? '';
  if (REASONING.test(type) || node.get('thought').value === true) return yield { ...node.span(), kind: 'reasoning' };
  for (const item of node.asArray()) yield* regionsOf(item, isStructured);
  for (const field of node.keys()) {
    const member = node.get(field);
    const holdsJson =
      JSON_FIELDS.has(field) ||
      (field === 'delta' && type.includes('arguments')) ||
      (isStructured && TEXT_FIELDS.has(field));
    if (REASONING.test(field)) yield { ...member.span(), kind: 'reasoning' };
    else if (holdsJson && typeof member.value === 'string') yield { ...member.span(), kind: 'json' };
    else if (!INPUT_FIELDS.has(field) && typeof member.value === 'object') yield* regionsOf(member, isStructured);
  }
}

/** Puts values back into an answer or one event of it. `isStructured` says that the answer's text is JSON. */
export function restoreJson(json: string, vault: Vault, isStructured: boolean): string {
  let regions: Region[] | undefined;
  return vault.restore(json, (value, offset) => {
    // Last first, so that those already passed can be dropped.
    regions ??= [...regionsOf(JsonNode.parse(json), isStructured)].sort((one, other) => other.start - one.start);
    while ((regions.at(-1)?.end ?? Infinity) <= offset) regions.pop();
    const region = regions.at(-1);
    const kind = region !== undefined && region.start <= offset ? region.kind : undefined;
    if (kind === 'reasoning') return undefined;
    return escapedForJson(kind === 'json' ? escapedForJson(value) : value);
  });
}

/** Puts values back into a whole answer, which may be plain text. */
export function restoreBody(text: string, vault: Vault, isStructured: boolean): string {
  return isJsonObject(text) ? restoreJson(text, vault, isStructured) : vault.restore(text, (value) => value);
}

import type { TargetConfig } from '../../../packages/config/schema/models.ts';
import { aliasNameFault, type Deployment } from './deployments.ts';
import type { Settings } from './settings.ts';
import { balancedTargets, orderOf } from './weights.ts';

const MAX_TARGETS = 16;
const MAX_RETRIES = 2;

export interface WrittenAlias {
  alsoMatches?: string[];
  retries?: number;
  targets: TargetConfig[];
}

/** An alias cannot be named by a pattern, so a pattern is given a plain name. */
export function aliasOf(group: string): string {
  return group.replaceAll('*', 'any');
}

function groupsOf(deployments: Deployment[]): Map<string, Deployment[]> {
  const groups = new Map<string, Deployment[]>(deployments.map(({ group }) => [group, []]));
  for (const deployment of deployments.toSorted((one, other) => orderOf(one) - orderOf(other))) {
    groups.get(deployment.group)?.push(deployment);
  }
  return groups;
}

/** An alias has one set of weights, so only the group's own first choices are balanced. */
function targetsOf(own: Deployment[], fallbacks: Deployment[]): TargetConfig[] {
  const targets = new Map<string, TargetConfig>();
  for (const target of [...balancedTargets(own), ...[...own, ...fallbacks].map((each) => each.target)]) {
    const key = JSON.stringify({ ...target, weight: undefined });
    if (!targets.has(key)) targets.set(key, target);
  }
  return [...targets.values()];
}

/** By the group that falls back; `*` is for groups that have no list of their own. */
function fallbacksOf(places: Settings[], groups: Map<string, unknown>): Map<string, string[]> {
  const fallbacks = new Map<string, string[]>();
  const read = (settings: Settings, key: string, group: string): void => {
    const names = settings.texts(key);
    for (const name of names?.filter((name) => !groups.has(name)) ?? []) {
      settings.note(`the fallback "${name}" is not among the imported models`, key);
    }
    if (names !== undefined && !fallbacks.has(group)) fallbacks.set(group, names);
  };
  for (const place of places) {
    for (const rule of place.sections('fallbacks')) for (const group of rule.keys()) read(rule, group, group);
    read(place, 'default_fallbacks', '*');
  }
  return fallbacks;
}

function retriesOf(places: Settings[]): number | undefined {
  const counts = places.map((place) => {
    const count = place.number('num_retries');
    if (count !== undefined && count > MAX_RETRIES)
      place.note(`lowered to ${MAX_RETRIES}, the most allowed`, 'num_retries');
    return count;
  });
  return Math.min(Math.floor(counts.find((count) => count !== undefined) ?? 0), MAX_RETRIES) || undefined;
}

function addGroupAliases(groupAliases: Settings, aliases: Map<string, WrittenAlias>): void {
  for (const name of groupAliases.keys()) {
    const group = groupAliases.text(name) ?? groupAliases.section(name).text('model') ?? '';
    const alias = aliases.get(aliasOf(group));
    const fault =
      aliasNameFault(name) ?? (alias === undefined ? `"${group}" is not among the imported models` : undefined);
    if (fault !== undefined) groupAliases.note(`left out: ${fault}`, name);
    // As a pattern of the same alias, the second name shares its limits.
    else if (alias !== undefined) alias.alsoMatches = [...(alias.alsoMatches ?? []), name];
  }
}

/** Each model group with its fallbacks as one alias. `router` overrides `general`, as in LiteLLM. */
export function readAliases(deployments: Deployment[], router: Settings, general: Settings): Map<string, WrittenAlias> {
  const groups = groupsOf(deployments);
  const fallbacks = fallbacksOf([router, general], groups);
  const retries = retriesOf([router, general]);
  const aliases = new Map<string, WrittenAlias>();
  for (const group of new Set([...groups.keys(), ...fallbacks.keys()])) {
    const spares = (fallbacks.get(group) ?? fallbacks.get('*') ?? []).flatMap((name) => groups.get(name) ?? []);
    const targets = targetsOf(groups.get(group) ?? [], spares);
    if (targets.length === 0 || aliasNameFault(group) !== undefined) continue;
    if (!groups.has(group))
      router.note(`"${group}" has no deployment of its own, so only its fallbacks serve it`, 'fallbacks');
    if (targets.length > MAX_TARGETS) router.note(`"${group}" keeps its first ${MAX_TARGETS} targets`, 'fallbacks');
    const alsoMatches = group.includes('*') ? [group] : undefined;
    aliases.set(aliasOf(group), { alsoMatches, retries, targets: targets.slice(0, MAX_TARGETS) });
  }
  addGroupAliases(router.section('model_group_alias'), aliases);
  return aliases;
}

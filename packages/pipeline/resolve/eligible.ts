import { type CallError, gatewayError } from '../../base/errors.ts';
import type { RoutingRule } from '../../config/schema/routing.ts';
import type { ModelCall } from '../call.ts';
import { inOrder } from './order.ts';
import type { Alias, Target } from './routes.ts';

/** What decides where a request may go. */
type Origin = Pick<ModelCall, 'incoming' | 'routes' | 'labels'>;

/** A provider, a webhook or a tool. */
export interface Destination {
  provider?: string;
  region?: string;
}

type NamedRule = [name: string, rule: RoutingRule];

/** Case is ignored, so that `Confidential` does not slip past a rule. */
function isSameText(one: string, other: string): boolean {
  return one.toLowerCase() === other.toLowerCase();
}

function rulesOn({ routes, labels }: Origin): NamedRule[] {
  if (labels.tags === undefined) return [];
  const tags = Object.entries(labels.tags);
  const isTagged = ([wanted, values]: [string, string[]]): boolean =>
    tags.some(([name, value]) => isSameText(name, wanted) && values.some((each) => isSameText(each, value)));
  return Object.entries(routes.config.routingRules).filter(([, rule]) => Object.entries(rule.tags).every(isTagged));
}

function isAmong(names: string[], name: string | undefined): boolean {
  return name !== undefined && names.includes(name);
}

function passes(rules: NamedRule[], regions: string[] | undefined, { provider, region }: Destination): boolean {
  if (regions !== undefined && !isAmong(regions, region)) return false;
  return rules.every(([, rule]) => isAmong(rule.providers, provider) || isAmong(rule.regions, region));
}

/** Whether the key's regions and the rules on the request's tags let it go there. An unlabelled place is outside. */
export function mayReach(call: Origin, destination: Destination): boolean {
  return passes(rulesOn(call), call.incoming.caller.keySettings.regions, destination);
}

/** A key's list of tools is consent enough for one that names no region. Rules on tags bind every tool. */
export function mayReachTool(call: Origin, { region }: Destination): boolean {
  return region === undefined ? rulesOn(call).length === 0 : mayReach(call, { region });
}

/** Those of the targets that may see the request. */
export function reachable(call: Origin, targets: Target[]): Target[] {
  const [rules, { regions }] = [rulesOn(call), call.incoming.caller.keySettings];
  if (regions === undefined && rules.length === 0) return targets;
  return targets.filter(({ providerName, provider }) =>
    passes(rules, regions, { provider: providerName, region: provider.region }),
  );
}

/** The targets of any alias that may see the request, in the order to try them. There may be none. */
export function allowedTargets(call: Origin, alias: Alias): Target[] {
  const targets = reachable(call, alias.targets);
  return alias.isReordered ? inOrder(targets, alias.name, call.labels) : targets;
}

/** `subject` starts the sentence: `No target of "smart" is`, `The tool "refund" is not`. */
export function outOfBounds(call: Origin, subject: string): CallError {
  const { regions } = call.incoming.caller.keySettings;
  const bounds = [
    ...(regions === undefined ? [] : [`in this key's regions: ${regions.join(', ') || 'none'}`]),
    ...rulesOn(call).map(([name]) => `allowed by the routing rule "${name}"`),
  ];
  return gatewayError('region_not_allowed', `${subject} ${bounds.join(', and ')}.`);
}

/** The targets of the request's own alias. Throws when there is none. */
export function eligibleTargets(call: Omit<ModelCall, 'targets'>): Target[] {
  const targets = allowedTargets(call, call.alias);
  if (targets.length > 0) return targets;
  throw outOfBounds(call, `No target of "${call.alias.name}" is`);
}

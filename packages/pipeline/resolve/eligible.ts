import { hash } from 'node:crypto';
import { type CallError, gatewayError } from '../../base/errors.ts';
import type { RoutingRule } from '../../config/schema/routing.ts';
import type { Incoming, ModelCall } from '../call.ts';
import { checkAdvisorAllowed, pricedTargets } from './billable.ts';
import type { Alias, Target } from './routes.ts';
import { capableTargets } from './tasks.ts';

const HASH_BYTES = 6;

/** What decides where a request may go. */
export type Origin = Pick<ModelCall, 'routes' | 'labels' | 'arrivedAt'> & { incoming: Pick<Incoming, 'caller'> };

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

/** Keeps the targets that may see the request. */
export function reachable(call: Origin, targets: Target[]): Target[] {
  const rules = rulesOn(call);
  const { regions } = call.incoming.caller.keySettings;
  if (regions === undefined && rules.length === 0) return targets;
  return targets.filter(({ providerName, provider }) =>
    passes(rules, regions, { provider: providerName, region: provider.region }),
  );
}

/** Hashes text to a number between 0 and 1, and never to either. */
function fractionOf(text: string): number {
  return (hash('sha256', text, 'buffer').readUIntBE(0, HASH_BYTES) + 0.5) / 256 ** HASH_BYTES;
}

/**
 * Weighted rendezvous hashing: each target draws an exponential time for the subject, and the earliest goes first.
 * It needs no shared state, and raising one target's weight moves subjects only to that target.
 */
function shuffled(targets: Target[], subject: string): Target[] {
  const draws = targets
    .flatMap((each) => {
      const { weight, cheap = false } = each.target;
      return weight ? { each, cheap, time: -Math.log(fractionOf(`${subject}\n${each.id}`)) / weight } : [];
    })
    // A cascade's cheap targets are listed first, and share traffic only among themselves.
    .sort((one, other) => Number(other.cheap) - Number(one.cheap) || one.time - other.time);
  return targets.map((each) => (each.target.weight ? (draws.shift()?.each ?? each) : each));
}

/** Weighted targets swap places by the caller's session. A retired one is left out, unless nothing else is left. */
function inOrder({ labels, arrivedAt }: Origin, targets: Target[], aliasName: string): Target[] {
  const live = targets.filter(({ target }) => target.weight !== 0);
  const current = live.filter(({ target }) => arrivedAt < (target.retiresAt ?? Infinity));
  const subject = labels.session ?? labels.user ?? labels.run ?? labels.requestId;
  return shuffled(current.length > 0 ? current : live, `${labels.tenant}\n${aliasName}\n${subject}`);
}

/** The targets of any alias that may see the request, in the order to try them. There may be none. */
export function allowedTargets(call: Origin, alias: Alias): Target[] {
  const targets = reachable(call, alias.targets);
  return alias.isReordered ? inOrder(call, targets, alias.name) : targets;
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
  checkAdvisorAllowed(call);
  const targets = allowedTargets(call, call.alias);
  if (targets.length > 0) return pricedTargets(call, capableTargets(call, targets));
  throw outOfBounds(call, `No target of "${call.alias.name}" is`);
}

import { MAX_WEIGHT, type TargetConfig } from '../../../packages/config/schema/models.ts';
import type { Deployment } from './deployments.ts';

/** LiteLLM's default strategy shuffles by the first of these that a group has, and evenly if it has none. */
const MEASURES = ['weight', 'rpm', 'tpm'];

export function orderOf({ params }: Deployment): number {
  return params.number('order') ?? Number.MAX_SAFE_INTEGER;
}

/** By each target's JSON, since deployments that differ only in what is not carried over become one target. */
function sharesOf(rivals: Deployment[]): Map<string, number> {
  const measured = MEASURES.map((measure) => rivals.map(({ params }) => params.number(measure) ?? 0));
  const figures = measured.find((each) => each.some((figure) => figure > 0));
  const shares = new Map<string, number>();
  for (const [index, { target }] of rivals.entries()) {
    const key = JSON.stringify(target);
    const figure = Math.min(figures?.[index] ?? 1, Number.MAX_SAFE_INTEGER);
    if (figure > 0) shares.set(key, (shares.get(key) ?? 0) + figure);
  }
  return shares;
}

/**
 * The targets of the deployments that share a group's traffic, which are those of its lowest `order`. One with no share
 * is left out: it is a spare in LiteLLM, whereas a weight of 0 would keep it from ever being tried.
 */
export function balancedTargets(group: Deployment[]): TargetConfig[] {
  const lowest = Math.min(...group.map(orderOf));
  const shares = sharesOf(group.filter((deployment) => orderOf(deployment) === lowest));
  const largest = Math.max(...shares.values());
  return [...shares].map(([key, share]) => {
    const weight = largest > MAX_WEIGHT ? Number(((share / largest) * 100).toPrecision(4)) : share;
    return shares.size > 1 ? { ...JSON.parse(key), weight } : JSON.parse(key);
  });
}

import type { WrittenLimit } from '../../../packages/config/schema/limits.ts';
import type { Window } from '../../../packages/contracts/limits.ts';
import type { Deployment } from './deployments.ts';
import { aliasOf } from './routes.ts';
import { firstNumber, type Settings } from './settings.ts';

const DAY_SECONDS = 86_400;
const MAX_USD = 1e9;
const MAX_PER_MINUTE = 1e15;

/** The windows, shortest first, with LiteLLM's letter for each. */
const WINDOWS: { window: Window; unit: string; seconds: number }[] = [
  { window: 'minute', unit: 'm', seconds: 60 },
  { window: 'hour', unit: 'h', seconds: 3_600 },
  { window: 'day', unit: 'd', seconds: DAY_SECONDS },
  { window: 'week', unit: 'w', seconds: 7 * DAY_SECONDS },
  { window: 'month', unit: 'mo', seconds: 30 * DAY_SECONDS },
];

function dollars(usd: number): number {
  return Math.min(Number(usd.toFixed(6)), MAX_USD);
}

/** A period that is no calendar window becomes the next shorter one, at the same spend over time. */
function budgetOf(settings: Settings, amountKey: string, periodKey: string): WrittenLimit[] {
  const usd = settings.number(amountKey);
  if (usd === undefined) return [];
  const period = settings.text(periodKey);
  const [, count, unit] = /^(\d+)(s|m|h|d|w|mo)$/.exec(period ?? '') ?? [];
  const seconds = Number(count) * (WINDOWS.find((known) => known.unit === unit)?.seconds ?? 1);
  const fitting = WINDOWS.findLast((known) => known.seconds <= seconds) ?? WINDOWS[0];
  if (!seconds || fitting === undefined) {
    if (period !== undefined) settings.note('is not a period such as 30d, so the budget never resets', periodKey);
    return [{ window: 'total', usd: dollars(usd) }];
  }
  const limit = { window: fitting.window, usd: dollars((usd * fitting.seconds) / seconds) };
  if (fitting.seconds !== seconds)
    settings.note(`is no calendar window, so it became $${limit.usd} each ${limit.window}`, periodKey);
  return [limit];
}

function bucketOf(unit: 'calls' | 'tokens', perMinute: number | undefined): WrittenLimit[] {
  return perMinute ? [{ rate: 'minute', [unit]: Math.min(Math.ceil(perMinute), MAX_PER_MINUTE) }] : [];
}

/** A limit can name an alias and a provider but not a model, so deployments that share both share their rates. */
function deploymentRates(deployments: Deployment[]): WrittenLimit[] {
  const peers = new Map<string, Deployment[]>();
  for (const deployment of deployments) {
    const pair = JSON.stringify([aliasOf(deployment.group), deployment.target.provider]);
    peers.set(pair, [...(peers.get(pair) ?? []), deployment]);
  }
  return [...peers.values()].flatMap((sharing) => {
    const total = (key: string): number | undefined => {
      const rates = sharing.map(({ params, entry }) => firstNumber([params, key], [entry, key]) ?? 0);
      if (rates.every(Boolean)) return rates.reduce((sum, rate) => sum + rate, 0);
      const limited = sharing[rates.findIndex(Boolean)];
      limited?.params.note(
        'not carried over: another deployment of this model at this provider has no such limit',
        key,
      );
      return undefined;
    };
    const buckets = [...bucketOf('calls', total('rpm')), ...bucketOf('tokens', total('tpm'))];
    return sharing.slice(0, 1).flatMap((deployment) => narrowedTo(deployment, buckets));
  });
}

function narrowedTo({ group, target }: Deployment, limits: WrittenLimit[]): WrittenLimit[] {
  return limits.map((limit) => ({ ...limit, provider: target.provider, models: [aliasOf(group)] }));
}

function providerBudgets(budgets: Settings, deployments: Deployment[]): WrittenLimit[] {
  return budgets.keys().flatMap((vendorName) => {
    const providers = new Set(
      deployments.filter((one) => one.vendorName === vendorName).map((one) => one.target.provider),
    );
    if (providers.size === 0) return [];
    if (providers.size > 1) budgets.note(`is split evenly over ${[...providers].join(', ')}`, vendorName);
    return budgetOf(budgets.section(vendorName), 'budget_limit', 'time_period').flatMap(({ window, usd = 0 }) =>
      [...providers].map((provider) => ({ window, usd: dollars(usd / providers.size), provider })),
    );
  });
}

export function organisationLimits(deployments: Deployment[], router: Settings, general: Settings): WrittenLimit[] {
  return [
    // To LiteLLM, a proxy budget of 0 means none.
    ...(general.number('max_budget') === 0 ? [] : budgetOf(general, 'max_budget', 'budget_duration')),
    ...providerBudgets(router.section('provider_budget_config'), deployments),
    ...deployments.flatMap((one) => narrowedTo(one, budgetOf(one.params, 'max_budget', 'budget_duration'))),
    ...deploymentRates(deployments),
  ];
}

export function tenantLimits(general: Settings): WrittenLimit[] {
  const keyDefaults = general.section('default_key_generate_params');
  const ofKeys = [
    ...budgetOf(keyDefaults, 'max_budget', 'budget_duration'),
    ...bucketOf('calls', keyDefaults.number('rpm_limit')),
    ...bucketOf('tokens', keyDefaults.number('tpm_limit')),
  ];
  const userUsd = general.number('max_end_user_budget');
  if (userUsd !== undefined) general.note('calls that name no user share one such budget', 'max_end_user_budget');
  return [
    ...ofKeys.map((limit): WrittenLimit => ({ scope: 'key', ...limit })),
    ...(userUsd === undefined ? [] : [{ scope: 'user', window: 'total', usd: dollars(userUsd) } as const]),
  ];
}

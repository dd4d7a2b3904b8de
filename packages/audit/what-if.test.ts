import { describe, expect, it } from 'vitest';
import { Partition } from '../../test/simulation/partition.ts';
import { configSchema } from '../config/schema/config.ts';
import { entriesOf } from '../ledger/projection/entries.ts';
import { WhatIf } from './what-if.ts';

const LABELS = { model: 'smart', provider: 'vendor', providerModel: 'large' };

/** A vendor's batch of three lines at half of 2 micro-dollars a token, of which a second process settles two. */
function history(): Partition {
  const partition = Partition.with([]);
  partition.switchRules();
  partition.openJob('job');
  partition.holdLines('job', 3, 300, { labels: LABELS, demand: { processing: 'batch' } });
  partition.job('job', { kind: 'move', version: 1, state: 'running' });
  partition.time += 86_400_000;
  partition.job('job', { kind: 'claim', holder: 'second', leaseMs: 1_000 });
  const held = { inputTokens: 0, outputTokens: 100 };
  partition.settleLines('job.0', [
    [0, 10, { held }],
    [2, 30, { held }],
  ]);
  partition.closeJob('job', 'unconfirmed');
  return partition;
}

function replay(output: number, limits: object[] = [], organisationLimits: object[] = []) {
  const config = configSchema.parse({
    limits: organisationLimits,
    providers: { vendor: { api: 'openai', apiKey: 'key' } },
    models: { smart: { targets: [{ provider: 'vendor', model: 'large', price: { input: 2, output } }] } },
    tenants: { acme: { limits } },
  });
  const costs: number[] = [];
  const whatIf = new WhatIf(config, (record) => costs.push(...entriesOf(record).map((row) => row.costMicros)));
  for (const line of history().lines) whatIf.add(JSON.parse(line));
  return { costs, wouldRefuse: whatIf.wouldRefuse };
}

describe('What-if for a batch', () => {
  it('changes nothing at the same price', () => {
    expect(replay(2, [], [{ window: 'month', usd: 1 }])).toEqual({ costs: [10, 30, 102], wouldRefuse: [] });
  });

  it('takes half of another price', () => {
    expect(replay(8).costs).toEqual([40, 120, 402]);
  });

  it('counts each line of one that would not have fitted', () => {
    const { costs, wouldRefuse } = replay(2, [{ id: 'tight', window: 'month', usd: 0.0003 }]);
    expect(costs).toEqual([0]);
    expect(wouldRefuse).toEqual([{ tenant: 'acme', limit: 'tight', calls: 3 }]);
  });
});

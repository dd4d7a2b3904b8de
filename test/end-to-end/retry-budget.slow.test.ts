import { describe, expect } from 'vitest';
import { outcomeOf } from '../support/cases.ts';
import { testClock } from '../support/clock.ts';
import { tally } from '../support/json.ts';
import { failWith } from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { times } from '../support/waiting.ts';

const scene = new Scene({ clock: testClock() });

describe('Retries', () => {
  const neverOpens = { breaker: { window: 10_000, minCalls: 10_000 } };

  scene.it('stop at a tenth of the traffic', { alias: { retries: 2 }, provider: neverOpens }, async (client) => {
    client.script(failWith(500));
    const replies = await times(1_000, () => client.ask(), 50);
    expect(tally(replies.map(outcomeOf))).toEqual({ '503 no_provider_available': 1_000 });
    expect(client.seen.length).toBeGreaterThan(1_070);
    expect(client.seen.length).toBeLessThanOrEqual(1_110);
    expect(await client.rows()).toHaveLength(client.seen.length);
  });
});

import { expect, it } from 'vitest';
import { FREE_INPUT, outcomeOf } from '../support/cases.ts';
import { sendCrowd } from '../support/crowd.ts';
import { freshCluster } from '../support/deployments.ts';
import { tally } from '../support/json.ts';
import { Scene } from '../support/scene.ts';
import { describeCluster } from '../support/services.ts';

describeCluster("The organisation's cap, with 20 tenants and two replicas", () => {
  const settings = { limits: [{ id: 'everyone', window: 'total', usd: 0.1 }] };
  const scene = new Scene({ newCluster: freshCluster, replicas: 2, settings });
  const limits = [{ id: 'own', window: 'total', usd: 10 }];
  const tenants = Array.from({ length: 20 }, () => scene.add({ price: FREE_INPUT, limits }));

  async function totals() {
    const rows = await Promise.all(tenants.map((tenant) => tenant().limit('own')));
    return rows.reduce((sum, row) => ({ spent: sum.spent + row.spent, held: sum.held + row.held }), {
      spent: 0,
      held: 0,
    });
  }

  it('is never passed by 500 calls at once, and no refusal leaves a hold', async () => {
    const clients = scene.gateways.flatMap((gateway) => tenants.map((tenant) => tenant().at(gateway)));
    const crowd = { calls: 500, fields: { max_tokens: 100 } };

    const whileHeld = async () => expect(await totals()).toEqual({ spent: 0, held: 100_000 });
    expect(await sendCrowd(clients, { ...crowd, outputTokens: 50, whileHeld })).toEqual({
      ok: 100,
      '429 rate_limited': 400,
    });
    expect(await totals()).toEqual({ spent: 50_000, held: 0 });

    // Exactly the other half can still be spent, so the organisation's cell holds nothing either.
    expect(await sendCrowd(clients, { ...crowd, outputTokens: 100 })).toEqual({ ok: 50, '429 rate_limited': 450 });
    expect(await totals()).toEqual({ spent: 100_000, held: 0 });
    const refused = await clients[0].ask(crowd.fields);
    expect(outcomeOf(refused)).toBe('429 budget_exceeded');
    expect(refused.body.error.limit.id).toBe('everyone');

    expect(scene.mock.requests).toHaveLength(150);
    expect(tally((await scene.gateway.calls()).map((row) => row.status))).toEqual({ ok: 150, refused: 851 });
    expect(await scene.gateway.spend()).toMatchObject([{ calls: 150, costMicros: 100_000 }]);
  });
});

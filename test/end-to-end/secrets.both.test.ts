import { expect } from 'vitest';
import { CHAT, chatBody, keyOf, outcomeOf, PROVIDER_KEY } from '../support/cases.ts';
import { describeBothWays } from '../support/deployments.ts';
import { ADMIN_KEY } from '../support/gateway.ts';
import { failWith } from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { placesWith, stored } from '../support/stored.ts';

describeBothWays('Keys', (newCluster) => {
  const scene = new Scene({ newCluster });
  const otherKeys = { 'over-budget': { limits: [{ window: 'total', usd: 0 }] }, expired: { expiresAt: '2020-01-01' } };

  scene.it('appear in no response, log, event or table, but known ones are named', { otherKeys }, async (client) => {
    const { gateway, name } = client;
    const expected = {
      app: 'ok',
      'over-budget': '429 budget_exceeded',
      expired: '401 invalid_api_key',
      unknown: '401 invalid_api_key',
    };
    const shown: string[] = [];
    for (const [key, outcome] of Object.entries(expected)) {
      for (const headers of [{ authorization: `Bearer ${keyOf(name, key)}` }, { 'x-api-key': keyOf(name, key) }]) {
        const reply = await gateway.post(CHAT, undefined, chatBody(name), headers);
        expect(outcomeOf(reply), key).toBe(outcome);
        shown.push(reply.text, JSON.stringify([...reply.headers]));
      }
    }
    for (const status of [400, 401, 500]) {
      client.script(failWith(status, {}, `Something is wrong with ${PROVIDER_KEY}`));
      shown.push((await client.ask()).text);
    }

    const rows = await client.rows();
    const refused = rows.filter((row) => row.status === 'refused').map((row) => `${row.key} ${row.errorCode}`);
    expect(refused).toEqual([
      ...Array(2).fill('over-budget budget_exceeded'),
      ...Array(2).fill('expired invalid_api_key'),
    ]);
    await gateway.stop();
    const dumps = await stored(scene);
    for (const dump of Object.values(dumps)) expect(dump.includes('over-budget')).toBe(true);

    const places = { shown: shown.join(), rows: JSON.stringify(rows), log: gateway.output, ...dumps };
    for (const secret of [
      ...Object.keys(expected).map((key) => keyOf(name, key)),
      PROVIDER_KEY,
      ADMIN_KEY,
      'Say hello',
    ]) {
      expect(placesWith(secret, places), secret).toEqual([]);
    }
  });
});

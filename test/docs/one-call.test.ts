import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { matchesItsHash } from '../../packages/contracts/chain.ts';
import { CHAT } from '../support/cases.ts';
import { type Gateway, startGateway } from '../support/gateway.ts';
import { blocksOf } from './pages.ts';

const PAGE = 'docs/architecture.md';
const KEY = 'acme-app-key-0123456789abcdef';

/** These fields hold times, random ids, places in the log, or hashes of those. */
const VARYING =
  /^(?:seq|offset|prev|hash|now|at|sentAt|latencyMs|id|replyTo|requestId|providerRequestId|proof|requestDigest)$/;

function withoutVarying(record: string): unknown {
  return JSON.parse(record, (name, value) => (VARYING.test(name) ? typeof value : value));
}

describe('The call that the architecture follows', () => {
  const shown = blocksOf(PAGE, 'json');
  let gateway: Gateway;

  beforeAll(async () => {
    gateway = await startGateway({ config: blocksOf(PAGE, 'yaml')[0], env: { ACME_APP_KEY: KEY } });
  });
  afterAll(() => gateway?.close());

  it('gives the headers and the records that the page shows', async () => {
    const [, body] = /-d '(.*)'/.exec(blocksOf(PAGE, 'sh')[0]);
    const { headers } = await gateway.post(CHAT, KEY, body);
    const shownHeaders = blocksOf(PAGE, 'http')[0].trimEnd().split('\n');
    expect([...headers].map((header) => header.join(': '))).toEqual(expect.arrayContaining(shownHeaders));

    const { stdout } = await gateway.cli('audit', 'export');
    const records = stdout.split('\n').filter((line) => line.includes(headers.get('x-tollgate-request-id')));
    expect(records.map(withoutVarying)).toEqual(shown.map(withoutVarying));
  });

  it('shows records that match their hashes and form a chain', () => {
    const [reserve, settle] = shown.map((text) => JSON.parse(text));
    expect([reserve, settle].map((record) => matchesItsHash(JSON.stringify(record)))).toEqual([true, true]);
    expect(settle.prev).toBe(reserve.hash);
  });
});

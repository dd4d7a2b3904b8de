import { beforeAll, describe, expect, it } from 'vitest';
import { canIsolate, isolated } from '../clients/namespace.ts';
import { ROOT } from '../docs/pages.ts';
import type { Json } from '../support/json.ts';
import { startProcess, tempFolder } from '../support/processes.ts';
import { describeSlow } from '../support/tiers.ts';

const NAMESPACES = { isMet: canIsolate, advice: 'use Linux with util-linux, iproute2 and network namespaces' };

describeSlow(NAMESPACES)("auth: ambient, through the clouds' own libraries", () => {
  let seen: Json;

  beforeAll(async () => {
    const command = isolated([process.execPath, '--import', 'tsx', 'test/vendors/ambient-scenario.ts']);
    const options = { cwd: ROOT, env: { HOME: tempFolder() }, ownGroup: true };
    const { code, stdout, stderr } = await startProcess('unshare', command, options).finished;
    expect(code, stderr).toBe(0);
    seen = JSON.parse(stdout);
  }, 300_000);

  it('loads each library when a call first needs it', () => {
    const loaded = [seen.loadedEarly, ...Object.values<Json>(seen.refused).map((each) => each.loaded)];
    expect(loaded).toEqual([[], ['aws'], ['aws', 'google'], ['aws', 'google', 'azure']]);
  });

  describe.each([
    ['aws', 'AWS', ''],
    ['google', 'Google', 'https://www.googleapis.com/auth/cloud-platform'],
    ['azure', 'Azure', 'https://ai.azure.com'],
  ])('at %s', (cloud, name, scope) => {
    it('fails over at no cost without credentials, and tells the operator why', () => {
      const rows = [
        [cloud, 'no_token', 0],
        ['compatible', null, 3_000],
      ].sort();
      expect(seen.refused[cloud]).toMatchObject({ failedOver: 'ok', rows, alone: 503, count: 'estimated-count' });
      expect(seen.log).toMatch(new RegExp(`"provider":"${cloud}".*${name} gave no credentials: \\w`));
    });

    it('lets a caller leave, and others fail over, while its one fetch hangs', () => {
      expect(seen.hanging[cloud]).toEqual({ outcomes: ['ok', 'ok', 'ok'], leavingCostMicros: 0, mostOpen: 1 });
    });

    it('recovers, renews without a failed call, and shares one credential between formats', () => {
      const count = { input_tokens: 1_000 };
      expect(seen.issuing[cloud]).toEqual({ scope, whileRenewing: [200], outcomes: ['ok'], count, refetches: 0 });
    });

    it("takes the credential out of the provider's words", () => {
      expect(seen.quoted[cloud]).toBe('Not with [redacted] here');
    });

    it('is checked by the doctor', () => {
      expect(seen.doctorRefused).toMatch(new RegExp(`^FAIL +provider ${cloud}: ${name} gave no credentials`, 'm'));
      expect(seen.doctorIssued).toMatch(new RegExp(`^ok +provider ${cloud}: .* ambient credentials; it has`, 'm'));
    });
  });

  it('leaves nothing held', () => expect(seen.held).toMatchObject({ held: 0 }));

  it('signs each request of a batch, and sends no request that a cloud refuses', () => {
    expect([seen.embedded.prompt_tokens, seen.vendorRejections]).toEqual([3, []]);
  });

  it('ends a call whose token the provider rejects, and fetches another', () => {
    expect(seen.rejected).toBe('502 provider_rejected_credentials');
  });

  it("names the project that Google's identity has for quotas", () => {
    expect(seen.quotaProjects).toEqual(['quota-project']);
  });

  it('shows nobody a secret, and tenants no reason', () => {
    const everything = [seen.shown, seen.log, seen.doctorRefused, seen.doctorIssued].join();
    expect(seen.secrets.filter((secret: string) => everything.includes(secret))).toEqual([]);
    expect(seen.doctorRefused).toMatch(/No role for .*\[redacted\]/);
    expect(seen.shown).not.toMatch(/gave no credentials|No role|default credentials/);
  });
});

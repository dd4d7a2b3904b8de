/** Sends the same requests to a release and to this build, and compares the answers. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { ERROR_STATUSES } from '../../packages/base/errors.ts';
import { keyOf } from '../support/cases.ts';
import { parseIfJson } from '../support/json.ts';
import { tempFolder } from '../support/processes.ts';
import { manageTenants, readReports, removeStoredData, sendConflicts } from './admin-requests.ts';
import { type Build, CURRENT, describeReleases, LONG_TEST_MS, newInstallation, type Server } from './builds.ts';
import { sendCalls, sendCallsWithoutUsage, sendLastRefusals } from './calls.ts';
import { CACHE_SIZE, ESTIMATED_HEADERS } from './deliberate.ts';
import { differences } from './differences.ts';
import { Fixture } from './fixture.ts';
import { type Operation, operationsOf, probeOperations, probeOtherMethods } from './probes.ts';
import { stable, Transcript } from './transcript.ts';

/** These take a fault or a load that no request can bring about. Their statuses are still compared. */
const UNPROVOKED_CODES = ['internal_error', 'budget_unavailable', 'ledger_unavailable', 'overloaded'];

function documentedErrors(build: Build): Record<string, number> {
  const rows = [...build.read('docs/errors.md').matchAll(/^\| (\d{3}) +\| `(\w+)`/gm)];
  return Object.fromEntries(rows.map(([, status, code]) => [code, Number(status)]));
}

function documentedHeaders(build: Build): string[] {
  const [, table] = build.read('docs/callers.md').split('## Response headers');
  return table.match(/x-tollgate-[a-z-]+/g) ?? [];
}

function unintended(released: unknown, current: unknown): string[] {
  return differences(released, current).filter((difference) => !CACHE_SIZE.test(difference));
}

describeReleases('A running gateway answers as the release does', [], (release) => {
  const fixture = new Fixture();
  const released: Transcript[] = [];
  let servers: Server[];
  let operations: Operation[];

  beforeAll(async () => {
    servers = await Promise.all([release, CURRENT].map((build) => build.serve(newInstallation(fixture.config))));
    operations = operationsOf((await servers[0].send('/openapi.json')).body);
  }, LONG_TEST_MS);

  /** The tests run in order, and each leaves its history to the next. */
  function compare(title: string, script: (transcript: Transcript) => Promise<unknown>): void {
    it(title, { timeout: LONG_TEST_MS }, async () => {
      const [before, after] = servers.map((server) => new Transcript(server));
      await Promise.all([script(before), script(after)]);
      released.push(before);
      const headerNames = released.flatMap((transcript) => transcript.headerNames);
      expect(Object.keys(before.answers)).not.toEqual([]);
      expect(unintended(before.withAbsent(headerNames), after.withAbsent(headerNames))).toEqual([]);
    });
  }

  compare('to calls of every kind', (transcript) => sendCalls(transcript, fixture));
  compare('to changes of tenants and keys', manageTenants);
  compare('to changes that it must refuse', sendConflicts);
  compare('to requests for reports', readReports);
  compare('to good and bad requests on every route that reads', async (transcript) => {
    await probeOperations(
      transcript,
      operations.filter(({ method }) => method === 'GET'),
    );
    await probeOtherMethods(transcript, operations);
  });

  it('to the commands that are its clients', { timeout: LONG_TEST_MS }, async () => {
    const folder = tempFolder();
    const file = (name: string, bytes: Buffer | string): string => {
      writeFileSync(join(folder, name), bytes);
      return join(folder, name);
    };
    const statement = file('bill.csv', Buffer.from('Date;Model;Cost\r\n29.02.2024;modèle;1,50\r\n', 'latin1'));
    const line = JSON.stringify({
      custom_id: 'é',
      body: { model: 'plain', messages: [{ role: 'user', content: 'é' }] },
    });
    const requests = file('requests.jsonl', Buffer.from(`\ufeff${line}\r\n`, 'utf16le'));
    const commands = [
      'keys list globex',
      'keys create globex cli --models plain --tag team=build --format json',
      'keys revoke globex unknown',
      'spend',
      'spend --by tenant,tag:job --tenant acme --format csv',
      'spend --by colour',
      `spend reconcile ${statement} --format json --fail-on-gaps`,
      'models cascades',
      'cache status',
      `batch ${requests} --output results.jsonl`,
    ];
    const [before, after] = await Promise.all(
      servers.map(async (server) => {
        const results: Record<string, object> = {};
        for (const command of commands) {
          const { code, stdout, stderr } = await server.run(command.split(' '), { TOLLGATE_API_KEY: keyOf('acme') });
          results[command] = stable({
            code,
            output: parseIfJson(stdout) ?? stdout.split('\n'),
            error: code === 0 ? '' : stderr,
          });
        }
        return results;
      }),
    );
    expect(unintended(before, after)).toEqual([]);
  });

  compare("to a provider's rate limit, and to a suspended tenant apart from the trail", async (transcript) => {
    await sendLastRefusals(transcript);
    for (const { status, headers } of Object.values(transcript.answers)) {
      if (status === 403) delete headers['x-tollgate-trail'];
    }
  });
  compare('to calls without usage, apart from their cost', async (transcript) => {
    await sendCallsWithoutUsage(transcript);
    for (const { headers } of Object.values(transcript.answers)) {
      for (const name of ESTIMATED_HEADERS) headers[name] &&= '<present>';
    }
  });
  compare('to erasures and purges', removeStoredData);
  compare('to good and bad requests on every route that writes', (transcript) =>
    probeOperations(
      transcript,
      operations.filter(({ method }) => method !== 'GET'),
    ),
  );

  it("with the status of each code in the release's table of errors", () => {
    expect(differences(documentedErrors(release), ERROR_STATUSES)).toEqual([]);
  });

  it('and those requests brought about every error and header that the release documents', () => {
    const seen = JSON.stringify(released.map(({ answers }) => answers));
    const codes = Object.keys(documentedErrors(release));
    expect(codes.filter((code) => !seen.includes(`"code":"${code}"`)).toSorted()).toEqual(UNPROVOKED_CODES.toSorted());
    const headers = documentedHeaders(release);
    expect(headers).toContain('x-tollgate-trail');
    expect(headers.filter((name) => !seen.includes(`"${name}":`))).toEqual([]);
  });
});

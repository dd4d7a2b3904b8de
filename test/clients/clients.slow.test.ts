import { describe, expect, it } from 'vitest';
import { textOf } from '../docs/pages.ts';
import { WORD } from './billing-vendor.ts';
import { type ClientName, VERSIONS } from './install.ts';
import { describeClients, playerOf } from './play.ts';
import { CODEX_OVER_HTTP, NOTE } from './programs.ts';
import { PAGE } from './recipe.ts';
import type { SCENARIOS } from './scenarios.ts';
import type { Books } from './site.ts';
import { socketsOf } from './sockets.ts';

const CLIENTS = Object.keys(VERSIONS) as ClientName[];
const CAP_MICROS = 5_000_000;

/** The default pace of 250 tokens a second, at $20 a million. */
const OPUS_MICROS_PER_SECOND = 250 * 20;

/** A client that hangs does so for hours. */
const STOP_LIMIT_MS = 10_000;

/** How each client introduces a refusal. */
const LEAD_INS: Record<ClientName, string> = {
  'claude-code': 'API Error: Request rejected (429)',
  codex: 'You’ve hit your usage limit.',
  opencode: 'Error:',
  'gemini-cli': 'An unexpected critical error occurred:',
};

const play = playerOf<typeof SCENARIOS>('scenarios.ts');

function outcomesOf({ rows }: Books): string[] {
  return [...new Set(rows.map(({ status, errorCode }) => (status === 'refused' ? errorCode : status)))].sort();
}

/** The ledger rounds each call up to a whole micro-dollar. */
function expectExactLedger({ rows, ledgerMicros, billMicros }: Books): void {
  expect(billMicros).toBeGreaterThan(0);
  expect(ledgerMicros).toBeGreaterThanOrEqual(billMicros);
  expect(ledgerMicros).toBeLessThan(billMicros + rows.length);
}

describeClients("The manual's coding agents", () => {
  describe.each(CLIENTS)('%s', (client) => {
    it('does a task with a tool, and the ledger has its bill, its user and its name', async () => {
      const seen = await play('toolTask', client);
      expect(seen, seen.stderr).toMatchObject({ code: 0, stdout: `It says: ${NOTE.text}\n` });
      expectExactLedger(seen);
      const labels = {
        status: 'ok',
        user: 'ada',
        client: `${client}/${VERSIONS[client]}`,
        session: client === 'gemini-cli' ? null : expect.any(String),
      };
      for (const row of seen.rows) expect(row).toMatchObject(labels);
      expect(socketsOf(seen.rows)).toEqual([client === 'codex' ? expect.any(String) : undefined]);
      if (client === 'codex') expect(seen.rows).toHaveLength(2);
      expect(textOf(PAGE)).toContain(VERSIONS[client]);
    });

    it('Q15: shows a spent budget, and stops', async () => {
      const seen = await play('spentBudget', client);
      expect(seen.stdout + seen.stderr).toContain(LEAD_INS[client]);
      expect(seen.stdout + seen.stderr).toMatch(/the limit "daily" \(\$5.00 per day, for user "ada"\).*It resets at/);
      expect([seen.code, seen.billMicros, outcomesOf(seen)]).toEqual([1, 0, ['budget_exceeded']]);
      expect(seen.stoppedAfterMs).toBeLessThan(STOP_LIMIT_MS);
      expect(textOf(PAGE)).toContain(`\`${LEAD_INS[client]}\``);
    });

    it('Q15: shows a bucket that is too small for the call, and stops', async () => {
      const seen = await play('smallBucket', client);
      expect(seen.stdout + seen.stderr).toContain('the limit "pace" (500 tokens');
      expect([seen.code, seen.billMicros, outcomesOf(seen)]).toEqual([1, 0, ['exceeds_limit']]);
      expect(seen.stoppedAfterMs).toBeLessThan(STOP_LIMIT_MS);
    });

    it("waits out another person's holds, and finishes its task", async () => {
      const seen = await play('busyBudget', client);
      expect(seen, seen.stderr).toMatchObject({ code: 0, stdout: `It says: ${NOTE.text}\n` });
      expect(outcomesOf(seen)).toEqual(['ok', 'rate_limited']);
    });
  });

  it('Codex shows a spent budget over HTTP too', async () => {
    const seen = await play('spentBudget', 'codex', CODEX_OVER_HTTP);
    expect(seen.stderr).toMatch(/You’ve hit your usage limit\..*the limit "daily"/);
    expect([seen.code, socketsOf(seen.rows), outcomesOf(seen)]).toEqual([1, [undefined], ['budget_exceeded']]);
  });

  it('Codex shows that its key was revoked during an answer, and stops', async () => {
    const seen = await play('revokedKey', 'codex');
    expect(seen.stderr).toContain('has been revoked.');
    expect(seen.stderr).not.toContain('Reconnecting');
    expect([seen.code, seen.states]).toEqual([1, ['cut']]);
  });

  it('Gemini CLI takes any alias by `--model`, and then calls no other', async () => {
    const seen = await play('toolTask', 'gemini-cli', ['--model', 'gpt']);
    expect(seen, seen.stderr).toMatchObject({ code: 0, stdout: `It says: ${NOTE.text}\n` });
    expect(seen.rows.map(({ model }) => model)).toEqual(['gpt', 'gpt']);
    expectExactLedger(seen);
  });

  it("Q13: Claude Code's sessions on a shared key are one user", async () => {
    const { sentIds, rows } = await play('sharedKey');
    expect(new Set(sentIds.map((ids) => ids.session_id)).size).toBe(2);
    expect([...new Set(rows.map(({ user }) => user))]).toEqual([sentIds[0].device_id]);
  });

  it.each([
    ['codex', 1, 'Incomplete response returned, reason: max_output_tokens', 25_000],
    ['opencode', 0, WORD.repeat(10), 25_000],
    ['gemini-cli', 0, WORD.repeat(10), 20_000],
  ] as const)('%s stops when a runaway stream is ended at the cap', async (client, code, shown, leftMicros) => {
    const seen = await play('plainRunaway', client, (CAP_MICROS - leftMicros) / 1_000_000);
    expect(seen.stdout + seen.stderr).toContain(shown);
    expect([seen.code, outcomesOf(seen)]).toEqual([code, ['ok']]);
    expect(seen.rows.map(({ errorCode }) => errorCode)).toContain('budget_exceeded');
    expect(seen.ledgerMicros).toBeLessThanOrEqual(leftMicros);
  });

  describe('Claude Code on Opus, with $5 a day', () => {
    it('Q14: runs four subagents at once with no 429', async () => {
      const seen = await play('fourSubagents');
      expect(seen, seen.stderr).toMatchObject({ code: 0, mostAtOnce: 4 });
      expect(seen.stdout.match(/found-\d/g).sort()).toEqual(['found-1', 'found-2', 'found-3', 'found-4']);
      expect([outcomesOf(seen), [...new Set(seen.outputLimits)]]).toEqual([['ok'], [128_000]]);
      expectExactLedger(seen);
    });

    it('Q1: survives ten interruptions, which cost little more than the vendor bills', async () => {
      const seen = await play('tenInterruptions');
      expect(seen).toMatchObject({ code: 0, lastResult: 'Done' });
      expect(seen.states.filter((state) => state === 'cut')).toHaveLength(10);
      expect(outcomesOf(seen)).toEqual(['aborted', 'ok']);
      expect(seen.ledgerMicros).toBeGreaterThanOrEqual(seen.billMicros);
      // A silence is charged as hidden output, so the excess depends on how long the streams were open.
      const openMs = seen.rows.reduce((sum, row) => sum + row.latencyMs, 0);
      expect(seen.ledgerMicros - seen.billMicros).toBeLessThan((openMs / 1_000) * OPUS_MICROS_PER_SECOND);
      expect(seen.ledgerMicros).toBeLessThan(1.5 * seen.billMicros);
    });

    it('Q14: spends over 90% of the cap, and no more than the cap', async () => {
      const seen = await play('wholeBudget');
      expect([seen.code, outcomesOf(seen)]).toEqual([1, ['budget_exceeded', 'ok']]);
      expect(seen.stdout).toContain('the limit "daily"');
      expect(seen.billMicros).toBeGreaterThan(0.9 * CAP_MICROS);
      expect(seen.ledgerMicros).toBeLessThanOrEqual(CAP_MICROS);
      expectExactLedger(seen);
    });

    it('sees a runaway stream end at the cap as at an output limit', async () => {
      const leftMicros = 104_000;
      const seen = await play('runaway', (CAP_MICROS - leftMicros) / 1_000_000);
      expect(seen.calls).toEqual([{ outputLimit: 128_000, state: 'cut' }]);
      expect(seen.endings).toEqual(['max_tokens', 'message_stop']);
      expect(seen.shownTokens).toBeGreaterThan(500);
      expect(seen.result).toContain('the limit "daily"');
      expect(seen.billMicros).toBeGreaterThan(0.8 * leftMicros);
      expect(seen.ledgerMicros).toBeGreaterThanOrEqual(seen.billMicros);
      expect(seen.ledgerMicros).toBeLessThanOrEqual(leftMicros);
    });
  });
});

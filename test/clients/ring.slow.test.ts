import { beforeAll, describe, expect, it } from 'vitest';
import { KINDS, type Kind } from '../support/vendors/server.ts';
import { describeClients, PLAY_LIMIT_MS, playerOf } from './play.ts';
import { promptParts } from './prefix.ts';
import type { Leg, Pair, Player, SCENARIOS } from './ring.ts';
import { MODELS } from './switchboard.ts';

const play = playerOf<typeof SCENARIOS>('ring.ts');

/** `vendor` is the one whose API the client speaks. */
const PLAYERS: Record<string, Player & { vendor: Kind }> = {
  'Claude Code': { program: 'claude-code', args: [], vendor: 'anthropic' },
  'Codex on an alias': { program: 'codex', args: [], vendor: 'openai' },
  'Codex on its own model': { program: 'codex', args: ['--model', MODELS.openai], vendor: 'openai' },
  // Given no title, opencode asks a model for one.
  opencode: { program: 'opencode', args: ['--title', 'Note'], vendor: 'compatible' },
};

/** Each kind fails over to the next, so every kind takes each turn once. */
const RING = KINDS.map((kind, index): Pair => [kind, KINDS[(index + 1) % KINDS.length]]);

/** A mock's usage at the standard price. */
const ANSWERED = { status: 'ok', inputTokens: 1_000, outputTokens: 100, costMicros: 3_000, estimated: false };
const FAILED = { status: 'failed', costMicros: 0 };

describeClients('A task with a tool', () => {
  describe.each(Object.entries(PLAYERS))('%s', (_, player) => {
    let legs: Leg[];
    beforeAll(async () => {
      legs = await play('failovers', player, RING);
    }, PLAY_LIMIT_MS);

    it(`is accepted by the ${player.vendor} mock with no gateway between them`, async () => {
      const { code, stdout, stderr, note } = await play('direct', player, player.vendor);
      expect(stdout, stderr).toContain(`It says: ${note}`);
      expect(code).toBe(0);
    });

    describe.each(RING.map(([first, second], index) => ({ first, second, index })))(
      'from $first to $second',
      ({ first, second, index }) => {
        it('V6: finishes, though the first vendor fails between the turns', () => {
          const { code, stdout, stderr, note, requests, rejected, rows } = legs[index];
          expect(rejected).toEqual([]);
          expect(stdout, stderr).toContain(`It says: ${note}`);
          expect(code).toBe(0);
          expect(requests.map(({ kind, text }) => [kind, text.includes(note)])).toEqual([
            [first, false],
            [first, true],
            [second, true],
          ]);
          expect(rows).toMatchObject([
            { ...ANSWERED, provider: first, providerModel: MODELS[first] },
            { ...FAILED, provider: first, requestId: rows[2].requestId },
            { ...ANSWERED, provider: second, providerModel: MODELS[second] },
          ]);
        });

        it("V8: the first vendor's second request starts with its first", () => {
          const [before, after] = legs[index].requests.map(({ body }) => promptParts(body));
          expect(after.length).toBeGreaterThan(before.length);
          expect(after.slice(0, before.length)).toEqual(before);
        });
      },
    );
  });
});

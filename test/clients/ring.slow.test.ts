import { beforeAll, describe, expect, it } from 'vitest';
import { textOf } from '../docs/pages.ts';
import { isFullSize } from '../support/tiers.ts';
import { FORMATS, KINDS, type Kind } from '../support/vendors/server.ts';
import { SDK_VERSIONS } from './install.ts';
import { describeClients, PLAY_LIMIT_MS, playerOf } from './play.ts';
import { expectSamePrefix } from './prefix.ts';
import { CODEX_OVER_HTTP } from './programs.ts';
import { PAGE } from './recipe.ts';
import type { Leg, Pair, Player, SCENARIOS } from './ring.ts';
import { socketsOf } from './sockets.ts';
import { MODELS } from './switchboard.ts';

const play = playerOf<typeof SCENARIOS>('ring.ts');

interface Expected {
  /** Whose API the client speaks. */
  vendor: Kind;
  /** The formats whose signatures can come back through the client. */
  signers: string[];
  /** It first asks a model how hard the task is. */
  scoresFirst?: boolean;
  usesSocket?: boolean;
  /** It takes seconds to start. */
  isSlow?: boolean;
}

const ALL_SIGNERS = Object.values(FORMATS);
const CODEX = { program: 'codex', vendor: 'openai', signers: ALL_SIGNERS } as const;

/** OpenAI is sent the ids of what it has stored, and no signature. */
const AI_SDK = {
  program: 'ai-sdk',
  vendor: 'openai',
  signers: ALL_SIGNERS.filter((each) => each !== 'openai'),
} as const;

const PLAYERS: Record<string, Player & Expected> = {
  'Claude Code': { program: 'claude-code', args: [], vendor: 'anthropic', signers: ALL_SIGNERS },
  'Codex on an alias, over HTTP': { ...CODEX, args: CODEX_OVER_HTTP },
  'Codex on its own model, over a WebSocket': { ...CODEX, args: ['--model', MODELS.openai], usesSocket: true },
  // Given no title, opencode asks a model for one. Of an answer's reasoning it returns only the text.
  opencode: { program: 'opencode', args: ['--title', 'Note'], vendor: 'compatible', signers: ['gemini'], isSlow: true },
  'Gemini CLI': {
    program: 'gemini-cli',
    args: [],
    vendor: 'gemini',
    signers: ALL_SIGNERS,
    scoresFirst: true,
    isSlow: true,
  },
  "The AI SDK's generateText": { ...AI_SDK, args: ['generate', MODELS.openai] },
  "The AI SDK's streamText": { ...AI_SDK, args: ['stream', 'gpt'] },
};

/** Each kind fails over to the next, so every kind takes each turn once. */
const RING = KINDS.map((kind, index): Pair => [kind, KINDS[(index + 1) % KINDS.length]]);

/** Every kind takes one of the turns, and Gemini the first, since every client returns its signature. */
const HALF_RING = RING.filter((_, index) => index % 2 === KINDS.indexOf('gemini') % 2);

/** A mock's usage at the standard price. */
const ANSWERED = { status: 'ok', inputTokens: 1_000, outputTokens: 100, costMicros: 3_000, estimated: false };
const FAILED = { status: 'failed', costMicros: 0 };

describeClients('A task with a tool', () => {
  it('uses the AI SDK that the manual names', () => expect(textOf(PAGE)).toContain(`AI SDK ${SDK_VERSIONS.ai}`));

  describe.each(Object.entries(PLAYERS))('%s', (_, player) => {
    const ring = player.isSlow && !isFullSize ? HALF_RING : RING;
    let legs: Leg[];
    beforeAll(async () => {
      legs = await play('failovers', player, ring);
    }, PLAY_LIMIT_MS);

    it(`is accepted by the ${player.vendor} mock with no gateway between them`, async () => {
      const { code, stdout, stderr, note } = await play('direct', player, player.vendor);
      expect(stdout, stderr).toContain(`It says: ${note}`);
      expect(code).toBe(0);
    });

    it('V5: gives each vendor that signs its reasoning that signature back', () => {
      // The compatible mock signs nothing.
      const kinds = ring.map(([first]) => first);
      const returned = kinds.filter((_, index) => legs[index].requests[1].text.includes(legs[index].signature));
      expect(returned).toEqual(kinds.filter((kind) => player.signers.includes(FORMATS[kind]) && kind !== 'compatible'));
    });

    describe.each(ring.map(([first, second], index) => ({ first, second, index })))(
      'from $first to $second',
      ({ first, second, index }) => {
        it('V6: finishes, though the first vendor fails between the turns', () => {
          const { code, stdout, stderr, note, requests, rejected, rows, scorings } = legs[index];
          expect(rejected).toEqual([]);
          expect(stdout, stderr).toContain(`It says: ${note}`);
          expect(code).toBe(0);
          expect(requests.map(({ kind, text }) => [kind, text.includes(note)])).toEqual([
            [first, false],
            [first, true],
            [second, true],
          ]);
          expect(socketsOf(rows)).toEqual([player.usesSocket ? expect.any(String) : undefined]);
          expect(scorings).toMatchObject(player.scoresFirst ? [{ ...ANSWERED, provider: first }] : []);
          expect(rows).toMatchObject([
            { ...ANSWERED, provider: first, providerModel: MODELS[first] },
            { ...FAILED, provider: first, requestId: rows[2].requestId },
            { ...ANSWERED, provider: second, providerModel: MODELS[second] },
          ]);
        });

        it("V8: the first vendor's second request starts with its first", () => {
          const [before, after] = legs[index].requests;
          expectSamePrefix(before, after);
        });
      },
    );
  });
});

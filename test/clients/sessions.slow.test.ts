import { beforeAll, describe, expect, it } from 'vitest';
import type { Kind } from '../support/vendors/server.ts';
import { describeClients, PLAY_LIMIT_MS, playerOf } from './play.ts';
import { expectSamePrefix } from './prefix.ts';
import { NOTE } from './programs.ts';
import { type SCENARIOS, SUMMARY } from './sessions.ts';
import { ALIAS, type Run } from './switchboard.ts';

const play = playerOf<typeof SCENARIOS>('sessions.ts');

const PLAN = {
  resume: ['anthropic', 'bedrockInvoke', 'vertexClaude', 'bedrock', 'openai', 'gemini'] as Kind[],
  autoMode: ['anthropic', 'bedrock', 'vertexClaude', 'foundry'] as Kind[],
  contextTokens: 200_000,
};

const ANSWER = `It says: ${NOTE.text}`;

function expectAnswer({ code, stdout, stderr, rejected }: Run, answer: string): void {
  expect(rejected).toEqual([]);
  expect(stdout, stderr).toContain(answer);
  expect(code).toBe(0);
}

function expectToolLoaded(run: Run, tool: string): void {
  expectAnswer(run, 'Done');
  expect(run.requests.map(({ prompt }) => prompt.tools.includes(tool))).toEqual([false, true]);
  expectSamePrefix(run.requests[0], run.requests[1]);
}

function expectCompacted(run: Run): void {
  expectAnswer(run, 'Done');
  expect(run.requests.at(-1).text).toContain(SUMMARY);
}

describeClients('A longer session', () => {
  describe('of Claude Code', () => {
    let seen: Awaited<ReturnType<typeof SCENARIOS.claudeCode>>;
    beforeAll(async () => {
      seen = await play('claudeCode', PLAN);
    }, PLAY_LIMIT_MS);

    it.each(PLAN.resume)('V15: starts on an alias at %s, and resumes with --continue', (kind) => {
      for (const run of seen.resumed[kind]) expectAnswer(run, ANSWER);
      const rows = seen.resumed[kind].flatMap((run) => run.rows);
      expect(rows).toMatchObject(Array(3).fill({ model: ALIAS, provider: kind, status: 'ok' }));
    });

    it.each(['openai', 'gemini'] as const)(
      'V8: keeps its prefix at %s when it resumes a session with no reasoning',
      (kind) => {
        const [before, after] = seen.resumed[kind].map(({ requests }) => requests.at(-1));
        expectSamePrefix(before, after);
      },
    );

    it('V8: keeps its prefix on Bedrock when it loads a tool', () => expectToolLoaded(seen.searched, 'WebFetch'));

    it("V2: reaches a current GPT model's Responses API, since it has tools", () => {
      const paths = seen.resumed.openai.flatMap(({ requests }) => requests.map(({ path }) => path));
      expect(paths).toEqual(Array(3).fill('/v1/responses'));
    });

    it('V15: takes an alias from ANTHROPIC_MODEL, with the size that the gateway lists', () => {
      expectAnswer(seen.sized, ANSWER);
      expect(JSON.parse(seen.sized.stdout).modelUsage).toMatchObject({
        [ALIAS]: { contextWindow: PLAN.contextTokens },
      });
    });

    it.each(PLAN.autoMode)('V16: runs a command in auto mode, once Claude at %s has approved it', (kind) => {
      const run = seen.auto[kind];
      expectAnswer(run, ANSWER);
      expect(run.requests.map(({ body }) => body.safeguards[0].type)).toEqual(Array(2).fill('dangerous_tool_use'));
    });

    it("V11: compacts after the gateway's own refusal, and finishes the turn", () => {
      expect(seen.compacted.rows[0]).toMatchObject({ status: 'refused', errorCode: 'invalid_request' });
      expectCompacted(seen.compacted);
    });
  });

  describe('of Codex', () => {
    let seen: Awaited<ReturnType<typeof SCENARIOS.codex>>;
    beforeAll(async () => {
      seen = await play('codex');
    }, PLAY_LIMIT_MS);

    it('V8: keeps its prefix on Bedrock when it loads a tool', () =>
      expectToolLoaded(seen.searched, 'goals__get_goal'));

    it('shows an image to a compatible server', () => {
      expectAnswer(seen.viewed, 'Done');
      expect(seen.viewed.requests.at(-1).prompt.media).toEqual([expect.stringMatching(/^image\/png:/)]);
    });

    it("V11: compacts after Claude's refusal, when it is asked again", () => {
      expect(seen.refused.stderr).toContain("Codex ran out of room in the model's context window");
      expectCompacted(seen.compacted);
    });
  });

  it('V14: of the AI SDK names the setting that it needs, or works with `store: false`', async () => {
    const { byDefault, unstored } = await play('aiSdkWithoutStorage');
    expect(byDefault.stderr).toMatch(/APICallError.*retention/);
    expectAnswer(unstored, ANSWER);
  });
});

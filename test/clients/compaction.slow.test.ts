import { expect, it } from 'vitest';
import type { SCENARIOS } from './compaction.ts';
import { describeClients, playerOf } from './play.ts';

const play = playerOf<typeof SCENARIOS>('compaction.ts');

describeClients('V11: when its conversation is too long', () => {
  it.each([
    ['codex', 'Anthropic', false],
    ['opencode', 'Qwen', true],
  ] as const)("%s compacts after %s's refusal (after a heartbeat: %s), and goes on", async (client, vendor, isLate) => {
    const { stdout, steps } = await play('outgrownContext', client, vendor, isLate);
    expect(steps.slice(steps.indexOf('refused'))).toEqual(['refused', 'summary', 'done']);
    expect(stdout).toContain('All done.');
  });

  it("Claude Code lowers its output limit by vLLM's figures, then compacts, and goes on", async () => {
    const { stdout, steps, refusedLimits } = await play('outgrownContext', 'claude-code', 'vLLM');
    expect(steps.slice(steps.indexOf('refused'))).toEqual(['refused', 'refused', 'summary', 'done']);
    expect(refusedLimits[1]).toBeLessThanOrEqual(16_384 - 8_000);
    expect(stdout).toContain('All done.');
  });
});

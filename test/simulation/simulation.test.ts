import { describe, expect, it } from 'vitest';
import { patchedSources } from './builds.ts';
import { PLANTED_BUGS } from './planted-bugs.ts';
import { runSimulation } from './run.ts';

const SEEDS = 3;

describe('The simulated cluster', () => {
  it(`keeps its promises for ${SEEDS} seeds, and takes the same course when a seed is run alone`, async () => {
    const range = await runSimulation(1, SEEDS);
    expect(range.passed, range.output).toBe(true);
    const totals = JSON.parse(range.lines.at(-1));
    expect(totals.passed).toBe(SEEDS);
    const alone = await runSimulation(SEEDS);
    expect(alone.lines.at(-2)).toMatch(`seed ${SEEDS} ends at`);
    expect(alone.lines.at(-2)).toBe(range.lines.at(-2));
  });
});

describe('A patch of the source', () => {
  it.each(Object.entries(PLANTED_BUGS))('still fits: %s', (_name, { patch }) => {
    expect(() => patchedSources(patch)).not.toThrow();
  });

  it.each(['no source has this text', 'import'])('is refused if it does not fit in exactly one place: %s', (find) => {
    const patch = [{ file: 'services/decider/owner.ts', find, replace: '' }];
    expect(() => patchedSources(patch)).toThrow('needs this text once in services/decider/owner.ts');
  });
});

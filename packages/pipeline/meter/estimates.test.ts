import { describe, expect, it } from 'vitest';
import { OutputEstimate } from './output-estimate.ts';
import { Pace } from './pace.ts';

/** Each step is a time, with the shown output and the summary by then. The pace is a token in 10 ms. */
function tokensAfter(steps, now, choices = 1) {
  const estimate = new OutputEstimate(100, choices, 0);
  for (const [at, shown, summary = 0] of steps) estimate.see(shown, summary, at);
  return estimate.tokensAt(now);
}

describe("A stream's estimated output", () => {
  it.each([
    ['the time before any output', [[300, 0]], 500, 50],
    ['that time, however short, and the output', [[300, 4]], 300, 34],
    [
      'no pause of up to a second',
      [
        [0, 4],
        [1_000, 8],
      ],
      1_000,
      8,
    ],
    [
      'a longer silence whole',
      [
        [0, 4],
        [600, 4],
        [1_200, 8],
      ],
      1_200,
      128,
    ],
    ['the time since the last output', [[0, 4]], 200, 24],
    [
      'summarised reasoning by its time',
      [
        [0, 4],
        [200, 4, 3],
        [500, 8, 3],
      ],
      500,
      58,
    ],
    [
      'a summary by its length, if that is more',
      [
        [100, 0, 70],
        [200, 4, 70],
      ],
      200,
      74,
    ],
  ])('counts %s', (_what, steps, now, tokens) => {
    expect(tokensAfter(steps, now)).toBe(tokens);
  });

  it('counts all the time of several choices, since one may hide behind another', () => {
    expect(
      tokensAfter(
        [
          [0, 1],
          [500, 50],
          [1_000, 100],
        ],
        1_000,
        2,
      ),
    ).toBe(201);
    expect(
      tokensAfter(
        [
          [0, 1],
          [500, 900],
        ],
        500,
        2,
      ),
    ).toBe(900);
  });

  it('stops growing when the stream ends', () => {
    const estimate = new OutputEstimate(100, 1, 0);
    estimate.endAt(400);
    estimate.endAt(900);
    expect(estimate.tokensAt(5_000)).toBe(40);
  });
});

describe("A target's pace", () => {
  const paceAfter = (rates, durationMs = 10_000) => {
    const pace = new Pace(100);
    for (const rate of rates) pace.learn((rate * durationMs) / 1_000, durationMs);
    return pace.tokensPerSecond;
  };

  it('rises to what its calls show, and never falls below its setting', () => {
    expect(paceAfter([300, 310, 320])).toBe(310);
    expect(paceAfter([30, 31, 32])).toBe(100);
  });

  it('is not raised by one odd answer, by short calls, or more than tenfold', () => {
    expect(paceAfter([50, 9_000, 50])).toBe(100);
    expect(paceAfter([900, 900, 900], 5_000)).toBe(100);
    expect(paceAfter([9_000, 9_000, 9_000])).toBe(1_000);
  });

  it('forgets old calls', () => {
    expect(paceAfter([...Array(50).fill(400), ...Array(46).fill(120)])).toBe(120);
  });
});

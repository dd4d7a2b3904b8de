/** The arithmetic of what a hold of many lines still covers, and of which lines it has settled. */
import type { HoldRest } from '../../contracts/jobs.ts';
import type { Hold, LineSet } from '../state.ts';

const WORD_BITS = 32;

export function hasLine(lines: LineSet, line: number): boolean {
  return (((lines[Math.floor(line / WORD_BITS)] ?? 0) >>> (line % WORD_BITS)) & 1) === 1;
}

export function withLines(lines: LineSet, added: number[]): LineSet {
  const words = { ...lines };
  for (const line of added) {
    const word = Math.floor(line / WORD_BITS);
    words[word] = (words[word] ?? 0) | (1 << (line % WORD_BITS));
  }
  return words;
}

export function restOf({ micros, demand, outputTokens }: Hold): HoldRest {
  return { micros, inputTokens: demand.inputTokens, outputTokens, calls: demand.calls ?? 1 };
}

/** As much of a part as the rest has. Limits count input and output together, so each makes up for the other. */
export function partWithin(rest: HoldRest, part: HoldRest): HoldRest {
  const tokens = Math.min(part.inputTokens + part.outputTokens, rest.inputTokens + rest.outputTokens);
  const inputTokens = Math.min(rest.inputTokens, Math.max(part.inputTokens, tokens - rest.outputTokens));
  return {
    micros: Math.min(part.micros, rest.micros),
    inputTokens,
    outputTokens: tokens - inputTokens,
    calls: Math.min(part.calls, rest.calls),
  };
}

function combine(rest: HoldRest, part: HoldRest, sign: 1 | -1): HoldRest {
  return {
    micros: rest.micros + sign * part.micros,
    inputTokens: rest.inputTokens + sign * part.inputTokens,
    outputTokens: rest.outputTokens + sign * part.outputTokens,
    calls: rest.calls + sign * part.calls,
  };
}

export function restWithout(rest: HoldRest, part: HoldRest): HoldRest {
  return combine(rest, partWithin(rest, part), -1);
}

export function restWith(rest: HoldRest, part: HoldRest): HoldRest {
  return combine(rest, part, 1);
}

import { similarityOf } from './embed.ts';

/** Real embedders score such pairs well below this, however close they find them. */
const SAME_TEXT_SIMILARITY = 0.9995;

/** Two pairs of each kind, so that one chance collision fails nobody. */
const PAIRS: Record<string, [string, string][]> = {
  'a name': [
    ['Send the report to Alice', 'Send the report to Robert'],
    ['What is the capital of France?', 'What is the capital of Peru?'],
  ],
  'a number': [
    ['Book a table for 2 people', 'Book a table for 9 people'],
    ['Where is order 48213?', 'Where is order 70956?'],
  ],
  'a date': [
    ['Is the office open on Monday?', 'Is the office open on Friday?'],
    ['Who won the cup in 1998?', 'Who won the cup in 2022?'],
  ],
  'a negation': [
    ['Which plans include support?', 'Which plans do not include support?'],
    ['Cancel my subscription', 'Never cancel my subscription'],
  ],
};

/** The texts of every pair, one after another. */
export const PROBE_TEXTS = Object.values(PAIRS).flat(2);

/** Why an embedder that gave these vectors for `PROBE_TEXTS` is unfit, if it is. */
export function faultOf(vectors: number[][], threshold: number): string | undefined {
  if (vectors.some(({ length }) => length !== vectors[0]?.length)) return 'its vectors differ in length';
  const between = (one: string, other: string): number =>
    similarityOf(vectors[PROBE_TEXTS.indexOf(one)] ?? [], vectors[PROBE_TEXTS.indexOf(other)] ?? []);
  for (const [kind, pairs] of Object.entries(PAIRS)) {
    if (pairs.every(([one, other]) => between(one, other) >= SAME_TEXT_SIMILARITY)) {
      return `it cannot tell apart texts that differ by ${kind}, such as "${pairs[0]?.join('" and "')}"`;
    }
  }
  const [first = '', ...others] = Object.values(PAIRS).flatMap((pairs) => pairs.map(([text]) => text));
  const confused = others.filter((other) => between(first, other) >= threshold);
  return confused.length > others.length / 2
    ? `it scores unrelated texts, such as "${first}" and "${confused[0]}", at or above the threshold of ${threshold}`
    : undefined;
}

import { DATES, FILLERS, NEGATIONS, NUMBERS, QUESTION_WORDS, SYNONYMS } from './vocabulary.ts';

/** A word with its inner punctuation and any sign or leading dot, or one symbol. */
const TOKEN =
  /(?:(?<![\p{L}\p{N}\-./])(?:--?|\.|\/))?[\p{L}\p{N}\p{M}_]+(?:[-./:@,][\p{L}\p{N}\p{M}_]+)*|[\p{S}%#*/&@\\[\]{}]|(?<= )-(?= )|!(?==)/gu;

/** Letters of a script without capitals hide names, so such words must all be the same. */
const IDENTIFIER = /^[^\p{L}]|[\p{N}\p{Lo}_./:@]/u;
const QUOTED = /"[^"]*"|`[^`]*`|“[^“”]*”|(?<![\p{L}\p{N}])'[^']*'(?![\p{L}\p{N}])/gu;

export interface Word {
  written: string;
  lower: string;
  stem: string;
}

/** What must be equal in two questions, in the order written. */
interface Facts {
  /** Numbers, codes, addresses, symbols and quoted text. */
  identifiers: string[];
  dates: string[];
  negations: number;
}

function stemOf(word: string): string {
  const singular = word.replace(/ies$/, 'y').replace(/(?<=..[^s])s$/, '');
  const bare = singular.replace(/(?<=...)(?:ing|ed)$/, '');
  const known = [word, singular, bare, `${bare}e`].map((form) => SYNONYMS.get(form)).find(Boolean);
  return (known ?? bare).replace(/(?<=...)e$/, '').replace(/(.)\1$/, '$1');
}

export function wordsOf(text: string): Word[] {
  const plain = text
    .normalize('NFC')
    .replace(/n['’]t\b/gi, ' not')
    .replace(/\b(?:ca|wo)(?= not\b)/gi, 'can');
  return (plain.match(TOKEN) ?? [])
    .flatMap((token) => (IDENTIFIER.test(token) ? [token] : token.split(/[-,]/)))
    .map((written) => ({ written, lower: written.toLowerCase(), stem: stemOf(written.toLowerCase()) }));
}

/** "May" and "am" are other words too, so they count only where they stand as a month or a half of the day does. */
function dateOf({ written, lower }: Word, before: Word | undefined): string | undefined {
  if (written === 'May' && before !== undefined) return lower;
  const isHalfOfDay = /^[ap]m$/.test(lower) && /\d$/.test(NUMBERS.get(before?.lower ?? '') ?? before?.lower ?? '');
  return isHalfOfDay ? lower : DATES.get(lower);
}

export function factsOf(text: string): Facts {
  const facts: Facts = {
    identifiers: text.match(QUOTED)?.map((quoted) => quoted.slice(1, -1)) ?? [],
    dates: [],
    negations: 0,
  };
  const words = wordsOf(text);
  for (const [index, word] of words.entries()) {
    const { written, lower } = word;
    const date = dateOf(word, words[index - 1]);
    const identifier = NUMBERS.get(lower) ?? (IDENTIFIER.test(written) ? written : undefined);
    if (date !== undefined) facts.dates.push(date);
    else if (NEGATIONS.has(lower)) facts.negations += 1;
    else if (identifier !== undefined) facts.identifiers.push(identifier);
  }
  return facts;
}

/** Says what the question is about, and is no fact. */
export function isContent({ lower }: Word): boolean {
  return !(
    FILLERS.has(lower) ||
    NEGATIONS.has(lower) ||
    QUESTION_WORDS.has(lower) ||
    NUMBERS.has(lower) ||
    DATES.has(lower)
  );
}

import type { Span } from '../../../base/json/scan.ts';
import type { Detector } from '../../../config/schema/policy.ts';

/* Each expression either has bounded repeats or cannot fail after an open one, so each takes linear time. */

export type Finder = (text: string) => Iterable<Span>;

/** Scripts that put spaces between words. Any other script is taken only where none of these touches the `@`. */
const SPACED = String.raw`\p{Script=Latin}\p{Script=Cyrillic}\p{Script=Greek}\p{M}\d`;
const LOCAL_PART = String.raw`[${SPACED}_][${SPACED}_.%+'-]{0,63}|\p{L}{1,64}`;
const DOMAIN = String.raw`(?:[\p{L}\p{M}\d-]{1,63}\.){1,8}(?:xn--[a-z\d]{1,59}|[a-zA-Z]{2,24}|\p{L}{2,24})`;
const EMAIL = new RegExp(`(?:@|%40)(?<=(${LOCAL_PART})(@|%40))${DOMAIN}`, 'gu');
const SCALED_IMAGE = /^@\dx\.(?:png|jpe?g|gif|webp|svg)$/;

const GAP = '[ \u00a0.-]';
const CARD = new RegExp(
  String.raw`(?<![A-Za-z\d]|\d\.)(?:2[2-7]|[3-6]\d)\d\d(?:\d{9,15}|${GAP}\d{6}${GAP}\d{4,5}|(?:${GAP}\d{4}){2}${GAP}\d{1,4}(?:${GAP}\d{3})?)(?![A-Za-z\d])`,
  'g',
);

const INTERNATIONAL_PHONE = /(?<![A-Za-z\d])\+[1-9](?:[ \u00a0.()/-]{0,2}\d){7,14}(?!\d)/g;
const NORTH_AMERICAN_PHONE = new RegExp(
  String.raw`(?<![A-Za-z\d]|\d[.-])(?:1${GAP}?)?(?:\([2-9]\d\d\)${GAP}?|[2-9]\d\d${GAP})\d{3}${GAP}\d{4}(?![A-Za-z\d]|[.-]\d)`,
  'g',
);
const NATIONAL_PHONE =
  /(?<![A-Za-z\d]|\d[ .:/-])(?:\(0[1-9]\d{0,3}\) ?\d{3,4}[ -]?\d{3,4}|0[1-9]\d{0,3}([ .-])\d{2,8}(?:\1\d{2,4}){0,3})(?![A-Za-z\d]|[.:-]\d)/g;
/** Bare digits are more often an id or a time, so they count only after a word that says otherwise. */
const LABELLED_PHONE =
  /\b(?:(?:tele)?phone|tel|mobile|cell|fax|call|whatsapp)\b[^\d\n]{0,16}(\d{10,12})(?![A-Za-z\d])/gi;

const IBAN = /(?<![A-Za-z\d])[A-Za-z]{2}\d\d(?:[ \u00a0-]?[A-Za-z\d]){11,30}/g;
const IBAN_COUNTRIES_BY_LENGTH = {
  15: 'NO',
  16: 'BE',
  18: 'DK FI FK FO GL NL SD',
  19: 'MK SI',
  20: 'AT BA EE KZ LT LU MN XK',
  21: 'CH HR LI LV',
  22: 'BG BH CR DE GB GE IE ME RS VA',
  23: 'AE GI IL IQ OM SO TL',
  24: 'AD CZ ES MD PK RO SA SE SK TN VG',
  25: 'LY PT ST',
  26: 'IS TR',
  27: 'BI DJ FR GR IT MC MR SM',
  28: 'AL AZ BY CY DO GT HN HU LB NI PL SV',
  29: 'BR EG PS QA UA',
  30: 'JO KW MU YE',
  31: 'MT SC',
  32: 'LC',
  33: 'RU',
};
/** For each country, what takes exactly its number of characters from the start of a candidate. */
const IBAN_SHAPES = new Map(
  Object.entries(IBAN_COUNTRIES_BY_LENGTH).flatMap(([length, countries]) => {
    const shape = new RegExp(String.raw`^(?:\W?\w){${length}}(?!\w)`);
    return countries.split(' ').map((country) => [country, shape] as const);
  }),
);

const KEY_SHAPES = [
  String.raw`(?:sk|tg|xai|pplx|glpat|xox[abeprs]|xapp)-[\w-]{20,}`,
  String.raw`(?:[sr]k_(?:live|test)|gh[oprsu]|github_pat|hf|gsk|npm|shpat)_\w{16,}`,
  String.raw`whsec_[A-Za-z\d+/=]{20,}`,
  String.raw`(?:AKIA|ASIA)[A-Z\d]{16}\b`,
  String.raw`AIza[\w-]{35,}`,
  String.raw`ya29\.[\w-]{20,}`,
  String.raw`SG\.[\w-]{16,32}\.[\w-]{16,}`,
  // Not after "-" or "_", which would start a search again inside a run that has just failed.
  String.raw`(?<![_-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*`,
];
const API_KEY = new RegExp(String.raw`(?<![A-Za-z\d])(?:${KEY_SHAPES.join('|')})`, 'g');
const LABELLED_KEY = /\b(?:bearer |aws_secret_access_key["']? ?[=:] ?["']?)([\w+/=~-][\w+/=~.-]{23,})/gi;
const PRIVATE_KEY =
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?:(?:[^-]|-(?!----)){0,8000}-----END [A-Z ]{11,40}-----|(?:\s{1,8}[A-Za-z\d+/=]{16,})+)/g;

function digitsOf(text: string): string {
  return text.replace(/\D/g, '');
}

function passesLuhn(written: string): boolean {
  const digits = [...digitsOf(written)].reverse().map(Number);
  const sum = digits.reduce((total, digit, place) => total + (place % 2 ? 2 * digit - (digit > 4 ? 9 : 0) : digit), 0);
  return sum % 10 === 0;
}

function passesMod97(written: string): boolean {
  const compact = written.replace(/\W/g, '');
  let remainder = 0;
  for (const character of compact.slice(4) + compact.slice(0, 4)) {
    const value = Number.parseInt(character, 36);
    remainder = (remainder * (value > 9 ? 100 : 10) + value) % 97;
  }
  return remainder === 1;
}

/** The whole of each match, or its first group where `group` is 1, which must then end the match. */
function* spansOf(expression: RegExp, text: string, group = 0): Iterable<Span> {
  for (let match = nextMatch(expression, text, 0); match !== null; ) {
    const end = match.index + match[0].length;
    yield { start: end - (match[group] as string).length, end };
    match = nextMatch(expression, text, end);
  }
}

/** Searches pause and interleave, so none may rely on an expression's own position. */
function nextMatch(expression: RegExp, text: string, from: number): RegExpExecArray | null {
  expression.lastIndex = from;
  return expression.exec(text);
}

/** Candidates may overlap, since a number just before a real one can start a false one. */
function* checkedSpans(expression: RegExp, text: string, valid: (found: string) => string | undefined): Iterable<Span> {
  for (let match = nextMatch(expression, text, 0); match; match = nextMatch(expression, text, match.index + 1)) {
    const value = valid(match[0]);
    if (value !== undefined) yield { start: match.index, end: match.index + value.length };
  }
}

function* emails(text: string): Iterable<Span> {
  for (let match = nextMatch(EMAIL, text, 0); match; match = nextMatch(EMAIL, text, match.index + 1)) {
    if (SCALED_IMAGE.test(match[0])) continue;
    yield { start: match.index - (match[1] as string).length, end: match.index + match[0].length };
  }
}

function* phones(text: string): Iterable<Span> {
  yield* spansOf(INTERNATIONAL_PHONE, text);
  yield* spansOf(NORTH_AMERICAN_PHONE, text);
  yield* spansOf(LABELLED_PHONE, text, 1);
  yield* checkedSpans(NATIONAL_PHONE, text, (found) => (/^\d{10,12}$/.test(digitsOf(found)) ? found : undefined));
}

function cards(text: string): Iterable<Span> {
  // A last group of three may be the security code.
  return checkedSpans(CARD, text, (found) => [found.replace(/(?<=.{19})\D\d{3}$/, ''), found].find(passesLuhn));
}

function ibans(text: string): Iterable<Span> {
  return checkedSpans(IBAN, text, (found) => {
    const iban = IBAN_SHAPES.get(found.slice(0, 2).toUpperCase())?.exec(found)?.[0];
    return iban !== undefined && passesMod97(iban) ? iban : undefined;
  });
}

function* apiKeys(text: string): Iterable<Span> {
  yield* spansOf(API_KEY, text);
  yield* spansOf(LABELLED_KEY, text, 1);
  yield* spansOf(PRIVATE_KEY, text);
}

export const FINDERS: Record<Detector, Finder> = {
  email: emails,
  phone: phones,
  card: cards,
  iban: ibans,
  apiKey: apiKeys,
};

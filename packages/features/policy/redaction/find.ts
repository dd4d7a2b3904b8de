import type { Span } from '../../../base/json/scan.ts';
import { ACTIONS } from '../../../config/schema/policy.ts';
import { standIns } from '../../placeholders.ts';
import type { Rule } from './rules.ts';
import type { Work } from './work.ts';

/** Text is searched in windows. That bounds one step's time, and keeps repeated searches linear in the whole. */
export const WINDOW_LENGTH = 16_384;
/** A window sees this far past its end, so a value up to this long is found wherever it stands. */
const MAX_VALUE_LENGTH = 8_192;
const CONTEXT_BEFORE_LENGTH = 128;

/** JSON's escapes, however often they were escaped again. */
const ESCAPE = /\\{1,8}(?:u([\da-fA-F]{4})|([nrt/]))/g;
const ESCAPED: Record<string, string> = { n: '\n', r: '\r', t: '\t', '/': '/' };

export interface Finding extends Span {
  rule: Rule;
}

/** The text with its escapes read, and for each offset in that, the offset in the text. */
function unescaped(text: string): { view: string; offsets: Uint32Array } | undefined {
  if (!text.includes('\\')) return undefined;
  const offsets = new Uint32Array(text.length + 1);
  let length = 0;
  let copied = 0;
  const keepThrough = (offset: number): void => {
    while (copied <= offset) offsets[length++] = copied++;
  };
  const view = text.replace(ESCAPE, (written: string, code: string | undefined, letter: string, offset: number) => {
    keepThrough(offset);
    copied = offset + written.length;
    return code === undefined ? (ESCAPED[letter] as string) : String.fromCharCode(Number.parseInt(code, 16));
  });
  keepThrough(text.length);
  return view.length === text.length ? undefined : { view, offsets };
}

function* matchesIn(text: string, rules: Rule[]): Work<Finding[]> {
  const found: Finding[] = [];
  for (const rule of rules) {
    for (const { start, end } of rule.find(text)) {
      if (end > start) found.push({ start, end, rule });
      yield;
    }
    if (text.length > CONTEXT_BEFORE_LENGTH) yield;
  }
  return found;
}

function coverOf(text: string, spans: Span[]): Uint8Array {
  const cover = new Uint8Array(text.length);
  for (const { start, end } of spans) cover.fill(1, start, end);
  return cover;
}

/** A backslash may start an escape or stand for itself. Where both readings find something, the escape wins. */
function* matchesInBothReadings(text: string, rules: Rule[]): Work<Finding[]> {
  const asWritten = yield* matchesIn(text, rules);
  const reading = unescaped(text);
  if (reading === undefined) return asWritten;
  const { view, offsets } = reading;
  const asRead = (yield* matchesIn(view, rules)).map(({ start, end, rule }) => {
    return { start: offsets[start] as number, end: offsets[end] as number, rule };
  });
  const cover = coverOf(text, asRead);
  const isNew = ({ start, end }: Span): boolean => {
    // In `\nada@example.com`, the match as written starts with the letter of an escape.
    const own = text[start - 1] === '\\' ? start + (text[start] === 'u' ? 5 : 1) : start;
    return cover.subarray(Math.min(own, end - 1), end).includes(0);
  };
  return [...asRead, ...asWritten.filter(isNew)];
}

/** Text is redacted again after each tool call and before it is stored, which must leave placeholders whole. */
function outsideStandIns(text: string, found: Finding[], rules: Rule[]): Finding[] {
  if (found.length === 0) return found;
  const spans = [...standIns(text)]
    .filter(([, label]) => rules.some((rule) => rule.label === label))
    .map(({ index, 0: written }) => ({ start: index, end: index + written.length }));
  if (spans.length === 0) return found;
  const cover = coverOf(text, spans);
  return found.filter(({ start, end }) => cover.subarray(start, end).includes(0));
}

/** Findings that overlap become one, under the strictest rule, so that no part of either is left. */
function append(findings: Finding[], next: Finding): void {
  const last = findings.at(-1);
  if (last === undefined || next.start >= last.end) {
    findings.push(next);
    return;
  }
  last.end = Math.max(last.end, next.end);
  if (ACTIONS.indexOf(next.rule.action) > ACTIONS.indexOf(last.rule.action)) last.rule = next.rule;
}

/** The findings are in order, and do not overlap. The search stops once there are more than `most`. */
export function* findAll(text: string, rules: Rule[], most: number): Work<Finding[]> {
  const findings: Finding[] = [];
  for (let from = 0; from < text.length && findings.length <= most; from += WINDOW_LENGTH) {
    const base = Math.max(0, from - CONTEXT_BEFORE_LENGTH);
    const window = text.slice(base, from + WINDOW_LENGTH + MAX_VALUE_LENGTH);
    const found = outsideStandIns(window, yield* matchesInBothReadings(window, rules), rules);
    for (const { start, end, rule } of found.sort((one, other) => one.start - other.start || other.end - one.end)) {
      const isOwn = base + start >= from && base + start < from + WINDOW_LENGTH;
      if (isOwn) append(findings, { start: base + start, end: base + end, rule });
    }
  }
  return findings;
}

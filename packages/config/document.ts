import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  visit,
  type YAMLError,
} from 'yaml';
import type { OperatorError } from '../base/errors.ts';
import { MAX_FILE_BYTES } from '../base/text-file.ts';
import { fileError, isRecord, type Path, type PlacedProblem, type Problem } from './problems.ts';

const MAX_DEPTH = 64;
const MAX_ALIASES = 10_000;
/** A file may hold this many values once its YAML aliases are expanded. */
const MAX_VALUES = 1_000_000;

/** A parsed YAML or JSON file that remembers where its values stand. */
export interface SourceDocument {
  value: unknown;
  place(problem: Problem): PlacedProblem;
}

const TOO_DEEP = `is nested more than ${MAX_DEPTH} levels deep`;

const SYNTAX_CAUSES: Partial<Record<YAMLError['code'], string>> = {
  TAB_AS_INDENT: 'is indented with a tab, which YAML forbids; use spaces',
  MULTIPLE_DOCS: 'starts a second YAML document; keep one',
  TAG_RESOLVE_FAILED: 'has a value that starts with "!", which YAML reads as a tag; put it in quotes',
  MULTILINE_IMPLICIT_KEY: 'is not valid YAML or JSON: expected "key: value", with a space after the colon',
  RESOURCE_EXHAUSTION: TOO_DEEP,
};

/** What comes along from a web page or another format, and YAML would misread or explain badly. */
const PASTING_SLIPS: [line: RegExp, cause: string][] = [
  [/^ *(?:- +)?(?:[\w.-]+: *)?[\u00a0\u2007\u202f\u3000]/, 'has a non-breaking or wide space; use plain spaces'],
  [/^```/, 'is a Markdown fence; remove it'],
  [/^\/\//, 'starts with "//"; a comment starts with "#"'],
];

/** To YAML, the braces in `{ secret: ${KEY} }` are structure. Private-use characters stand in while it parses. */
function hideBraces(text: string): string {
  return text.replace(/\$\{([\w:./~@-]+)\}/g, '$\ue000$1\ue001');
}

function restoreBraces(text: string): string {
  return text.replace(/\$\ue000([\w:./~@-]+)\ue001/g, '${$1}');
}

function syntaxCause({ code, message }: YAMLError): string {
  // After a colon and a space, the library's messages quote the file.
  return SYNTAX_CAUSES[code] ?? `is not valid YAML or JSON: ${message.split(': ', 1)[0]}`;
}

function startOf(node: unknown): number | undefined {
  return isNode(node) ? node.range?.[0] : undefined;
}

/** Finds what the conversion to plain values would lose in silence or report without a line. */
function prepareNodes(document: Document, report: (offset: number, cause: string) => void): void {
  const anchors = new Set<string>();
  let aliases = 0;
  visit(document, (_key, node, ancestors) => {
    const offset = startOf(node) ?? 0;
    // Each level of a mapping is two ancestors: the mapping and the pair.
    if (ancestors.length > 2 * MAX_DEPTH && isNode(node)) {
      report(offset, TOO_DEEP);
      return visit.BREAK;
    }
    if (isAlias(node)) {
      if (++aliases === MAX_ALIASES) report(offset, `has ${MAX_ALIASES} YAML aliases or more`);
      if (!anchors.has(node.source))
        report(offset, 'has a value that starts with "*" but names no anchor; put it in quotes');
    } else if (isNode(node) && node.anchor !== undefined) anchors.add(node.anchor);
    if (isScalar(node)) node.value = scalarValue(node.value, node.source);
    if (isMap(node)) checkKeys(node.items, report);
    return undefined;
  });
}

/** A code such as 0042, or a very long one, keeps its digits. Numeric settings read it as a number all the same. */
function scalarValue(value: unknown, source = ''): unknown {
  if (typeof value === 'string') return restoreBraces(value);
  return typeof value === 'number' && /^(?:0\d+|\d{16,})$/.test(source) ? source : value;
}

function checkKeys(pairs: { key: unknown }[], report: (offset: number, cause: string) => void): void {
  const seen = new Set<string>();
  for (const { key } of pairs) {
    const offset = startOf(key) ?? 0;
    const name = isScalar(key) ? String(scalarValue(key.value, key.source)) : undefined;
    if (name === undefined) report(offset, 'has a key that is not plain text');
    else if (name === '__proto__') report(offset, 'has the key "__proto__", which cannot be used as a name');
    else if (name.includes('${')) report(offset, 'has "${" in a key; variables are read only in values');
    else if (seen.has(name)) report(offset, `has a duplicate key${/^[\w.@-]+$/.test(name) ? `, "${name}"` : ''}`);
    else seen.add(name);
  }
}

/** Aliases can make a small file endless or huge. */
function expansionFault(root: unknown): string | undefined {
  let level = [root];
  for (let depth = 0, count = 0; level.length > 0; depth++) {
    if (depth > MAX_DEPTH) return TOO_DEEP;
    const next: unknown[] = [];
    for (const value of level) {
      const children = Array.isArray(value) ? value : isRecord(value) ? Object.values(value) : [];
      count += children.length;
      if (count > MAX_VALUES) return `expands to more than ${MAX_VALUES} values`;
      for (const child of children) next.push(child);
    }
    level = next;
  }
  return undefined;
}

/** The deepest part of the path that stands in the file. */
function offsetOf(document: Document, path: Path): number {
  let node: unknown = document.contents;
  let offset = startOf(node) ?? 0;
  for (const step of path) {
    const pair = isMap(node) ? node.items.find(({ key }) => String(key) === step) : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    offset = startOf(pair?.key ?? node) ?? offset;
  }
  return offset;
}

export function parseSource(written: string, fileName: string): SourceDocument {
  const refusal = (line: number, cause: string): OperatorError => fileError(fileName, [{ line, path: [], cause }]);
  if (written.length > MAX_FILE_BYTES) throw refusal(1, `is larger than ${MAX_FILE_BYTES} bytes`);
  const text = hideBraces(written.replace(/^\ufeff+/, '').replace(/\r\n?/g, '\n'));

  const lines = text.split('\n');
  for (const [slip, cause] of PASTING_SLIPS) {
    const index = lines.findIndex((line) => slip.test(line));
    if (index >= 0) throw refusal(index + 1, cause);
  }

  const lineCounter = new LineCounter();
  const lineAt = (offset: number): number => Math.max(1, lineCounter.linePos(offset).line);
  const document = parseDocument(text, { lineCounter, merge: true, prettyErrors: false, uniqueKeys: false });
  // Later syntax errors mostly follow from the first.
  const [error] = [...document.errors, ...document.warnings.filter(({ code }) => code === 'TAG_RESOLVE_FAILED')];
  if (error !== undefined) throw refusal(lineAt(error.pos[0]), syntaxCause(error));

  const problems: PlacedProblem[] = [];
  prepareNodes(document, (offset, cause) => problems.push({ line: lineAt(offset), path: [], cause }));
  if (problems.length > 0) throw fileError(fileName, problems);

  let value: unknown;
  try {
    value = document.toJS({ maxAliasCount: MAX_ALIASES });
  } catch {
    throw refusal(1, 'has YAML aliases that expand too far, or a merge (<<) of something other than a mapping');
  }
  const fault = expansionFault(value);
  if (fault !== undefined) throw refusal(1, fault);
  return { value, place: (problem) => ({ ...problem, line: lineAt(offsetOf(document, problem.path)) }) };
}

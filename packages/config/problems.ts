import { OperatorError } from '../base/errors.ts';
import { cleanLabel } from '../base/text.ts';

export type Path = readonly PropertyKey[];

/** One thing that is wrong with a file. Its cause never quotes a value that could be a secret. */
export interface Problem {
  path: Path;
  cause: string;
}

export interface PlacedProblem extends Problem {
  line: number;
}

const MAX_SHOWN_PROBLEMS = 50;
const MAX_SHOWN_NAMES = 20;

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function valueAt(root: unknown, path: Path): unknown {
  return path.reduce<unknown>(
    (value, step) => (value instanceof Object && Object.hasOwn(value, step) ? Reflect.get(value, step) : undefined),
    root,
  );
}

/** A slip such as `apiKey:sk-…`, without its space, makes a secret part of a key. */
function shownKey(key: string): string {
  return cleanLabel(key).replace(/^(.*?(?:secret|key|token)[:= ]|(?:sk|tg)[-_]).+/i, '$1…');
}

export function pathText(path: Path): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${shownKey(String(step))}`));
  return steps.join('').replace(/^\./, '');
}

/** `file:line: path: cause`, in the order of the file. */
export function problemLines(fileName: string, problems: PlacedProblem[]): string[] {
  const lines = problems
    .toSorted((a, b) => a.line - b.line)
    .map(({ line, path, cause }) => [`${fileName}:${line}`, pathText(path), cause].filter(Boolean).join(': '));
  return [...new Set(lines)];
}

export function fileError(fileName: string, problems: PlacedProblem[]): OperatorError {
  const lines = problemLines(fileName, problems);
  const hidden = lines.splice(MAX_SHOWN_PROBLEMS).length;
  return new OperatorError([...lines, ...(hidden > 0 ? [`and ${hidden} more`] : [])].join('\n'));
}

/** Insertions, deletions, changes and swaps of neighbours. */
function editDistance(a: string, b: string): number {
  const rows: number[][] = [];
  const cell = (i: number, j: number): number => (i === 0 || j === 0 ? i + j : (rows[i]?.[j] ?? 0));
  for (let i = 1; i <= a.length; i++) {
    const row: number[] = [];
    rows[i] = row;
    for (let j = 1; j <= b.length; j++) {
      const swapped = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      const changed = swapped ? cell(i - 2, j - 2) + 1 : cell(i - 1, j - 1) + (a[i - 1] === b[j - 1] ? 0 : 1);
      row[j] = Math.min(cell(i - 1, j) + 1, cell(i, j - 1) + 1, changed);
    }
  }
  return cell(a.length, b.length);
}

function nearestName(written: string, names: readonly string[]): string | undefined {
  const plain = (name: string): string => cleanLabel(name).toLowerCase().replace(/[-_ ]/g, '');
  const word = plain(written);
  const [nearest] = names
    .map((name) => ({ name, distance: editDistance(word, plain(name)) }))
    .sort((a, b) => a.distance - b.distance);
  if (nearest !== undefined && nearest.distance <= Math.max(1, Math.floor(word.length / 3))) return nearest.name;
  return names.find((name) => word.length >= 3 && plain(name).includes(word));
}

/** The likely intended name, or else the choices. */
export function hintAmong(written: string, names: readonly string[]): string {
  const nearest = nearestName(written, names);
  if (nearest !== undefined) return `did you mean "${nearest}"?`;
  if (names.length === 0) return 'none is defined';
  return `expected one of ${names.slice(0, MAX_SHOWN_NAMES).join(', ')}${names.length > MAX_SHOWN_NAMES ? ', …' : ''}`;
}

import { type CallError, gatewayError } from '../../base/errors.ts';
import { labelSchema, MAX_LABEL_LENGTH } from '../../base/text.ts';
import type { Parameters } from '../../database/sql.ts';
import { Calendar, midnightOf, type Span } from './calendar.ts';
import { type Filter, fieldSql, filterSql, isTagDimension } from './dimensions.ts';

const MAX_FILTER_VALUES = 100;

/** The start of the year 10000. */
const END_OF_TIME_MS = 253_402_300_800_000;

/** A `+` that was not escaped in a URL arrives as a space. */
const RFC_3339 = /^(\d{4}-\d\d-\d\d)[T ]((?:[01]\d|2[0-3]):\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+ -]\d\d:\d\d)$/i;

/** A URL's parameters, where a repeated one is a list. */
export type QueryParameters = Record<string, string | string[] | undefined>;

/** Which rows a report covers. */
export interface Selection extends Span {
  calendar: Calendar;
  filters: Filter[];
}

export function invalidParameter(name: string, problem: string): CallError {
  return gatewayError('invalid_request', `"${name}" ${problem}`, { param: name });
}

/** Reads one request's parameters. Whatever is wrong is a 400 that names the parameter. */
export class QueryReader {
  readonly #given = new Map<string, string[]>();
  readonly #filterNames: readonly string[];
  readonly #calendar: Calendar;

  /** `tag:` among the filters allows every `tag:NAME`. */
  constructor(parameters: QueryParameters, options: readonly string[], filterNames: readonly string[]) {
    this.#filterNames = filterNames;
    const known = ['from', 'to', 'tz', 'day', 'month', ...options];
    for (const [name, given] of Object.entries(parameters)) {
      if (given === undefined) continue;
      if (!known.includes(name) && !this.#isFilter(name)) {
        const names = [...known, ...filterNames].join(', ').replace('tag:', 'tag:NAME');
        throw invalidParameter(name.slice(0, MAX_LABEL_LENGTH), `is not a parameter of this report. Known: ${names}`);
      }
      const values = [given].flat();
      if (values.length > MAX_FILTER_VALUES) throw invalidParameter(name, `has over ${MAX_FILTER_VALUES} values`);
      this.#given.set(name, values);
    }
    this.#calendar = readCalendar(this.text('tz') ?? 'UTC');
  }

  /** An empty value counts as none. */
  text(name: string): string | undefined {
    const values = this.#given.get(name) ?? [];
    if (values.length > 1) throw invalidParameter(name, 'is given more than once');
    return values[0] ? checkedLabel(name, values[0]) : undefined;
  }

  /** Comma-separated, repeated, or both. */
  list(name: string): string[] {
    const items = (this.#given.get(name) ?? []).flatMap((value) => value.split(','));
    return [...new Set(items.map((item) => checkedLabel(name, item.trim())).filter(Boolean))];
  }

  /** The first choice is the default. */
  choice<Choice extends string>(name: string, choices: readonly [Choice, ...Choice[]]): Choice {
    const value = this.text(name) ?? choices[0];
    if (choices.includes(value as Choice)) return value as Choice;
    throw invalidParameter(name, `must be one of ${choices.join(', ')}, not "${value}"`);
  }

  time(name: string): number | undefined {
    const written = this.text(name);
    return written === undefined ? undefined : readTime(name, written, this.#calendar);
  }

  selection(): Selection {
    const asked = { start: this.time('from') ?? 0, end: this.time('to') ?? END_OF_TIME_MS };
    if (asked.start > asked.end && this.text('from')) throw invalidParameter('to', 'is before "from"');
    const spans = [asked, ...this.#period('day', 'YYYY-MM-DD', ''), ...this.#period('month', 'YYYY-MM', '-01')];
    const filters = [...this.#given]
      .filter(([name]) => this.#isFilter(name))
      .map(([name, values]) => ({ name, values: values.map((value) => checkedLabel(name, value) || null) }));
    return {
      start: Math.max(...spans.map((span) => span.start)),
      end: Math.min(...spans.map((span) => span.end)),
      calendar: this.#calendar,
      filters,
    };
  }

  #period(name: string, form: string, firstDay: string): Span[] {
    const written = this.text(name);
    if (written === undefined) return [];
    if (midnightOf(written + firstDay) === undefined) throw invalidParameter(name, `must be ${form}, not "${written}"`);
    return [this.#calendar.spanOf(written)];
  }

  #isFilter(name: string): boolean {
    if (!name.startsWith('tag:')) return this.#filterNames.includes(name);
    return this.#filterNames.includes('tag:') && isTagDimension(checkedLabel('tag:NAME', name));
  }
}

function checkedLabel(name: string, value: string): string {
  if (labelSchema.safeParse(value).success) return value;
  throw invalidParameter(name, `must be at most ${MAX_LABEL_LENGTH} characters, with no control characters`);
}

export function readCalendar(timeZone: string): Calendar {
  try {
    return new Calendar(timeZone);
  } catch {
    throw invalidParameter('tz', `must be an IANA time zone, such as Europe/Berlin, not "${timeZone}"`);
  }
}

/** An RFC 3339 time, or the start of a bare date in the calendar's zone. */
export function readTime(name: string, written: string, calendar: Calendar): number {
  if (midnightOf(written) !== undefined) return calendar.spanOf(written).start;
  const [, date = '', time, offset = ''] = RFC_3339.exec(written) ?? [];
  const ms = Date.parse(`${date}T${time}${offset.replace(' ', '+').toUpperCase()}`);
  if (midnightOf(date) !== undefined && !Number.isNaN(ms)) return ms;
  throw invalidParameter(
    name,
    `must be a date (2030-01-31) or an RFC 3339 time (2030-01-31T09:00:00Z), not "${written}"`,
  );
}

/** The selection as conditions on a table with `at` and the filters' columns. */
export function selectionSql({ start, end, filters }: Selection, parameters: Parameters): string[] {
  return [
    `at >= ${parameters.time(start)} AND at < ${parameters.time(end)}`,
    ...filters.map((filter) => filterSql(fieldSql(filter.name, parameters), filter, parameters)),
  ];
}

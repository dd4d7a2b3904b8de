// The zod schemas from which each report builds the schema of its URL parameters.
import { z } from 'zod';
import { type CallError, gatewayError } from '../../base/errors.ts';
import { labelSchema, MAX_LABEL_LENGTH } from '../../base/text.ts';
import { Calendar, midnightOf, type Span } from './calendar.ts';
import { isTagDimension, TAG_PREFIX } from './dimensions.ts';
import type { Selection } from './selection.ts';

const MAX_FILTER_VALUES = 100;

/** The start of the year 10000. */
const END_OF_TIME_MS = 253_402_300_800_000;

/** A `+` that was not escaped in a URL arrives as a space. */
const RFC_3339 = /^(\d{4}-\d\d-\d\d)[T ]((?:[01]\d|2[0-3]):\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+ -]\d\d:\d\d)$/i;

const ANY_TAG = `${TAG_PREFIX}NAME`;
const NOT_A_LABEL = `must be at most ${MAX_LABEL_LENGTH} characters, with no control characters`;

/** A URL's parameters, where a repeated one is a list. */
export type QueryParameters = Record<string, string | string[] | undefined>;

type Given = QueryParameters[string];

export function invalidParameter(name: string, problem: string): CallError {
  return gatewayError('invalid_request', `"${name}" ${problem}`, { param: name });
}

/** Throws `invalid_request` for the first parameter at fault. */
export function parseQuery<Query>(schema: z.ZodType<Query>, parameters: unknown): Query {
  const parsed = schema.safeParse(parameters);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw invalidParameter(String(issue?.path[0]), String(issue?.message));
}

function isLabel(text: string): boolean {
  return labelSchema.safeParse(text).success;
}

/** A parameter that may be given once. An empty value counts as none. */
export function single<Value>(schema: z.ZodType<Value>): z.ZodType<Value> {
  return z.preprocess((given: Given, context) => {
    const [value = '', ...others] = [given ?? []].flat();
    if (others.length > 0) context.addIssue('is given more than once');
    else if (!isLabel(value)) context.addIssue(NOT_A_LABEL);
    return value || undefined;
  }, schema);
}

/** A parameter that may be repeated. `split` can find several items in its values. */
export function repeated<Item>(
  schema: z.ZodType<Item[]>,
  split = (values: string[]): string[] => values,
): z.ZodType<Item[] | undefined> {
  const toItems = (given: Given, context: z.RefinementCtx): string[] => {
    const items = split([given ?? []].flat());
    if (!items.every(isLabel)) context.addIssue(NOT_A_LABEL);
    return items;
  };
  return z.preprocess(toItems, schema).optional();
}

/** The first choice is the default. */
export function choice<const Choice extends string>(choices: readonly [Choice, ...Choice[]]): z.ZodType<Choice> {
  const error = ({ input }: { input: unknown }): string => `must be one of ${choices.join(', ')}, not "${input}"`;
  return single(z.enum(choices, { error }).optional()).transform((value) => value ?? choices[0]);
}

export function optionalText(description: string): z.ZodType<string | undefined> {
  return single(z.string().optional()).describe(description);
}

function period(form: string, firstDay: string): z.ZodType<string | undefined> {
  const text = z.string().refine((written) => midnightOf(written + firstDay) !== undefined, {
    error: ({ input }) => `must be ${form}, not "${input}"`,
  });
  return single(text.optional()).describe(form);
}

const TIME_PARAMETERS = {
  from: optionalText('A date or an RFC 3339 time'),
  to: optionalText('The same, exclusive'),
  tz: optionalText('The IANA time zone of dates, days and months; UTC by default'),
  day: period('YYYY-MM-DD', ''),
  month: period('YYYY-MM', '-01'),
};

type Times = z.output<z.ZodObject<typeof TIME_PARAMETERS>>;
type Filters = Record<string, z.ZodType<string[] | undefined>>;

const filterSchema = repeated(z.array(z.string())).describe('Any of these. An empty value selects rows that have none');

/** Filters that take any text. */
export function filtersOn(names: readonly string[]): Filters {
  return Object.fromEntries(names.map((name) => [name, filterSchema]));
}

/** Refuses a parameter that the report does not have, since ignoring a misspelt filter would give a wrong total. */
function checkNames(parameters: QueryParameters, known: string[], filtersByTag: boolean): QueryParameters {
  for (const [name, given] of Object.entries(parameters)) {
    if (given === undefined) continue;
    const isTag = filtersByTag && isTagDimension(name);
    if (isTag && !isLabel(name)) throw invalidParameter(ANY_TAG, NOT_A_LABEL);
    if (!isTag && !known.includes(name)) {
      const names = (filtersByTag ? [...known, ANY_TAG] : known).join(', ');
      throw invalidParameter(name.slice(0, MAX_LABEL_LENGTH), `is not a parameter of this report. Known: ${names}`);
    }
    if ([given].flat().length > MAX_FILTER_VALUES) throw invalidParameter(name, `has over ${MAX_FILTER_VALUES} values`);
  }
  return parameters;
}

/** The time that `from`, `to`, `day` and `month` have in common. */
function spanOf({ from, to, day, month }: Times, calendar: Calendar): Span {
  const start = from === undefined ? 0 : readTime('from', from, calendar);
  const end = to === undefined ? END_OF_TIME_MS : readTime('to', to, calendar);
  if (from !== undefined && start > end) throw invalidParameter('to', 'is before "from"');
  const periods = [day, month].flatMap((written) => (written === undefined ? [] : calendar.spanOf(written)));
  return {
    start: Math.max(start, ...periods.map((span) => span.start)),
    end: Math.min(end, ...periods.map((span) => span.end)),
  };
}

/**
 * The schema of a report's parameters: a span of time, filters, and the report's own options. Use it through
 * `parseQuery`, because checks that involve several parameters throw their error themselves.
 */
export function reportQuerySchema<Options extends z.ZodRawShape = Record<never, never>>(report: {
  options?: Options;
  filters: Filters;
  /** Also takes a filter `tag:NAME` for any tag. */
  filtersByTag?: boolean;
}): z.ZodType<Selection & z.output<z.ZodObject<Options>>> {
  const { options = {}, filters, filtersByTag = false } = report;
  const shape = { ...TIME_PARAMETERS, ...options, ...filters };
  const fields = z.object(shape).catchall(filterSchema);
  return z
    .preprocess((parameters: QueryParameters) => checkNames(parameters, Object.keys(shape), filtersByTag), fields)
    .transform((parsed: Times & Record<string, unknown>) => {
      const calendar = readCalendar(parsed.tz ?? 'UTC');
      const selection: Selection = { ...spanOf(parsed, calendar), calendar, filters: [] };
      for (const [name, values] of Object.entries(parsed)) {
        if (values === undefined || !(name in filters || isTagDimension(name))) continue;
        selection.filters.push({ name, values: (values as string[]).map((value) => value || null) });
      }
      const chosen = Object.fromEntries(Object.keys(options).map((name) => [name, parsed[name]]));
      return { ...selection, ...(chosen as z.output<z.ZodObject<Options>>) };
    });
}

export function readCalendar(timeZone: string): Calendar {
  try {
    return new Calendar(timeZone);
  } catch {
    throw invalidParameter('tz', `must be an IANA time zone, such as Europe/Berlin, not "${timeZone}"`);
  }
}

/** Reads an RFC 3339 time, or a bare date as its start in the calendar's zone. */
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

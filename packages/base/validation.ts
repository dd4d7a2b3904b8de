// Checks a request's fields with a zod schema, and turns what is wrong into a 400 that names the field.
import { z } from 'zod';
import { type CallError, gatewayError } from './errors.ts';
import { cleanLabel } from './text.ts';

const MAX_PROBLEMS_SHOWN = 10;

/** A JSON object whose fields have not been checked yet. */
export type JsonFields = Record<string, unknown>;

export const jsonFieldsSchema = z.record(z.string(), z.unknown(), { error: 'must be a JSON object' });

export function invalidField(param: string, cause: string): CallError {
  return gatewayError('invalid_request', `${param}: ${cause}.`, { param });
}

function problemOf(issue: z.core.$ZodIssue, prefix: string[]): [param: string, cause: string] {
  const path = [...prefix, ...issue.path, ...(issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : [])];
  const param = cleanLabel(z.core.toDotPath(path));
  if (issue.code === 'unrecognized_keys') return [param, 'is not a known field'];
  if (issue.code === 'invalid_key') return [param, `the name ${issue.issues[0]?.message}`];
  const isMissing = issue.input === undefined && (issue.code === 'invalid_type' || issue.code === 'invalid_union');
  return [param || 'The body', isMissing ? 'is required' : issue.message];
}

/** The error quotes no value, since one may be a secret. `prefix` is the path of `value` within its request. */
export function parseFields<Value>(schema: z.ZodType<Value>, value: unknown, ...prefix: string[]): Value {
  const parsed = schema.safeParse(value, { reportInput: true });
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.slice(0, MAX_PROBLEMS_SHOWN).map((issue) => problemOf(issue, prefix));
  const message = problems.map(([param, cause]) => `${param}: ${cause}`).join('; ');
  throw gatewayError('invalid_request', `${message}.`, { param: problems[0]?.[0] });
}

/** A body must be a JSON object. A request without a body counts as sending an empty one. */
export function parseBody<Value>(schema: z.ZodType<Value>, body: unknown): Value {
  return parseFields(schema, parseFields(jsonFieldsSchema, body ?? {}));
}

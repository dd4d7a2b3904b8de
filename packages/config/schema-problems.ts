import type { z } from 'zod';
import { PRESETS } from '../profiles/presets.ts';
import { configJsonSchema, keysAt } from './json-schema.ts';
import { hintAmong, type Path, type Problem, valueAt } from './problems.ts';

type Issue = z.core.$ZodIssue;

const TYPE_NAMES: Record<string, string> = {
  string: 'text (put it in quotes)',
  number: 'a plain number, such as 1000 or 2.5',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping of keys to values',
  record: 'a mapping of names to values',
};

const COUNTED: Record<string, string> = { string: 'characters', array: 'entries' };

function boundCause(issue: z.core.$ZodIssueTooSmall | z.core.$ZodIssueTooBig): string {
  const [bound, within, beyond] =
    issue.code === 'too_small' ? [issue.minimum, 'at least', 'above'] : [issue.maximum, 'at most', 'below'];
  const counted = COUNTED[issue.origin];
  if (counted === undefined) return `must be ${issue.inclusive ? within : beyond} ${bound}`;
  return issue.code === 'too_small' && bound === 1 ? 'must not be empty' : `must have ${within} ${bound} ${counted}`;
}

function causeOf(issue: Issue, written: unknown): string {
  if (issue.code === 'invalid_key') return `the name ${issue.issues.map((inner) => causeOf(inner, '')).join(' and ')}`;
  if (written === undefined && issue.code !== 'custom' && typeof issue.path.at(-1) === 'string') return 'is required';
  if (written === null) return 'has no value; give it one, or remove it';
  // A schema's own messages start in lower case, and Zod's do not.
  if (!/^[A-Z]/.test(issue.message)) return issue.message;
  switch (issue.code) {
    case 'invalid_type':
      return `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}`;
    case 'invalid_value':
      if (issue.path.at(-1) === 'api' && Object.hasOwn(PRESETS, String(written)))
        return `is a preset's name; write "preset: ${written}" in its place`;
      return `is not a known value; ${hintAmong(String(written), issue.values.map(String))}`;
    case 'too_small':
    case 'too_big':
      return boundCause(issue);
    default:
      return issue.message;
  }
}

function unknownKeyCause(key: string, path: Path, known: string[]): string {
  if (path.length === 0 && key === 'model_list') return "is LiteLLM's; convert the file with `tollgate import litellm`";
  const [beforeColon = ''] = key.split(':', 1);
  return known.includes(beforeColon) ? 'needs a space after the colon' : `unknown key; ${hintAmong(key, known)}`;
}

/** Zod's issues in an operator's words. They describe values and never quote them. */
export function schemaProblems(issues: Issue[], root: unknown): Problem[] {
  const schema = configJsonSchema();
  return issues.flatMap((issue) => {
    const { path } = issue;
    if (issue.code !== 'unrecognized_keys') return [{ path, cause: causeOf(issue, valueAt(root, path)) }];
    const known = keysAt(schema, path);
    return issue.keys.map((key) => ({ path: [...path, key], cause: unknownKeyCause(key, path, known) }));
  });
}

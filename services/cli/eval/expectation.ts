import { z } from 'zod';
import { messageOf } from '../../../packages/base/errors.ts';
import { isRecord, JsonNode } from '../../../packages/base/json/node.ts';
import { compileSchema } from '../../../packages/base/json-schema/compile.ts';
import { oneOrMore } from '../../../packages/config/schema/endpoints.ts';
import { textOf } from '../../../packages/dialects/chat/write-content.ts';
import type { NeutralAnswer } from '../../../packages/dialects/neutral/answer.ts';

const MAX_TEXTS = 100;

/** Reports what a compiler throws as a problem of the field. */
function compiledBy<Source, Result>(
  compile: (source: Source) => Result,
): (source: Source, context: z.RefinementCtx) => Result {
  return (source, context) => {
    try {
      return compile(source);
    } catch (error) {
      context.addIssue(messageOf(error));
      return z.NEVER;
    }
  };
}

/** The same letters can be spelled with different code points, and lines can end in different ways. */
function plain(text: string): string {
  return text.normalize().replaceAll('\r\n', '\n').trim();
}

const wording = z
  .union([z.string(), z.number(), z.boolean()], 'must be text')
  .transform((value) => plain(String(value)));
const fragments = oneOrMore(
  wording.refine((text) => text !== '', 'must not be empty'),
  MAX_TEXTS,
);

const checksSchema = z
  .strictObject({
    equals: oneOrMore(wording, MAX_TEXTS),
    contains: fragments,
    excludes: fragments,
    matches: z.string().transform(compiledBy((pattern: string) => new RegExp(pattern, 'u'))),
    json: z.json(),
    schema: z.record(z.string(), z.json()).transform(compiledBy(compileSchema)),
    toolCall: z.strictObject({ name: z.string(), arguments: z.record(z.string(), z.json()).optional() }),
  })
  .partial()
  .refine((checks) => Object.keys(checks).length > 0, 'must hold at least one check');

/** Anything but an object is short for `equals`. */
export const expectationSchema = z.preprocess((value) => (isRecord(value) ? value : { equals: value }), checksSchema);

export type Expectation = z.infer<typeof expectationSchema>;

/** An object may have further fields. */
function holds(actual: unknown, wanted: unknown): boolean {
  if (Array.isArray(wanted))
    return (
      Array.isArray(actual) &&
      actual.length === wanted.length &&
      wanted.every((item, index) => holds(actual[index], item))
    );
  if (!isRecord(wanted)) return actual === wanted;
  return isRecord(actual) && Object.entries(wanted).every(([name, value]) => holds(actual[name], value));
}

export function meets({ parts }: NeutralAnswer, expectation: Expectation): boolean {
  const { equals, contains = [], excludes = [], matches, json, schema, toolCall } = expectation;
  const text = plain(textOf(parts, ''));
  const value = JsonNode.tryParse(text)?.value;
  const calls = parts.filter((part) => part.type === 'toolCall').filter(({ name }) => name === toolCall?.name);
  return (
    equals?.includes(text) !== false &&
    contains.every((fragment) => text.includes(fragment)) &&
    !excludes.some((fragment) => text.includes(fragment)) &&
    matches?.test(text) !== false &&
    (json === undefined || holds(value, json)) &&
    (schema === undefined || (value !== undefined && schema(value) === undefined)) &&
    (toolCall === undefined ||
      calls.some((call) => holds(JsonNode.tryParse(call.arguments)?.value, toolCall.arguments ?? {})))
  );
}

import { z } from 'zod';
import type { Path } from './problems.ts';
import { configSchema } from './schema/config.ts';

type JsonSchema = z.core.JSONSchema.JSONSchema;

const REFERENCE: JsonSchema = { type: 'string', pattern: '\\$\\{' };
const QUOTED_NUMBER: JsonSchema = { type: 'string', pattern: '^[0-9.]+$' };

/** Zod describes what a preprocessed value becomes. A file may also hold the forms that are turned into it. */
function writtenForms(described: JsonSchema): JsonSchema[] {
  if (described.type === 'object') return [];
  if (described.type === 'array') return typeof described.items === 'object' ? [described.items as JsonSchema] : [];
  if (described.type === 'string') return [{ type: 'number' }, { type: 'boolean' }];
  return described.type === 'boolean' ? [{ enum: ['true', 'false'] }] : [QUOTED_NUMBER];
}

function widen(schema: JsonSchema, preprocessed: boolean): void {
  const constrainedScalar = schema.type === 'string' ? schema.enum || schema.format || schema.pattern : schema.type;
  const others = preprocessed ? writtenForms(schema) : [];
  if (constrainedScalar && schema.type !== 'object' && schema.type !== 'array') others.push(REFERENCE);
  if (schema.type === undefined || others.length === 0) return;
  const { description, ...strict } = schema;
  for (const key of Object.keys(strict)) delete schema[key];
  schema.anyOf = [strict, ...others];
}

/** The file's written form, for editors. It comes from the schemas that `check` uses, so it cannot go stale. */
export function configJsonSchema(): JsonSchema {
  const schema = z.toJSONSchema(configSchema, {
    io: 'input',
    target: 'draft-7',
    unrepresentable: 'any',
    override: ({ zodSchema, jsonSchema }) => {
      const { def } = zodSchema._zod;
      widen(jsonSchema, def.type === 'pipe' && def.in._zod.def.type === 'transform');
    },
  });
  return {
    ...schema,
    title: 'Tollgate configuration',
    properties: { $schema: { type: 'string' }, ...schema.properties },
  };
}

function alternativesOf(schema: unknown): JsonSchema[] {
  if (typeof schema !== 'object' || schema === null) return [];
  const { anyOf = [], oneOf = [], allOf = [] } = schema as JsonSchema;
  return [schema as JsonSchema, ...[...anyOf, ...oneOf, ...allOf].flatMap(alternativesOf)];
}

/** The keys that the mapping at a path may have. */
export function keysAt(schema: JsonSchema, path: Path): string[] {
  let here = alternativesOf(schema);
  for (const step of path) {
    here = here.flatMap(({ items, properties, additionalProperties }) =>
      alternativesOf(typeof step === 'number' ? items : (properties?.[String(step)] ?? additionalProperties)),
    );
  }
  return [...new Set(here.flatMap(({ properties = {} }) => Object.keys(properties)))].filter(
    (key) => key !== '$schema',
  );
}

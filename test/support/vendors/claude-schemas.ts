import type { Json } from '../json.ts';
import { demand } from './vendor.ts';

/* The JSON Schemas to which Claude can be held, by Anthropic's page "Structured outputs schema rules". */

const KEYWORDS = new Set(
  `type properties required additionalProperties items minItems enum const anyOf allOf $ref $defs definitions $schema
  format pattern default title description`.split(/\s+/),
);
const FORMATS = 'date-time time date duration email hostname uri ipv4 ipv6 uuid'.split(' ');

function childrenOf(schema: Json): Json[] {
  return [
    ...Object.values(schema.properties ?? {}),
    ...(schema.anyOf ?? []),
    ...(schema.allOf ?? []),
    schema.items ?? [],
  ].flat();
}

function checkKeywords(schema: Json): void {
  for (const keyword of Object.keys(schema)) demand(KEYWORDS.has(keyword), `property '${keyword}' is not supported`);
  const types = [schema.type].flat();
  demand(
    schema.type || ['enum', 'const', 'anyOf', 'allOf', '$ref'].some((name) => name in schema),
    'Schema type is missing',
  );
  demand(
    !schema.anyOf || !(schema.type || schema.properties),
    "For 'anyOf', 'type' and 'properties' are not supported",
  );
  demand(
    !types.includes('object') || schema.additionalProperties === false,
    "'additionalProperties' must be explicitly set to false",
  );
  demand((schema.minItems ?? 0) <= 1, "'minItems' values other than 0 or 1 are not supported");
  demand(!schema.format || FORMATS.includes(schema.format), `format '${schema.format}' is not supported`);
  demand(!/\(\?<?[=!]|\\[bB1-9]/.test(schema.pattern ?? ''), 'Unsupported regex feature in pattern');
  demand(!schema.enum?.some((value: unknown) => value instanceof Object), 'Complex types in enums are not supported');
}

/** The schema and all within it. `path` holds the references that led here. */
function walk(schema: Json, root: Json, path: string[]): Json[] {
  checkKeywords(schema);
  if (!schema.$ref) return [schema, ...childrenOf(schema).flatMap((child) => walk(child, root, path))];
  demand(!path.includes(schema.$ref), 'Circular reference detected in schema definitions');
  const [start, group, name] = schema.$ref.split('/');
  demand(start === '#' && root[group]?.[name], `Unresolvable reference ${schema.$ref}`);
  return walk(root[group][name], root, [...path, schema.$ref]);
}

export function checkSchemas(format: Json | undefined, tools: { schema: Json; strict?: boolean }[]): void {
  for (const { schema } of tools) {
    demand(
      !(schema.oneOf ?? schema.allOf ?? schema.anyOf),
      'input_schema does not support oneOf, allOf, or anyOf at the top level',
    );
  }
  const strict = tools.filter((tool) => tool.strict).map(({ schema }) => schema);
  demand(
    strict.length <= 20,
    `Too many strict tools (${strict.length}). The maximum number of strict tools supported is 20.`,
  );
  const all = [...(format ? [format] : []), ...strict].flatMap((root) => walk(root, root, []));
  const optional = all.flatMap(({ properties = {}, required = [] }) =>
    Object.keys(properties).filter((name) => !required.includes(name)),
  );
  demand(optional.length <= 24, 'Schemas contains too many optional parameters (limit: 24)');
  const unions = all.filter(({ anyOf, type }) => anyOf || (Array.isArray(type) && type.length > 1));
  demand(unions.length <= 16, 'Schemas contains too many parameters with union types (limit: 16)');
}

/** OpenAI refuses a tool's schema that leaves out `properties` at its root or `items` of a list, as MCP servers' often do. */
import { isRecord, JsonNode } from '../../base/json/node.ts';
import { Splice } from '../../base/json/splice.ts';
import type { RawJson } from '../../base/json/write.ts';

/** Each level reads its text again, so the depth bounds the work. A deeper or longer schema is the provider's to judge. */
const MAX_DEPTH = 16;
const MAX_LENGTH = 256 * 1024;

const SCHEMA_MAPS = ['properties', '$defs', 'definitions'];
const SCHEMA_LISTS = ['anyOf', 'oneOf', 'allOf', 'prefixItems'];

function innerSchemas(schema: JsonNode): JsonNode[] {
  return [
    ...SCHEMA_MAPS.map((name) => schema.get(name)).flatMap((map) => map.keys().map((key) => map.get(key))),
    ...SCHEMA_LISTS.flatMap((name) => schema.get(name).asArray()),
    schema.get('items'),
    schema.get('additionalProperties'),
  ].filter(({ value }) => isRecord(value));
}

function addItems(schema: JsonNode, splice: Splice, depth: number): void {
  const isList = [schema.get('type').value].flat().includes('array');
  if (isList && !schema.get('items').present) splice.set(schema, 'items', '{}');
  if (depth < MAX_DEPTH) for (const inner of innerSchemas(schema)) addItems(inner, splice, depth + 1);
}

/** What is added allows everything, so the schema keeps its meaning. */
export function completeSchema(schema: RawJson): RawJson {
  if (schema.length > MAX_LENGTH) return schema;
  const bytes = Buffer.from(schema);
  const root = JsonNode.parse(bytes.toString('latin1'));
  const splice = new Splice(bytes);
  if (root.get('type').value === 'object' && !root.get('properties').present) splice.set(root, 'properties', '{}');
  if (schema.includes('"array"')) addItems(root, splice, 0);
  return splice.apply().toString();
}

/** Fits JSON Schemas to the subset that Claude can be held to. Bedrock takes the same subset for all its models. */
import { isRecord, JsonNode } from '../../base/json/node.ts';
import type { RawJson } from '../../base/json/write.ts';
import type { ModelProfile } from '../../profiles/schema.ts';

/** Claude's limits on all the enforced schemas of one request together. */
const REQUEST_ROOM = { tools: 20, optionalProperties: 24, unions: 16 };
/** No grammar compiles from more than this, and it bounds the work of one request. */
const MAX_TOTAL_LENGTH = 512 * 1024;
const MAX_DEPTH = 32;

const ANNOTATIONS = ['title', 'default', '$schema', '$id'];
const DEFINITIONS = ['$defs', 'definitions'];
const COMBINATORS = ['anyOf', 'oneOf', 'allOf'];
const FORMATS = new Set<unknown>('date-time time date duration email hostname uri ipv4 ipv6 uuid'.split(' '));
/** A back-reference, a word boundary, a lookaround, or a repetition of a hundred or more. */
const COMPLEX_PATTERN = /\\[1-9bBk]|\(\?<?[=!]|[{,]\d{3}/;
const LOCAL_REFERENCE = /^#\/(\$defs|definitions)\/([^/~%]+)$/;

type Keyword = [name: string, value: RawJson];

/** Claude would refuse the schema, or could not give every answer that it allows. */
class Unenforceable extends Error {}

function need(condition: unknown): asserts condition {
  if (!condition) throw new Unenforceable();
}

function writeObject(members: Iterable<Keyword>): RawJson {
  return `{${Array.from(members, ([name, value]) => `${JSON.stringify(name)}:${value}`).join(',')}}`;
}

/** Tells the model in the description of the keywords that it cannot be held to. */
function describe(schema: JsonNode, keywords: string[]): RawJson {
  const told = writeObject(keywords.map((name) => [name, schema.get(name).raw()]));
  const description = schema.get('description').asString();
  return JSON.stringify(description ? `${description}\n\nIt must also match: ${told}` : `It must match: ${told}`);
}

function namesOf(object: JsonNode): string[] {
  return [...new Set(object.members().map(({ name }) => name))];
}

function isPrimitive(value: unknown): boolean {
  return value === null || typeof value !== 'object';
}

function isPlain(schema: JsonNode): boolean {
  const isOpen = schema.get('properties').present && schema.get('additionalProperties').value !== false;
  return !isOpen && !['$ref', ...COMBINATORS].some((name) => schema.get(name).present);
}

function keep(schema: JsonNode, names: string[]): Keyword[] {
  return names.flatMap((name) => (schema.get(name).value === undefined ? [] : [[name, schema.get(name).raw()]]));
}

/** One walk over one schema. */
class Fitting {
  isChanged = false;
  optionalProperties = 0;
  unions = 0;
  readonly #root: JsonNode;
  /** For each definition, those that it refers to. */
  readonly #references = new Map<string, Set<string>>();
  #current = new Set<string>();

  constructor(root: JsonNode) {
    this.#root = root;
  }

  run(): RawJson {
    const definitions = DEFINITIONS.filter((group) => this.#root.get(group).present);
    const fitted = definitions.map((group): Keyword => [group, this.#definitions(group)]);
    need(!this.#isRecursive());
    this.#current = new Set();
    return this.#schema(this.#root, 0, fitted);
  }

  #definitions(group: string): RawJson {
    const definitions = this.#root.get(group);
    const fitOne = (name: string): Keyword => {
      this.#current = new Set();
      this.#references.set(`#/${group}/${name}`, this.#current);
      return [name, this.#schema(definitions.get(name), 1)];
    };
    return writeObject(namesOf(definitions).map(fitOne));
  }

  /** Each round takes away the definitions that refer to none of those left. A cycle is never taken away. */
  #isRecursive(): boolean {
    const left = new Map(this.#references);
    for (let round = 0; round < MAX_DEPTH && left.size > 0; round++) {
      for (const [name, targets] of left) if (![...targets].some((target) => left.has(target))) left.delete(name);
    }
    return left.size > 0;
  }

  #schema(schema: JsonNode, depth: number, definitions: Keyword[] = []): RawJson {
    need(isRecord(schema.value) && depth <= MAX_DEPTH);
    const kept = new Map<string, RawJson>([
      ...this.#constraints(schema, depth + 1),
      ...keep(schema, ANNOTATIONS),
      ...definitions,
    ]);
    const isCarried = (name: string): boolean =>
      kept.has(name) ||
      name === 'description' ||
      (name === 'oneOf' && !schema.get('anyOf').present && kept.has('anyOf'));
    const others = namesOf(schema).filter((name) => !isCarried(name));
    this.isChanged ||= others.length > 0;
    if (others.length === 0) return writeObject([...kept, ...keep(schema, ['description'])]);
    return writeObject(kept.set('description', describe(schema, others)));
  }

  #constraints(schema: JsonNode, depth: number): Keyword[] {
    if (schema.get('$ref').present) return this.#reference(schema);
    const combinator = COMBINATORS.find((name) => schema.get(name).present);
    if (combinator) return [this.#combination(schema, combinator, depth)];
    const literals = keep(schema, ['enum', 'const']);
    need([...schema.get('enum').asArray(), schema.get('const')].every(({ value }) => isPrimitive(value)));
    const types = [schema.get('type').value].flat();
    need(literals.length > 0 || types[0] !== undefined);
    this.unions += Number(types.length > 1);
    // Claude refuses literals beside a list of types, and they say all that the list does.
    if (literals.length > 0) return [...(types.length === 1 ? keep(schema, ['type']) : []), ...literals];
    return [
      ...keep(schema, ['type']),
      ...(types.includes('object') ? this.#object(schema, depth) : []),
      ...(types.includes('array') ? this.#array(schema, depth) : []),
      ...(types.includes('string') ? stringConstraints(schema) : []),
    ];
  }

  #reference(schema: JsonNode): Keyword[] {
    const [reference, group = '', name = ''] = LOCAL_REFERENCE.exec(schema.get('$ref').asString() ?? '') ?? [];
    need(reference && this.#root.get(group).get(name).present && !schema.get('properties').present);
    this.#current.add(reference);
    return keep(schema, ['$ref']);
  }

  #combination(schema: JsonNode, combinator: string, depth: number): Keyword {
    const variants = schema.get(combinator).asArray();
    need(!schema.get('properties').present && variants.length > 0);
    const fitted = variants.map((variant) => this.#schema(variant, depth));
    if (combinator === 'allOf') {
      // Claude joins only plain schemas, and no object matches two lists of properties once each is closed.
      need(variants.length === 1 || variants.every(isPlain));
      return ['allOf', `[${fitted.join(',')}]`];
    }
    this.isChanged ||= combinator === 'oneOf';
    this.unions++;
    return ['anyOf', `[${fitted.join(',')}]`];
  }

  #object(schema: JsonNode, depth: number): Keyword[] {
    const properties = schema.get('properties');
    const names = namesOf(properties);
    const more = schema.get('additionalProperties').value;
    // A map with keys of its own choosing could only be empty once it is closed.
    const isMap = more !== false && (names.length === 0 || (isRecord(more) && Object.keys(more).length > 0));
    need(!isMap && !schema.get('patternProperties').present);
    this.isChanged ||= more !== false;
    const required = new Set(
      schema
        .get('required')
        .asArray()
        .map(({ value }) => value),
    );
    this.optionalProperties += names.filter((name) => !required.has(name)).length;
    return [
      ['properties', writeObject(names.map((name) => [name, this.#schema(properties.get(name), depth)]))],
      ...keep(schema, ['required']),
      ['additionalProperties', 'false'],
    ];
  }

  #array(schema: JsonNode, depth: number): Keyword[] {
    need(!schema.get('prefixItems').present);
    const items = schema.get('items');
    const minItems = schema.get('minItems').value;
    return [
      ...(items.present ? [['items', this.#schema(items, depth)] satisfies Keyword] : []),
      ...(minItems === 0 || minItems === 1 ? keep(schema, ['minItems']) : []),
    ];
  }
}

function stringConstraints(schema: JsonNode): Keyword[] {
  const pattern = schema.get('pattern').asString();
  return [
    ...(FORMATS.has(schema.get('format').value) ? keep(schema, ['format']) : []),
    ...(pattern !== undefined && !COMPLEX_PATTERN.test(pattern) ? keep(schema, ['pattern']) : []),
  ];
}

/** Fits the schemas of one request, for as long as the request has room for them. */
export class SchemaFitter {
  #room = REQUEST_ROOM;
  #lengthLeft: number;

  constructor({ enforcesSchemas }: ModelProfile) {
    this.#lengthLeft = enforcesSchemas === false ? 0 : MAX_TOTAL_LENGTH;
  }

  /** The same text if nothing had to change. Undefined if the model cannot be held to the schema. */
  fit(schema: RawJson, use: 'format' | 'tool'): RawJson | undefined {
    if (schema.length > this.#lengthLeft) return undefined;
    this.#lengthLeft -= schema.length;
    const fitting = new Fitting(JsonNode.parse(schema));
    try {
      const fitted = fitting.run();
      const room = {
        tools: this.#room.tools - Number(use === 'tool'),
        optionalProperties: this.#room.optionalProperties - fitting.optionalProperties,
        unions: this.#room.unions - fitting.unions,
      };
      need(Object.values(room).every((left) => left >= 0));
      this.#room = room;
      return fitting.isChanged ? fitted : schema;
    } catch (error) {
      if (error instanceof Unenforceable) return undefined;
      throw error;
    }
  }
}

/** Even a tool that is not strict needs a plain object at its root, which many MCP servers do not give. */
export function withObjectRoot(parameters: RawJson): RawJson {
  if (parameters.length > MAX_TOTAL_LENGTH) return parameters;
  const schema = JsonNode.parse(parameters);
  const combinators = COMBINATORS.filter((name) => schema.get(name).present);
  if (combinators.length === 0 && schema.get('type').value === 'object') return parameters;
  const kept = new Map(
    keep(
      schema,
      namesOf(schema).filter((name) => !combinators.includes(name)),
    ),
  );
  kept.set('type', '"object"');
  if (combinators.length > 0) kept.set('description', describe(schema, combinators));
  return writeObject(kept);
}

// Reads the official SDKs' declarations, and writes a request for each place in their types where an id can stand.
import { readFileSync } from 'node:fs';
import { parseAst } from 'vitest/node';
import type { Json } from '../support/json.ts';

const MODULES = new URL('../../node_modules/', import.meta.url);

const ID_FIELD = /(?:^|_)ids?$|^(?:container|conversation|after|before|page)$/;

/** One way through a request's type to a field that holds an id. */
export interface Place {
  /** Such as `tools[code_interpreter].container`, with the `type` of each object on the way. */
  path: string;
  field: string;
  /** The `type` or the name of the object that has the field. */
  holder: string;
  /** The smallest request that has this id there. */
  with(id: string): Json;
}

/** A type's syntax, and the namespace in which its names are looked up. */
interface Scoped {
  node: Json;
  scope: string[];
}

type Member = Scoped & { name: string; isOptional: boolean };

export class SdkTypes {
  readonly #declared = new Map<string, Scoped>();

  /** The files are below `node_modules`, without `.d.ts`. Their names must not clash. */
  constructor(files: string[]) {
    for (const file of files)
      this.#declare(parseAst(readFileSync(new URL(`${file}.d.ts`, MODULES), 'utf8'), { lang: 'dts' }).body, []);
  }

  placesIn(typeName: string): Place[] {
    const root = this.#declared.get(typeName);
    if (root === undefined) throw new Error(`The SDK has no type ${typeName}`);
    const places = this.#places(root, { field: '', holder: '' }, []);
    return [
      ...new Map(places.map((place) => [place.path, { ...place, path: place.path.replace(/^\./, '') }])).values(),
    ];
  }

  #declare(statements: Json[], scope: string[]): void {
    for (const node of statements.map((statement) => statement.declaration ?? statement)) {
      const name = node.id?.name;
      if (node.type === 'TSModuleDeclaration') this.#declare(node.body.body, [...scope, name]);
      else if (/^TS(?:Interface|TypeAlias)Declaration$/.test(node.type))
        this.#declared.set([...scope, name].join('.'), { node, scope });
    }
  }

  /** The alternatives that a type allows, with names and unions resolved. A name from another file loses its prefix. */
  #choices({ node, scope }: Scoped): Scoped[] {
    const inner = (child: Json): Scoped[] => this.#choices({ node: child, scope });
    if (node.type === 'TSUnionType') return node.types.flatMap(inner);
    if (/^TS(?:TypeAliasDeclaration|ParenthesizedType)$/.test(node.type)) return inner(node.typeAnnotation);
    const reference = node.typeName ?? node.expression;
    if (reference === undefined || reference.name === 'Array') return [{ node, scope }];
    const name = nameOf(reference).replace(/^(?:\w+API|Shared)\./, '');
    const names = Array.from({ length: scope.length + 1 }, (_, up) => [...scope.slice(0, scope.length - up), name]);
    const found = names.map((parts) => this.#declared.get(parts.join('.'))).find(Boolean);
    return found === undefined ? [] : this.#choices(found);
  }

  #members({ node, scope }: Scoped): Member[] {
    const own = (node.body?.body ?? node.members ?? []).filter(({ type }) => type === 'TSPropertySignature');
    const bases = (node.extends ?? []).flatMap((base) => this.#choices({ node: base, scope }));
    return [
      ...bases.flatMap((base) => this.#members(base)),
      ...own.map(({ key, optional, typeAnnotation }) => {
        return { name: key.name ?? key.value, isOptional: optional, node: typeAnnotation.typeAnnotation, scope };
      }),
    ];
  }

  /** The smallest value of a type. An object has its `type` and `role` even where they are optional. */
  #sample(type: Scoped): Json {
    const [first] = this.#choices(type);
    if (first === undefined) return {};
    const { node } = first;
    if (node.type === 'TSLiteralType') return node.literal.value;
    if (itemOf(first) !== undefined) return [];
    if (node.type in PLAIN_SAMPLES) return PLAIN_SAMPLES[node.type];
    const needed = this.#members(first).filter(
      ({ name, isOptional }) => !isOptional || name === 'type' || name === 'role',
    );
    return Object.fromEntries(needed.map((member) => [member.name, withoutId(member.name, this.#sample(member))]));
  }

  #places(type: Scoped, at: Pick<Place, 'field' | 'holder'>, ancestors: Json[]): Place[] {
    return this.#choices(type).flatMap((choice): Place[] => {
      const { node, scope } = choice;
      if (node.type === 'TSStringKeyword')
        return ID_FIELD.test(at.field) ? [{ ...at, path: '', with: (id) => id }] : [];
      if (ancestors.includes(node)) return [];
      const inside = (child: Scoped, where = at): Place[] => this.#places(child, where, [...ancestors, node]);
      const item = itemOf(choice);
      if (item !== undefined) return inside(item).map((place) => ({ ...place, with: (id) => [place.with(id)] }));
      const values = node.members?.find(({ type }) => type === 'TSIndexSignature')?.typeAnnotation.typeAnnotation;
      const members = values ? [{ name: 'any', node: values, scope }] : this.#members(choice);
      if (members.length === 0) return [];
      const sample = this.#sample(choice);
      const tag = typeof sample.type === 'string' ? sample.type : sample.role;
      return members.flatMap((member) =>
        inside(member, { field: member.name, holder: tag ?? at.field }).map((place) => ({
          ...place,
          path: `${tag ? `[${tag}]` : ''}.${member.name}${place.path}`,
          with: (id) => ({ ...sample, [member.name]: place.with(id) }),
        })),
      );
    });
  }
}

const PLAIN_SAMPLES = { TSStringKeyword: 'x', TSNumberKeyword: 1, TSBooleanKeyword: false, TSNullKeyword: null };

/** A second id could be refused in place of the one that is tried. */
function withoutId(field: string, sample: Json): Json {
  return ID_FIELD.test(field) && typeof sample === 'string' ? '' : sample;
}

function nameOf(reference: Json): string {
  return (
    reference.name ?? `${nameOf(reference.left ?? reference.object)}.${(reference.right ?? reference.property).name}`
  );
}

function itemOf({ node, scope }: Scoped): Scoped | undefined {
  const item = node.typeName?.name === 'Array' ? node.typeArguments.params[0] : node.elementType;
  return item && { node: item, scope };
}

import { createRequire } from 'node:module';
import { z } from 'zod';
import type { Operation } from './operation.ts';
import { OPERATIONS } from './operations.ts';
import { errorBody } from './rows.ts';

type JsonSchema = z.core.JSONSchema.JSONSchema;

const { version, description } = createRequire(import.meta.url)('tollgate/package.json');

const AREAS = [
  { prefix: '/v1/', tag: 'Calls', security: [{ callerBearer: [] }, { callerHeader: [] }] },
  { prefix: '/admin/', tag: 'Admin', security: [{ adminBearer: [] }] },
];

/** Bodies are described as they are written, before defaults and conversions. */
function jsonSchemaOf(schema: z.ZodType): JsonSchema {
  const { $schema: _dialect, ...described } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  return described;
}

function json(schema: JsonSchema): object {
  return { 'application/json': { schema } };
}

function parametersOf(place: 'query' | 'header', schema: z.ZodObject | undefined): object[] {
  const { properties = {}, required = [] } = schema === undefined ? ({} as JsonSchema) : jsonSchemaOf(schema);
  return Object.entries(properties).map(([name, described]) => {
    return { name, in: place, required: required.includes(name), schema: described };
  });
}

function describe(method: string, path: string, operation: Operation): object {
  const { summary, query, headers, body, answer, statuses = [200], otherType } = operation;
  const area = AREAS.find(({ prefix }) => path.startsWith(prefix));
  const inPath = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => {
    return { name, in: 'path', required: true, schema: { type: 'string' } };
  });
  const content = {
    ...(answer && json(jsonSchemaOf(answer))),
    ...(otherType && { [otherType]: { schema: { type: 'string' } } }),
  };
  return {
    operationId: method + path.replace(/[\W_]+(\w?)/g, (_, first: string) => first.toUpperCase()),
    summary,
    tags: [area?.tag ?? 'Service'],
    security: area?.security ?? [],
    parameters: [...inPath, ...parametersOf('query', query), ...parametersOf('header', headers)],
    ...(body && { requestBody: { required: !body.safeParse({}).success, content: json(jsonSchemaOf(body)) } }),
    responses: {
      ...Object.fromEntries(statuses.map((status) => [status, { description: 'Success', content }])),
      ...(area && { default: { description: 'An error', content: json({ $ref: '#/components/schemas/Error' }) } }),
    },
  };
}

export function openApiDocument(): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const [route, operation] of Object.entries(OPERATIONS)) {
    const [verb = '', url = ''] = route.split(' ');
    const [method, path] = [verb.toLowerCase(), url.replace(/:(\w+)/g, '{$1}').replace('*', '{name}')];
    paths[path] = { ...paths[path], [method]: describe(method, path, operation) };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Tollgate', version, description },
    paths,
    components: {
      schemas: { Error: jsonSchemaOf(errorBody) },
      securitySchemes: {
        callerBearer: { type: 'http', scheme: 'bearer', description: 'A virtual key, or a JWT' },
        callerHeader: { type: 'apiKey', in: 'header', name: 'x-api-key' },
        adminBearer: { type: 'http', scheme: 'bearer', description: "TOLLGATE_ADMIN_KEY, or a named admin's secret" },
      },
    },
  };
}

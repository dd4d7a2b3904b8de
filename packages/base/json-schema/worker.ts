import { LRUCache } from 'lru-cache';
import { serveRequests } from '../threads.ts';
import type { SchemaJob, Verdict } from './check.ts';
import { compileSchema } from './compile.ts';

const MAX_KEPT_SCHEMAS = 256;
const MAX_KEPT_CHARACTERS = 4 * 1024 * 1024;

const checkers = new LRUCache<string, ReturnType<typeof compileSchema>>({
  max: MAX_KEPT_SCHEMAS,
  maxSize: MAX_KEPT_CHARACTERS,
  sizeCalculation: (_checker, schema) => schema.length,
  memoMethod: (schema) => compileSchema(JSON.parse(schema)),
});

function judge({ schema, json }: SchemaJob): Verdict {
  try {
    const problem = checkers.memo(schema)(JSON.parse(json));
    return problem === undefined ? { is: 'valid' } : { is: 'invalid', problem };
  } catch (error) {
    return { is: 'unchecked', problem: (error as Error).message };
  }
}

serveRequests(judge);

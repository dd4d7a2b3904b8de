import { resolve } from 'node:path';
import { messageOf } from '../base/errors.ts';
import { readTextFile } from '../base/text-file.ts';
import { isRecord, type Path, type Problem } from './problems.ts';

/** `$${` is a literal `${`. */
const REFERENCE = /\$\$\{|\$\{([^}]*)(\}?)/g;
const VARIABLE = /^([A-Za-z_]\w*)(?::-(.*))?$/s;

function readReference(reference: string, folder: string, env: NodeJS.ProcessEnv): string {
  if (reference.startsWith('file:')) {
    return readTextFile(resolve(folder, reference.slice('file:'.length))).replace(/\r?\n$/, '');
  }
  const [, name, fallback] = VARIABLE.exec(reference) ?? [];
  if (name === undefined)
    throw new Error('has a "${" that is not ${NAME} or ${file:PATH}; write $${ for a literal one');
  const value = Object.hasOwn(env, name) ? env[name] : undefined;
  if (value) return value;
  if (fallback !== undefined) return fallback;
  throw new Error(`the environment variable ${name} is ${value === undefined ? 'not set' : 'empty'}`);
}

/** Replaces references in values. It runs after parsing and only once, so what is read in stays plain text. */
export function resolveReferences(
  root: unknown,
  folder: string,
  env: NodeJS.ProcessEnv,
): { value: unknown; problems: Problem[] } {
  const problems: Problem[] = [];
  const resolveText = (text: string, path: Path): string =>
    text.replace(REFERENCE, (whole, reference: string | undefined, closed: string) => {
      try {
        return reference === undefined ? '${' : readReference(closed ? reference : '', folder, env);
      } catch (error) {
        problems.push({ path, cause: messageOf(error) });
        return whole;
      }
    });
  const walk = (value: unknown, path: Path): unknown => {
    if (typeof value === 'string') return resolveText(value, path);
    if (Array.isArray(value)) return value.map((item, index) => walk(item, [...path, index]));
    if (!isRecord(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, walk(item, [...path, key])]));
  };
  return { value: walk(root, []), problems };
}

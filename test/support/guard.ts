import { fileURLToPath } from 'node:url';

const GUARD = fileURLToPath(new URL('metadata-guard.cjs', import.meta.url));

/** A value of NODE_OPTIONS that loads the guard against reaching a cloud's metadata service. */
export function withGuard(nodeOptions = ''): string {
  return `--require ${JSON.stringify(GUARD)} ${nodeOptions}`.trim();
}

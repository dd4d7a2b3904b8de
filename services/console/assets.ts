import { hash } from 'node:crypto';
import { readdir, readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, extname, join, sep } from 'node:path';

export interface Asset {
  type: string;
  bytes: Buffer;
  etag: string;
}

const TYPES = new Map([
  ['.html', 'text/html; charset=utf-8'],
  ['.js', 'text/javascript; charset=utf-8'],
  ['.css', 'text/css; charset=utf-8'],
  ['.svg', 'image/svg+xml'],
  ['.woff2', 'font/woff2'],
]);

async function filesIn(folder: string, prefix = ''): Promise<[name: string, path: string][]> {
  const names = await readdir(folder, { recursive: true });
  return names.map((name) => [prefix + name.replaceAll(sep, '/'), join(folder, name)]);
}

/** Every file that is served, by its name under `/console/`. A request only ever picks from this map. */
export async function loadAssets(): Promise<Map<string, Asset>> {
  const { resolve } = createRequire(import.meta.url);
  const files: [string, string][] = [
    ...(await filesIn(dirname(resolve('#dist/services/console/browser/main.js')))),
    ...(await filesIn(join(dirname(resolve('tollgate/package.json')), 'services/console/static'))),
    ...(await filesIn(dirname(resolve('@xstate/store')), 'vendor/')),
    // This replaces the file of the same name, which only re-exports it.
    ['dimensions.js', resolve('#dist/packages/ledger/reports/dimensions.js')],
    ['inter.woff2', resolve('@fontsource-variable/inter/files/inter-latin-wght-normal.woff2')],
  ];
  const assets = new Map<string, Asset>();
  for (const [name, path] of files) {
    const type = TYPES.get(extname(name));
    if (type === undefined) continue;
    const bytes = await readFile(path);
    assets.set(name, { type, bytes, etag: `"${hash('sha256', bytes, 'base64url')}"` });
  }
  return assets;
}

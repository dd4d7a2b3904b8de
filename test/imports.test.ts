import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';

const ROOT = fileURLToPath(new URL('..', import.meta.url));

/** A package may import only those after it. */
const PACKAGES = [
  'producer',
  'audit',
  'features',
  'pipeline',
  'providers',
  'dialects',
  'cell-client',
  'config',
  'ledger',
  'database',
  'log',
  'kafka',
  'cells',
  'pricing',
  'contracts',
  'base',
];
const SERVICES = ['cli', 'gateway', 'admin', 'ingress', 'worker', 'decider', 'projector', 'console'];

/** Files whose upward imports a seam has yet to remove. */
const STILL_UPWARD = /^(?:packages\/(?:config\/routing-checks|pipeline\/|pricing\/|providers\/demo))/;
const PURE_LIBRARIES = ['xstate', 'zod'];
const IMPURE =
  /\bDate\.now\b|\bDate\(\)|\bMath\.random\b|\b(?:Intl|performance|process|crypto)\.\w|\b(?:setTimeout|setInterval|fetch)\(|\.toLocale\w+\(|\.localeCompare\(|\.[gs]et(?:FullYear|Month|Date|Day|Hours|Minutes|TimezoneOffset)\(/g;
const SPECIFIER = /(?:\bfrom|\bimport|\bimport\(|\brequire\(|\)\()\s*'([^'\s]+)'|'(#dist\/[^']+)'/g;

function withoutComments(source: string): string {
  return source.replace(/^\s*\/\*[\s\S]*?\*\/|^\s*\/\/.*/gm, '');
}

/** Paths from the root for our own files, and names for libraries. */
function importsOf(file: string, source: string): string[] {
  return [...source.matchAll(SPECIFIER)].map(([, imported, built]) => {
    const specifier = imported ?? built;
    return specifier.startsWith('.') ? posix.join(posix.dirname(file), specifier) : specifier.replace('#dist/', '');
  });
}

function mayImport(file: string, imported: string): boolean {
  const [area, name] = file.split('/');
  const [toArea, toName] = imported.split('/');
  if (toArea === 'kafkajs') return /^packages\/(?:kafka|producer)\//.test(file);
  if (toArea === 'test' || toArea === 'infra') return false;
  if (toArea === 'services') return area === 'services' && SERVICES.indexOf(toName) >= SERVICES.indexOf(name);
  if (toArea === 'packages') return area === 'services' || PACKAGES.indexOf(toName) >= PACKAGES.indexOf(name);
  return !file.startsWith('packages/cells/') || PURE_LIBRARIES.includes(toArea);
}

function faultsOf(file: string, text: string): string[] {
  const source = withoutComments(text);
  const imports = importsOf(file, source).filter((imported) => !mayImport(file, imported));
  const effects = file.startsWith('packages/cells/') ? (source.match(IMPURE) ?? []) : [];
  return [...imports, ...effects].map((fault) => `${file} uses ${fault}`);
}

describe('The layout', () => {
  it('gives every package a place in the order', () => {
    expect(readdirSync(`${ROOT}packages`).filter((name) => !PACKAGES.includes(name))).toEqual([]);
  });

  it('has imports that point one way, Kafka in one folder, and pure cells', () => {
    const files = ['packages', 'services']
      .flatMap((area) => readdirSync(ROOT + area, { recursive: true }).map((path) => `${area}/${path}`))
      .filter((file) => /(?<!\.test)\.ts$/.test(file) && !STILL_UPWARD.test(file));
    expect(files).toContain('packages/cells/decide.ts');
    expect(files.flatMap((file) => faultsOf(file, readFileSync(ROOT + file, 'utf8')))).toEqual([]);
  });

  it.each([
    ['packages/log/a.ts', "import type { A } from '../ledger/a.ts';"],
    ['packages/log/a.ts', "export * from '../../services/cli/a.ts';"],
    ['packages/log/a.ts', "resolve('#dist/packages/pipeline/a.js')"],
    ['packages/log/a.ts', "import '../../test/support/a.ts';"],
    ['services/decider/a.ts', "await import('../ingress/a.ts')"],
    ['services/worker/a.ts', "import {\n  Kafka,\n} from 'kafkajs';"],
    ['packages/log/kafka/a.ts', "import type { Broker } from 'kafkajs';"],
    ['packages/cells/a.ts', "import { createHash } from 'node:crypto';"],
    ['packages/cells/a.ts', 'const now = Date.now();'],
    ['packages/cells/a.ts', 'const now = new Date();'],
    ['packages/cells/a.ts', 'const jitter = Math.random();'],
    ['packages/cells/a.ts', 'const day = new Date(now).getDate();'],
  ])('would be broken by %s with: %s', (file, source) => {
    expect(faultsOf(file, source)).toHaveLength(1);
  });
});

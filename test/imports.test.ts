import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import { DIALECTS } from '../packages/dialects/registry.ts';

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
  'profiles',
  'contracts',
  'base',
];
/** The same holds for services, which may also import any package. */
const SERVICES = ['cli', 'gateway', 'admin', 'ingress', 'worker', 'decider', 'projector', 'console'];

const FEATURE_LIST = 'services/gateway/features.ts';
const PURE_LIBRARIES = ['xstate', 'zod'];
const IMPURE =
  /\bDate\.now\b|\bDate\(\)|\bMath\.random\b|\b(?:Intl|performance|process|crypto)\.\w|\b(?:setTimeout|setInterval|fetch)\(|\.toLocale\w+\(|\.localeCompare\(|\.[gs]et(?:FullYear|Month|Date|Day|Hours|Minutes|TimezoneOffset)\(/g;
const DIALECT_NAME = `'(?:${Object.keys(DIALECTS).join('|')})'`;
const DIALECT_COMPARISON = new RegExp(
  [
    `[=!]== ${DIALECT_NAME}|${DIALECT_NAME} [=!]==|case ${DIALECT_NAME}`,
    /\bdialect(?= [=!]== (?!undefined|'))/.source,
    /\b(?:switch |includes|has)\([\w.#]*\bdialect\)/.source,
  ].join('|'),
  'g',
);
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

function featureOf(file: string): string | undefined {
  return /^packages\/features\/([^/]+)\//.exec(file)?.[1];
}

function mayImport(file: string, imported: string): boolean {
  const feature = featureOf(imported);
  if (feature !== undefined) {
    return feature === featureOf(file) || file === FEATURE_LIST || file.startsWith('services/cli/');
  }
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
  const comparisons = /^packages\/(?:pipeline|features)\//.test(file) ? (source.match(DIALECT_COMPARISON) ?? []) : [];
  return [...imports, ...effects, ...comparisons].map((fault) => `${file} uses ${fault}`);
}

/** A file that is named by its built path is started as a thread, and not imported. */
function circlesIn(sources: Map<string, string>): string[] {
  const circles: string[] = [];
  const visited = new Set<string>();
  const visit = (file: string, path: string[]): void => {
    if (path.includes(file)) circles.push([...path.slice(path.indexOf(file)), file].join(' -> '));
    if (visited.has(file) || !sources.has(file)) return;
    visited.add(file);
    for (const imported of importsOf(file, withoutComments(sources.get(file)))) visit(imported, [...path, file]);
  };
  for (const file of sources.keys()) visit(file, []);
  return circles;
}

const SOURCES = new Map(
  ['packages', 'services']
    .flatMap((area) => readdirSync(ROOT + area, { recursive: true }).map((path) => `${area}/${path}`))
    .filter((file) => /(?<!\.test)\.ts$/.test(file))
    .map((file) => [file, readFileSync(ROOT + file, 'utf8')]),
);

function foldersIn(area: string): string[] {
  const entries = readdirSync(ROOT + area, { withFileTypes: true });
  return entries.flatMap((entry) => (entry.isDirectory() ? [entry.name] : [])).sort();
}

describe('The layout', () => {
  it('gives every package and service a place in the order', () => {
    expect(foldersIn('packages')).toEqual(PACKAGES.toSorted());
    expect(foldersIn('services')).toEqual(SERVICES.toSorted());
  });

  it('has imports that point one way, features that stand apart, and pure cells', () => {
    expect([...SOURCES.keys()]).toContain('packages/cells/decide.ts');
    expect([...SOURCES].flatMap(([file, source]) => faultsOf(file, source))).toEqual([]);
  });

  it('has no circle of imports', () => {
    expect(circlesIn(SOURCES)).toEqual([]);
  });

  it('would find a circle that passes through a type', () => {
    const sources = new Map([
      ['packages/log/a.ts', "import { b } from './b.ts';"],
      ['packages/log/b.ts', "export * from './c.ts';"],
      ['packages/log/c.ts', "import type { B } from './b.ts';"],
    ]);
    expect(circlesIn(sources)).toEqual(['packages/log/b.ts -> packages/log/c.ts -> packages/log/b.ts']);
  });

  it('registers each feature once, through its index', () => {
    const registered = importsOf(FEATURE_LIST, SOURCES.get(FEATURE_LIST)).filter(featureOf);
    expect(registered).toEqual(foldersIn('packages/features').map((name) => `packages/features/${name}/index.ts`));
  });

  it.each([
    ['packages/log/a.ts', "import type { A } from '../ledger/a.ts';"],
    ['packages/log/a.ts', "export * from '../../services/cli/a.ts';"],
    ['packages/log/a.ts', "resolve('#dist/packages/pipeline/a.js')"],
    ['packages/log/a.ts', "import '../../test/support/a.ts';"],
    ['services/decider/a.ts', "await import('../ingress/a.ts')"],
    ['services/worker/a.ts', "import {\n  Kafka,\n} from 'kafkajs';"],
    ['packages/log/kafka/a.ts', "import type { Broker } from 'kafkajs';"],
    ['packages/pipeline/a.ts', "import type { Feature } from '../features/feature.ts';"],
    ['packages/features/cache/a.ts', "import { b } from '../tools/b.ts';"],
    ['packages/features/a.ts', "import { b } from './tools/b.ts';"],
    ['services/admin/a.ts', "import { b } from '../../packages/features/cache/b.ts';"],
    ['packages/pipeline/a.ts', "if (request.dialect === 'chat') return;"],
    ['packages/pipeline/a.ts', "if ('responses' !== name) return;"],
    ['packages/pipeline/a.ts', 'if (request.dialect === target.speaks) return;'],
    ['packages/features/cache/a.ts', 'switch (call.request.dialect) {}'],
    ['packages/features/cache/a.ts', 'if (CONVERSATIONS.includes(dialect)) return;'],
    ['packages/cells/a.ts', "import { createHash } from 'node:crypto';"],
    ['packages/cells/a.ts', 'const now = Date.now();'],
    ['packages/cells/a.ts', 'const now = new Date();'],
    ['packages/cells/a.ts', 'const jitter = Math.random();'],
    ['packages/cells/a.ts', 'const day = new Date(now).getDate();'],
  ])('would be broken by %s with: %s', (file, source) => {
    expect(faultsOf(file, source)).toHaveLength(1);
  });
});

import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { ERROR_STATUSES } from '../../packages/base/errors.ts';
import { configSchema } from '../../packages/config/schema/config.ts';
import { runCommand } from '../support/command.ts';
import { PAGES, ROOT, textOf } from './pages.ts';

const manual = PAGES.map(textOf).join('\n');
const source = ['packages', 'services']
  .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true }).map((name) => `${folder}/${name}`))
  .filter((file) => /(?<!\.test)\.ts$/.test(file))
  .map(textOf)
  .join('\n');

function missingFromManual(names: string[]): string[] {
  expect(names.length).toBeGreaterThan(10);
  return [...new Set(names)].filter((name) => !new RegExp(`\\b${name}\\b`).test(manual));
}

function anchorsOf(page: string): string[] {
  const headings = textOf(page).match(/^#+ .*/gm) ?? [];
  return headings.map((heading) =>
    heading
      .replace(/^#+ |[^\w -]/g, '')
      .replaceAll(' ', '-')
      .toLowerCase(),
  );
}

/** A path ends before a placeholder in capitals, and a built file stands for its source. */
function sourcePathsIn(text: string): string[] {
  const paths = text.match(/(?<=[\s`])(?:dist\/)?(?:packages|services|test|infra|\.ci)\/[\w./-]*[\w/]/g) ?? [];
  return paths.map((path) => path.replace(/^dist\/(.*)\.js$/, '$1.ts').replace(/\/[^/]*[A-Z].*/, ''));
}

describe('The manual', () => {
  it('has the error table of the code', () => {
    const rows = [...textOf('docs/errors.md').matchAll(/^\| (\d{3}) +\| `(\w+)`/gm)];
    expect(Object.fromEntries(rows.map(([, status, code]) => [code, Number(status)]))).toEqual(ERROR_STATUSES);
  });

  it('names every setting', () => {
    const names: string[] = [];
    const override = ({ jsonSchema }) => void names.push(...Object.keys(jsonSchema.properties ?? {}));
    z.toJSONSchema(configSchema, { unrepresentable: 'any', override });
    z.toJSONSchema(configSchema, { unrepresentable: 'any', override, io: 'input' });
    expect(missingFromManual(names)).toEqual([]);
  });

  it('names every variable and header', () => {
    expect(missingFromManual(source.match(/\bTOLLGATE_[A-Z_]*[A-Z]\b|x-tollgate-[a-z-]*[a-z]\b/g) ?? [])).toEqual([]);
  });

  it('lists every command', async () => {
    const commands = (await runCommand(['--help'])).stdout.match(/(?<=^ {2})(?!help)[a-z]+/gm) ?? [];
    expect(commands).toContain('serve');
    expect(commands.filter((name) => !textOf('docs/configuration.md').includes(`\`${name}\``))).toEqual([]);
  });

  it('names only source paths that exist', () => {
    const paths = sourcePathsIn(manual);
    expect(paths).toEqual(expect.arrayContaining(['packages/cells', 'infra/local/up.ts', 'test/simulation/main.ts']));
    expect(paths.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
  });

  it('has every folder in the layout', () => {
    const listed = textOf('docs/architecture.md').match(/(?<=^\| `)(?:packages|services)\/[\w-]+(?=`)/gm) ?? [];
    const folders = ['packages', 'services'].flatMap((area) =>
      readdirSync(join(ROOT, area)).map((name) => `${area}/${name}`),
    );
    expect(listed.toSorted()).toEqual(folders.toSorted());
  });

  it('has no broken link, and no page that the README does not lead to', () => {
    const links = PAGES.flatMap((page) =>
      [...textOf(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, path, anchor]) => {
        return { page, target: path === '' ? page : join(dirname(page), path), anchor };
      }),
    );
    const broken = links.filter(
      ({ target, anchor }) => !existsSync(join(ROOT, target)) || (anchor !== '' && !anchorsOf(target).includes(anchor)),
    );
    expect(broken).toEqual([]);
    const reached = links.flatMap(({ page, target }) => (page === 'README.md' ? [page, target] : []));
    expect(PAGES.filter((page) => !reached.includes(page))).toEqual([]);
  });
});

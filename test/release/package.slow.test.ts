/** Compares what the package offers with a release: its commands, variables and exports. */
import { copyFileSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';
import { freshCluster } from '../support/deployments.ts';
import type { Json } from '../support/json.ts';
import { startProcess, tempFolder } from '../support/processes.ts';
import { KAFKA, POSTGRES } from '../support/services.ts';
import { lacks } from '../support/tiers.ts';
import { type Build, CURRENT, describeReleases, LONG_TEST_MS, newInstallation, outputOf, runNode } from './builds.ts';
import { asSet, differences } from './differences.ts';
import { Fixture } from './fixture.ts';
import { createTopics } from './topics.ts';
import { stable } from './transcript.ts';

const PROGRAMS = fileURLToPath(new URL('programs', import.meta.url));

/** A user's project, with the build as its dependency `tollgate`. */
function projectOn(build: Build): string {
  const folder = tempFolder();
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(build.folder, join(folder, 'node_modules/tollgate'));
  copyFileSync(join(PROGRAMS, 'producer.mts'), join(folder, 'producer.mts'));
  return folder;
}

/** Checks the program's types against the build's declarations, and writes producer.mjs. */
async function compileProducer(build: Build): Promise<string> {
  const cwd = projectOn(build);
  const types = ['--types', 'node', '--typeRoots', join(CURRENT.folder, 'node_modules/@types')];
  const options = ['--strict', '--skipLibCheck', '--module', 'nodenext', '--target', 'es2023', ...types];
  await outputOf(
    startProcess(join(CURRENT.folder, 'node_modules/.bin/tsc'), [...options, 'producer.mts'], { cwd }).finished,
  );
  return join(cwd, 'producer.mjs');
}

function namesInCode(build: Build, pattern: RegExp): Record<string, true> {
  const files = readdirSync(join(build.folder, 'dist'), { recursive: true, encoding: 'utf8' });
  const code = files.filter((file) => file.endsWith('.js')).map((file) => build.read(`dist/${file}`));
  return asSet(code.join('\n').match(pattern) ?? []);
}

describeReleases('The package keeps', [], (release) => {
  const fixture = new Fixture();

  /** Gives what the release has, after checking that this build has it too. */
  async function compare(describe: (build: Build) => Json): Promise<Json> {
    const released = await describe(release);
    expect(differences(released, await describe(CURRENT))).toEqual([]);
    return released;
  }

  it('every command, argument and flag, with its default and choices', async () => {
    const tree = await compare(async ({ main }) =>
      JSON.parse(await outputOf(runNode([join(PROGRAMS, 'print-commands.mjs'), main]))),
    );
    expect(tree.commands.serve.flags['--port']).toMatchObject({ required: true });
    expect(tree.commands.keys.commands.rotate.flags).toHaveProperty('--grace');
  });

  it('every variable that the release documents', () => {
    const pages = readdirSync(join(release.folder, 'docs')).map((page) => release.read(`docs/${page}`));
    const documented = new Set(pages.join().match(/\bTOLLGATE_\w+/g));
    const read = Object.keys(namesInCode(release, /\bTOLLGATE_\w+/g)).filter((name) => documented.has(name));
    expect(read).toContain('TOLLGATE_DATABASE_URL');
    expect(differences(asSet(read), namesInCode(CURRENT, /\bTOLLGATE_\w+/g))).toEqual([]);
  });

  it('its name, command, version of Node and exports', async () => {
    const { exports } = await compare(async (build) => {
      const { name, type, bin, engines, exports } = build.manifest;
      const print = "console.log(Object.keys(await import('tollgate/producer')).join())";
      const names = await outputOf(runNode(['--input-type=module', '--eval', print], { cwd: projectOn(build) }));
      const paths = asSet(Object.keys(exports));
      return {
        name,
        type,
        engines,
        bin: asSet(Object.keys(bin)),
        exports: { paths, names: asSet(names.trim().split(',')) },
      };
    });
    expect(exports.names).toHaveProperty('Producer');
  });

  const title = 'a program working that was written against tollgate/producer';
  it.skipIf(lacks(title, KAFKA, POSTGRES))(title, { timeout: LONG_TEST_MS }, async () => {
    const { statuses } = await compare(async (build) => {
      const cluster = await freshCluster();
      const [topic, results, unserved] = await createTopics(cluster, 'requests', 'results', 'unserved');
      const intakes = [{ topic, results, tenant: 'acme', key: 'app' }];
      const [program, server] = await Promise.all([
        compileProducer(build),
        build.serve(newInstallation({ ...fixture.config, intakes }, cluster)),
      ]);
      const printed = await outputOf(runNode([program, cluster.brokers, topic, results, unserved]));
      await server.kill();
      return stable(JSON.parse(printed));
    });
    expect(statuses).toEqual([200, 200, 400]);
  });
});

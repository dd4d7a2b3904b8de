import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { connectCells } from '../../packages/cell-client/cells.ts';
import { readRules, upgradeRules } from '../../packages/cell-client/upgrade.ts';
import { encodeState } from '../../packages/cells/snapshot.ts';
import { COMMAND_VERSION } from '../../packages/contracts/commands.ts';
import { FIRST_RULES, RULES_VERSION, rulesOf } from '../../packages/contracts/rules.ts';
import { openEmbeddedLog } from '../../packages/log/embedded/index.ts';
import { Partition } from '../../test/simulation/partition.ts';
import { limit } from '../../test/simulation/samples.ts';
import { until } from '../../test/support/waiting.ts';
import { startDecider } from './index.ts';
import { GZIP, SnapshotStore } from './snapshots.ts';

/** A real log, and a history of six commands to store parts of in it. */
async function setUp(logOptions = {}) {
  const dataDir = mkdtempSync(join(tmpdir(), 'tollgate-decider-'));
  const causes = [];
  const logger = { debug() {}, info() {}, warn() {}, error: ({ cause }) => causes.push(cause) };
  const log = await openEmbeddedLog({ dataDir, partitions: 1, logger, ...logOptions });
  onTestFinished(() => log.close().then(() => rmSync(dataDir, { recursive: true })));
  const history = Partition.with([]);
  const afterTwo = encodeState(history.state);
  for (const id of ['a', 'b', 'c', 'd']) history.record(id, 10);
  const store = (topic, values) =>
    log.append(
      topic,
      0,
      values.map((value) => ({ key: 'tenant:acme', value })),
    );
  const start = async (options = {}) => {
    const decider = await startDecider({ log, logger, ...options });
    await until('the decider to catch up or halt', () => decider.ready || causes.length > 0);
    const outcome = { ready: decider.ready, causes };
    await decider.stop();
    return outcome;
  };
  const commands = history.commands.map(({ text }) => text);
  const snapshots = new SnapshotStore(log, 0, GZIP);
  return { log, logger, store, start, snapshots, afterTwo, commands, lines: history.lines, state: history.state };
}

const halted = (cause) => ({ ready: false, causes: [expect.stringContaining(cause)] });

describe('A decider halts', () => {
  it('at a command of a later version, and decides nothing after it', async () => {
    const { log, store, start, commands } = await setUp();
    await store('commands', [`{"v":${COMMAND_VERSION + 1}}`, ...commands]);
    expect(await start()).toEqual(halted('upgrade Tollgate'));
    expect((await log.bounds('events', 0)).end).toBe(0);
  });

  it('when a record is missing', async () => {
    const { store, start, commands, lines } = await setUp();
    await Promise.all([store('commands', commands), store('events', lines.toSpliced(2, 1))]);
    expect(await start()).toEqual(halted('record 3 is missing'));
  });

  it('at a broken invariant, which it names, and writes nothing more', async () => {
    const { log, store, start, snapshots } = await setUp();
    const history = Partition.with([limit({ amount: 100 })]);
    history.switchRules();
    history.reserve('a', 30);
    const stored = [...history.lines];
    const snapshot = [...encodeState(history.state)].map((line) => line.replace('"held":30', '"held":29'));
    history.settle('a', 1);
    const commands = history.commands.map(({ text }) => text);
    await Promise.all([store('commands', commands), store('events', stored)]);
    await snapshots.save(snapshot, stored.length, rulesOf(RULES_VERSION));
    expect(await start()).toEqual(halted('invariant of tenant:acme: held is a safe integer, and never negative'));
    expect((await log.bounds('events', 0)).end).toBe(stored.length);
  });

  it('when the events end before a snapshot', async () => {
    const { store, start, snapshots, commands, lines, state } = await setUp();
    await Promise.all([store('commands', commands), store('events', lines.slice(0, 4))]);
    await snapshots.save(encodeState(state), lines.length, FIRST_RULES);
    expect(await start()).toEqual(halted('has lost records'));
  });

  it('when commands expired undecided, unless it is told to go on', async () => {
    const { log, store, start, commands, lines } = await setUp();
    await Promise.all([store('commands', commands), store('events', lines.slice(0, 2))]);
    await log.trim('commands', 0, commands.length);
    const { causes } = await start();
    expect(causes.splice(0)).toEqual([expect.stringContaining('commands 2 to 5 expired')]);
    expect(await start({ skipLostCommands: true })).toEqual({ ready: true, causes: [] });
  });
});

describe('A decider recovers', () => {
  it("the records that lie behind a stale owner's snapshot, whose commands are gone", async () => {
    const { log, store, start, snapshots, afterTwo, commands, lines, state } = await setUp();
    await Promise.all([store('commands', commands), store('events', [...lines, ...lines.slice(0, 2)])]);
    await snapshots.save(afterTwo, lines.length + 2, FIRST_RULES);
    await log.trim('commands', 0, commands.length);
    expect(await start()).toEqual({ ready: true, causes: [] });
    expect((await snapshots.newest()).state).toEqual(state);
  });

  it.each(['null', '{"version":'])('past a snapshot whose manifest is %s', async (value) => {
    const { log, store, start, snapshots, commands, lines, state } = await setUp();
    await Promise.all([store('commands', commands), store('events', lines)]);
    await log.append('snapshots', 0, [{ key: 'manifest', value }]);
    expect(await start()).toEqual({ ready: true, causes: [] });
    expect((await snapshots.newest()).state).toEqual(state);
  });
});

describe('A partition switches to the newest rules', () => {
  /** As a build that knows only rules 1 records it. */
  const installation = { logId: 'old', partitions: 1, epoch: 1, digestKey: { id: 'k', secret: 'secret' } };
  const valuesOf = async (log, topic) => (await log.read(topic, 0, 0)).map(({ value }) => JSON.parse(value));

  it.each([
    ['new', 'if-new', {}, [RULES_VERSION]],
    ['old', 'always', { installation }, [RULES_VERSION]],
    ['old', 'if-new', { installation }, []],
    ['new', undefined, {}, []],
  ])('by itself or not, on an empty %s log with switchRules %s', async (_, switchRules, logOptions, switches) => {
    const { log, start } = await setUp(logOptions);
    for (let run = 0; run < 2; run++) expect(await start({ switchRules })).toEqual({ ready: true, causes: [] });
    expect((await valuesOf(log, 'events')).map(({ events }) => events[0].rules)).toEqual(switches);
  });

  it('at an upgrade, from which senders and snapshots have their newer versions', async () => {
    const { log, logger, start } = await setUp({ installation });
    const cells = await connectCells(log, logger, 5_000);
    onTestFinished(() => Promise.all([cells.client.close(), cells.directory.close()]));
    const note = { type: 'Note', kind: 'test', details: {} };
    const snapshotVersion = async () => {
      const { end } = await log.bounds('snapshots', 0);
      return JSON.parse((await log.read('snapshots', 0, end - 1))[0].value).version;
    };
    await cells.client.tell('tenant:acme', note);
    await start();
    expect(await snapshotVersion()).toBe(2);

    const decider = await startDecider({ log, logger });
    const known = { partition: 0, knownRules: RULES_VERSION };
    expect(await readRules(cells)).toEqual([{ ...known, rules: 1 }]);
    expect(cells.client.rulesOf('tenant:acme').version).toBe(1);
    expect(await upgradeRules(cells)).toEqual([{ ...known, rules: RULES_VERSION, previousRules: 1 }]);
    expect(await upgradeRules(cells)).toEqual([{ ...known, rules: RULES_VERSION, previousRules: RULES_VERSION }]);
    expect(cells.client.rulesOf('tenant:acme').version).toBe(RULES_VERSION);
    await cells.client.ask('tenant:acme', note);
    await decider.stop();

    const commands = (await valuesOf(log, 'events')).map(({ command }) => `${command.type} ${command.v}`);
    expect(commands).toEqual(['Note 1', 'SwitchRules 2', `Note ${COMMAND_VERSION}`]);
    expect(await snapshotVersion()).toBeGreaterThan(2);
  });
});

import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Model, OFFSET_MS } from '../../test/simulation/model.ts';
import { Partition } from '../../test/simulation/partition.ts';
import { keySettings } from '../../test/simulation/samples.ts';
import { byTier } from '../../test/support/tiers.ts';
import { ChainReader } from '../contracts/chain.ts';
import { RATES, SCOPES, UNITS, WINDOWS } from '../contracts/limits.ts';
import { applyRecord } from './partition.ts';
import { decodeState, encodeState } from './snapshot.ts';
import { initialState } from './state.ts';

/** Two minutes before a Monday that is also the first of a month. */
const START = Date.UTC(2030, 3, 1) - OFFSET_MS - 120_000;
const ZONE = { name: 'Asia/Kolkata', offsets: [[0, OFFSET_MS]], until: START * 2 };
const KEYS = ['app', 'other'];
const SIX_DAYS_MS = 6 * 86_400_000;

const maybe = (...values) => fc.constantFrom(undefined, ...values);
const rarely = (...values) => fc.constantFrom(undefined, undefined, undefined, ...values);
const whole = (min, max) => fc.noBias(fc.integer({ min, max }));

const anyLimit = fc
  .record({
    scope: fc.constantFrom(...SCOPES),
    period: fc.constantFrom(...WINDOWS.map((window) => ({ window })), ...RATES.map((rate) => ({ rate }))),
    unit: fc.constantFrom(...UNITS),
    size: whole(0, 12),
    burst: maybe(2, 6),
    override: maybe(1, 9),
    models: rarely(['fast'], ['fast', 'smart']),
    provider: rarely('vendor'),
    mode: rarely('observe'),
    warnAt: maybe(0.5),
  })
  .map(({ period, size, burst, override, ...rest }) => {
    const scale = rest.unit === 'calls' ? 1 : 60;
    const general = { ...rest, ...period, amount: size * scale, burst: period.rate && burst && burst * scale };
    const canOverride = override && rest.scope !== 'tenant' && rest.scope !== 'request';
    const subject = rest.scope === 'key' ? 'app' : 'a';
    return canOverride ? [general, { ...general, subject, amount: override * scale }] : [general];
  });

/** The configuration allows one rate for a bucket, and any number of amounts for a window. */
const anyLimits = fc.uniqueArray(anyLimit, {
  maxLength: 4,
  selector: ([{ scope, rate, unit, models, provider }]) => (rate ? `${scope}${rate}${unit}${models}${provider}` : {}),
});

const anyCaller = fc.record({
  key: fc.constantFrom(...KEYS),
  user: maybe('a', 'b'),
  session: maybe('a'),
  run: maybe('a', 'b'),
  model: fc.constantFrom('fast', 'smart'),
  provider: fc.constantFrom('vendor', 'rival'),
});

const step = (weight, kind, fields = {}) => ({ weight, arbitrary: fc.record({ kind: fc.constant(kind), ...fields }) });
const anyStep = fc.oneof(
  step(9, 'reserve', { caller: anyCaller, tokens: whole(1, 90), isFitted: fc.boolean(), leaseMs: whole(1, 40_000) }),
  step(5, 'settle', { back: whole(1, 6), percent: whole(0, 100) }),
  step(2, 'release', { back: whole(1, 6) }),
  step(1, 'extend', { back: whole(1, 6) }),
  step(3, 'repeat', { back: whole(1, 30) }),
  step(1, 'tick'),
  step(1, 'switchRules'),
  step(4, 'wait', { ms: fc.oneof(whole(1, 900), whole(1, 30_000), whole(-30_000, 0)) }),
  step(1, 'wait', { ms: fc.constantFrom(61_000, 61_000, 3_600_000, 90_000_000) }),
  step(1, 'edit', { owner: fc.constantFrom('', 'app'), limits: anyLimits }),
  step(1, 'resize', { owner: fc.constantFrom('', 'app'), factor: fc.constantFrom(0.5, 2) }),
);

/** Sends each step to the cells and to the model, and compares them. */
class Trial {
  readonly partition = Partition.with([], START, ZONE);
  readonly model = new Model();
  readonly attempts = [];
  readonly #limits = { '': [], app: [] };
  readonly #repeatable = [];

  constructor() {
    this.partition.configure({ kind: 'key', name: 'other', settings: keySettings() });
  }

  get now() {
    return Math.max(this.partition.time, this.partition.state.now);
  }

  reserve({ caller, tokens, isFitted, leaseMs }) {
    const { partition, model, now } = this;
    const id = `call${this.attempts.length}`;
    const labels = { ...caller, requestId: id };
    // A sender that is told that its clock is behind catches up.
    const fields = { labels, leaseMs, sentAt: now, demand: { callerSetOutput: !isFitted } };
    const { reply } = partition.reserve(id, tokens, fields);
    model.expire(now);
    this.attempts.push({ id, caller, at: now, tokens: reply.outputLimit ?? 0 });
    this.#repeatable.push({ offset: partition.commands.length - 1, at: now, id, reply });
    if (reply.outcome === 'granted') {
      expect(model.obstacles(labels, reply.outputLimit, now)).toEqual([]);
      expect(reply.outputLimit).toBe(isFitted ? Math.min(reply.outputLimit, tokens) : tokens);
      model.admit(id, labels, reply.outputLimit, now + leaseMs, now);
      return;
    }
    // Rather than cut an answer very short for other calls' holds, a cell may ask it to wait for them.
    const least = isFitted && reply.refusal.code === 'budget_exceeded' && model.running.size === 0 ? 1 : tokens;
    expect(model.obstacles(labels, least, now)).toContain(reply.refusal.limit.id);
  }

  settle({ back, percent }) {
    this.#end(back, ({ tokens }) => Math.round((tokens * percent) / 100));
  }

  release({ back }) {
    this.#end(back, () => undefined);
  }

  extend({ back }) {
    const { id = 'none' } = this.attempts.at(-back) ?? {};
    const running = this.model.running.get(id);
    if (running) running.expiresAt = Math.max(running.expiresAt, this.now + 20_000);
    this.partition.send('Extend', { id, leaseMs: 20_000 });
  }

  /** The model hears nothing of a repeat, so any effect of one shows as a difference. */
  repeat({ back }) {
    const first = this.#repeatable.at(-back);
    if (first === undefined) return;
    const now = Math.max(this.partition.state.now, Math.min(this.partition.time, first.at));
    const { reply, events } = this.partition.repeat(first.offset);
    if (first.reply === undefined) return;
    this.model.expire(now);
    expect(events.filter((type) => type !== 'Expired' && type !== 'BudgetCrossed')).toEqual([]);
    if (this.model.running.has(first.id)) expect(first.reply).toMatchObject(reply);
    else if (first.reply.outcome === 'refused' && now < first.at + 60_000) expect(reply).toEqual(first.reply);
    else expect(reply.outcome).toBe('refused');
  }

  tick() {
    this.model.expire(this.now);
    this.partition.send('Tick');
  }

  switchRules() {
    this.partition.switchRules();
  }

  wait({ ms }) {
    this.partition.time += ms;
  }

  edit({ owner, limits }) {
    const named = limits.flat().map((limit, index) => ({ ...limit, id: `${owner}-${index}` }));
    const change = owner
      ? { kind: 'key', name: owner, settings: keySettings({ limits: named }) }
      : { kind: 'tenant', settings: { ...this.partition.cell.tenant.settings, limits: named } };
    const { now } = this;
    this.#limits[owner] = named;
    if (this.partition.configure(change, { sentAt: now }).events.length === 0) return;
    this.model.edit(owner, named, now);
    this.#repeatable.push({ offset: this.partition.commands.length - 1, at: now });
  }

  resize({ owner, factor }) {
    const limits = this.#limits[owner].map((limit) => ({ ...limit, amount: Math.floor(limit.amount * factor) }));
    this.edit({ owner, limits });
  }

  compare({ caller }) {
    const figures = (rows) => rows.map(({ id, limit, spent, held }) => `${id}: ${spent} + ${held} of ${limit}`).sort();
    const expected = this.model.rows({ ...caller, requestId: 'read' }, this.now);
    expect(figures(this.partition.limits(caller))).toEqual(figures(expected));
  }

  #end(back, tokensOf) {
    const attempt = this.attempts.at(-back);
    if (attempt === undefined || this.now - attempt.at > SIX_DAYS_MS) return;
    const tokens = tokensOf(attempt);
    this.model.end(attempt.id, tokens, this.now);
    if (tokens === undefined) this.partition.release(attempt.id);
    else this.partition.settle(attempt.id, tokens);
    this.#repeatable.push({ offset: this.partition.commands.length - 1, at: this.now });
  }
}

function replayed(state, lines) {
  const chain = new ChainReader(0, state.head);
  for (const line of lines) applyRecord(state, chain.accept(line));
  return [...encodeState(state)];
}

describe('The cells, beside a simple model', () => {
  it('admit and count as it does, end every hold, and are rebuilt from their records or any snapshot', () => {
    const seen = new Set();
    const steps = fc.array(anyStep, { maxLength: 120, size: 'max' });
    const property = fc.property(anyLimits, steps, fc.nat(), (limits, steps, snapshotAt) => {
      const trial = new Trial();
      const { partition, attempts } = trial;
      trial.edit({ owner: '', limits });
      // It is read only at the end, as a snapshot is written while later commands are decided.
      let snapshot = { seq: partition.lines.length, lines: encodeState(partition.state) };
      for (const [index, step] of steps.entries()) {
        trial[step.kind](step);
        for (const attempt of attempts.slice(-2)) trial.compare(attempt);
        if (index !== snapshotAt % steps.length) continue;
        snapshot = { seq: partition.lines.length, lines: encodeState(partition.state) };
      }
      partition.time = trial.now + 40_000;
      trial.tick();
      for (const attempt of attempts) trial.compare(attempt);
      expect(partition.cell.holds.size).toBe(0);
      const current = [...partition.cell.counters.values()].filter(({ endsAt }) => endsAt > partition.state.now);
      expect(current.filter(({ held, holds }) => held !== 0 || holds !== 0)).toEqual([]);
      const expected = [...encodeState(partition.state)];
      expect(replayed(initialState(0), partition.lines)).toEqual(expected);
      expect(replayed(decodeState(snapshot.lines), partition.lines.slice(snapshot.seq))).toEqual(expected);
      for (const line of partition.lines) for (const { type } of JSON.parse(line).events) seen.add(type);
    });
    fc.assert(property, {
      seed: 5,
      numRuns: Number(process.env.TOLLGATE_MODEL_RUNS ?? byTier({ quick: 40, slow: 150 })),
    });
    const wanted = [
      'Reserved',
      'Refused',
      'Settled',
      'Released',
      'Extended',
      'Expired',
      'Corrected',
      'BudgetCrossed',
      'RulesSwitched',
    ];
    expect([...seen]).toEqual(expect.arrayContaining(wanted));
  });
});

import { expect, it } from 'vitest';
import { DIALECTS, type DialectName, KEY, Rig, targetOf } from '../dialects/rig.ts';
import { PromptCache } from '../support/vendors/prompt-cache.ts';

const TURNS = 10;
/** About 5,000 tokens of instructions, 250 of each question and 100 of each answer. */
const SYSTEM = 'Follow these rules. '.repeat(1_000);
const questionOf = (turn: number) => `${turn}: ${'What about this one? '.repeat(48)}`;
const ANSWER = 'Like that. '.repeat(36);

const TARGETS = {
  claude: targetOf('anthropic', { model: 'claude-sonnet-5-5' }),
  converse: targetOf('bedrock', { model: 'global.anthropic.claude-sonnet-5-5' }),
  nova: targetOf('bedrock', { model: 'us.amazon.nova-2-lite-v1:0' }),
};

const rig = new Rig({
  aliases: Object.fromEntries(
    Object.entries(TARGETS).flatMap(([name, target]) => [
      [name, target],
      [`${name}-off`, { ...target, promptCache: 'off' }],
    ]),
  ),
});

/** The ledger's row for each turn. */
async function converse(dialect: DialectName, model: string) {
  const cache = new PromptCache(1_024);
  rig.vendors.always = ({ body }) => ({ reply: { text: [ANSWER], usage: cache.usageOf(body) } });
  const history: object[] = [];
  const ids: string[] = [];
  for (let turn = 0; turn < TURNS; turn++) {
    const ask = { model, system: SYSTEM, text: questionOf(turn) };
    history.push(DIALECTS[dialect].question(ask));
    await rig.ask(dialect, ask, history);
    history.push({ role: 'assistant', content: ANSWER });
    ids.push(rig.requestId);
  }
  const ledger = await rig.ledger();
  return ids.map((id) => ledger.get(id));
}

const costOf = (rows) => rows.reduce((sum, { costMicros }) => sum + costMicros, 0);

it.each([
  ['responses', 'claude'],
  ['chat', 'claude'],
  ['chat', 'converse'],
  ['chat', 'nova'],
] as const)('V9: ten turns from %s to %s cost a third of what they do without markers', async (dialect, model) => {
  const marked = costOf(await converse(dialect, model));
  const plain = costOf(await converse(dialect, `${model}-off`));
  console.info(`${dialect} to ${model}: ${marked} µ$ with markers, and ${plain} µ$ without`);
  expect(marked).toBeLessThan(plain / 3);
});

it('V9: the hold covers the write that an added marker brings', async () => {
  const holdOf = async (model: string) => {
    let held = 0;
    rig.vendors.next({
      async send(frames, response) {
        [{ held }] = await rig.gateway.limits(KEY);
        response.end(Buffer.concat(frames));
      },
    });
    await rig.ask('chat', { model, system: SYSTEM, text: 'hi', fields: { max_completion_tokens: 1 } });
    await rig.rows();
    return held;
  };
  // A write costs 1.25 times plain input.
  expect((await holdOf('claude')) / (await holdOf('claude-off'))).toBeCloseTo(1.25, 2);
});

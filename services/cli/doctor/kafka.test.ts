import { expect, it } from 'vitest';
import { RULES_VERSION } from '../../../packages/contracts/rules.ts';
import { checkRules } from './kafka.ts';

it.each([
  [[RULES_VERSION, RULES_VERSION], []],
  [[1, RULES_VERSION], [{ level: 'warn', text: expect.stringContaining('An upgrade is waiting: 1 of 2 partitions') }]],
  [[1, RULES_VERSION + 1], [{ level: 'FAIL', text: expect.stringContaining('Run a later version') }]],
])('judges partitions on the rules %j', (partitionRules, findings) => {
  expect(checkRules(partitionRules)).toEqual(findings);
});

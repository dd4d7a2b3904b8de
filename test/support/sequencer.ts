import { BaseSequencer, type TestSpecification } from 'vitest/node';

const LONGEST = /\/(?:chaos|readme)\.\w+\.test\.ts$/;

/** Starts the files that take minutes first, so that none of them runs alone at the end. */
export class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => (LONGEST.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

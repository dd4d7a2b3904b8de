import { gatewayError } from '../../../base/errors.ts';
import { maskOf, type Vault } from '../../placeholders.ts';
import { edited } from '../edits.ts';
import { findAll } from './find.ts';
import type { Rule } from './rules.ts';
import type { Work } from './work.ts';

/** One document may hold this many values to redact. */
const MAX_FINDINGS = 100_000;

/** Applies rules to the texts of one document. */
export class Redactor {
  /** The names of the rules that have found something. */
  readonly matched = new Set<string>();
  readonly #rules: Rule[];
  readonly #vault: Vault | undefined;
  #findingsLeft = MAX_FINDINGS;

  /** Without a vault, what would be swapped is masked. */
  constructor(rules: Rule[], vault?: Vault) {
    this.#rules = rules;
    this.#vault = vault;
  }

  /** Throws `blocked_by_policy`, which names the rule and `place`, and never the value. */
  *redact(text: string, place?: () => string): Work<string> {
    const findings = yield* findAll(text, this.#rules, this.#findingsLeft);
    if (findings.length === 0) return text;
    this.#findingsLeft -= findings.length;
    if (this.#findingsLeft < 0) {
      throw gatewayError('blocked_by_policy', `The request has more than ${MAX_FINDINGS} values to redact.`);
    }
    const edits = [];
    for (const { start, end, rule } of findings) {
      if (rule.action === 'block') throw blocked(rule, place?.());
      this.matched.add(rule.name);
      const swapped = rule.action === 'swap' && this.#vault?.placeholderFor(rule.label, text.slice(start, end));
      edits.push({ start, end, text: swapped || maskOf(rule.label) });
      yield;
    }
    return edited(text, edits);
  }
}

function blocked({ name }: Rule, param: string | undefined): Error {
  const where = param ? `\`${param}\`` : 'The request';
  const message = `${where} holds a value that this tenant's data policy blocks: ${name}.`;
  return gatewayError('blocked_by_policy', message, { param: param || undefined });
}

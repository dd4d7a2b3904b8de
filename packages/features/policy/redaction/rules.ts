import { type Action, compilePattern, DETECTORS, type RedactionConfig } from '../../../config/schema/policy.ts';
import { FINDERS, type Finder } from './detectors.ts';

export interface Rule {
  name: string;
  /** The name as a placeholder spells it: `API_KEY`. */
  label: string;
  action: Action;
  find: Finder;
}

const rulesByConfig = new WeakMap<RedactionConfig, Rule[]>();

function ruleOf(name: string, action: Action, find: Finder): Rule {
  return { name, label: name.replace(/(?<=[a-z])(?=[A-Z])/g, '_').toUpperCase(), action, find };
}

function patternFinder(pattern: string): Finder {
  const compiled = compilePattern(pattern);
  return function* (text) {
    // Several times faster than a search that must report where.
    if (!compiled.test(text)) return;
    const matcher = compiled.matcher(text);
    while (matcher.find()) yield { start: matcher.start(), end: matcher.end() };
  };
}

export function rulesOf(config: RedactionConfig): Rule[] {
  let rules = rulesByConfig.get(config);
  if (rules === undefined) {
    const actions = new Map(Object.entries(config.actions));
    const rule = (name: string, find: Finder): Rule => ruleOf(name, actions.get(name) ?? config.action, find);
    rules = [
      ...config.detect.map((name) => rule(name, FINDERS[name])),
      ...Object.entries(config.patterns).map(([name, pattern]) => rule(name, patternFinder(pattern))),
    ];
    rulesByConfig.set(config, rules);
  }
  return rules;
}

/** Makes every rule mask, for text that nobody gets back and that no caller can be blamed for. */
export function masking(rules: Rule[]): Rule[] {
  return rules.map((rule) => ({ ...rule, action: 'mask' }));
}

/** What is stored passes every built-in detector, whatever the tenant lets through to providers. */
export function storageRules(config: RedactionConfig | undefined): Rule[] {
  const others = DETECTORS.filter((name) => !config?.detect.includes(name));
  return [...masking(config ? rulesOf(config) : []), ...others.map((name) => ruleOf(name, 'mask', FINDERS[name]))];
}

export function maySwap(rules: Rule[]): boolean {
  return rules.some(({ action }) => action === 'swap');
}

import type { WireTarget } from '../../dialects/wire.ts';

/** A target that names an `endpoint` keeps OpenAI's format, which a proxy in front of the resource may translate. */
export function servesClaude({ profile, target }: Pick<WireTarget, 'profile' | 'target'>): boolean {
  return profile.family === 'claude' && target.endpoint === undefined;
}

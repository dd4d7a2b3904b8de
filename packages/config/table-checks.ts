/** The checks whose results depend on the price tables in use, and on the day. */
import { isDeepStrictEqual } from 'node:util';
import type { Catalogue } from '../pricing/catalogue.ts';
import { pricedEntry, targetProfile } from '../pricing/index.ts';
import type { TableOrigin } from '../pricing/tables/table.ts';
import { knownName } from '../profiles/index.ts';
import { capsFitWorstCases } from './cap-checks.ts';
import { targetsOf } from './checks.ts';
import { targetsHavePrices } from './price-checks.ts';
import type { Path, Problem } from './problems.ts';
import type { Config } from './schema/config.ts';

const DAY_MS = 86_400_000;
const RETIREMENT_NOTICE_DAYS = 30;
const MAX_TABLE_AGE_DAYS = 60;

export interface TableFindings {
  problems: Problem[];
  warnings: Problem[];
  /** Warnings that come with time, though the file has not changed. */
  notices: Problem[];
}

function* retirementsAreFar(config: Config, catalogue: Catalogue, nowMs: number): Iterable<Problem> {
  for (const { path, target, provider } of targetsOf(config)) {
    if (provider === undefined) continue;
    const { retiresAt, successor } = targetProfile(provider, target, catalogue);
    const endsAt = retiresAt === undefined ? Infinity : Date.parse(retiresAt);
    const days = Math.ceil((endsAt - nowMs) / DAY_MS);
    // A target that the file takes out of use in time has a warning of its own.
    if (days > RETIREMENT_NOTICE_DAYS || (target.retiresAt ?? Infinity) <= endsAt) continue;
    const state =
      days > 0 ? `retires on ${retiresAt}, in ${days} day${days === 1 ? '' : 's'}` : `was retired on ${retiresAt}`;
    const advice = successor === undefined ? 'choose a current model' : `its successor is "${successor}"`;
    yield { path: [...path, 'model'], cause: `"${knownName(target)}" ${state}; ${advice}` };
  }
}

/** A name that the tables do not know leaves the profile as it is for any name. */
function* likenessesAreKnown(config: Config, catalogue: Catalogue): Iterable<Problem> {
  for (const { path, target, provider } of targetsOf(config)) {
    const like = target.profile?.like;
    if (provider === undefined || like === undefined) continue;
    const [named, unnamed] = [like, ''].map((model) => targetProfile(provider, { model }, catalogue));
    if (!isDeepStrictEqual(named, unnamed)) continue;
    yield { path: [...path, 'profile', 'like'], cause: `has no effect: nothing is known about "${like}"` };
  }
}

/** Each old table is named once, at the first target that it prices. */
function* tablesAreRecent(config: Config, catalogue: Catalogue, nowMs: number): Iterable<Problem> {
  const priced = new Map<TableOrigin, Path[]>();
  for (const { path, target, provider } of targetsOf(config)) {
    const table = provider && target.price === undefined && pricedEntry(provider, target.model, catalogue)?.table;
    if (table) priced.get(table)?.push(path) ?? priced.set(table, [path]);
  }
  for (const [{ source, asOf }, [path = [], ...others]] of priced) {
    const days = Math.floor((nowMs - Date.parse(asOf)) / DAY_MS);
    if (days <= MAX_TABLE_AGE_DAYS) continue;
    const subject = others.length === 0 ? 'is' : `and ${others.length} more are`;
    const cause = `${subject} priced by a table that is ${days} days old (${source}, of ${asOf}); load a newer one with "tollgate prices update"`;
    yield { path, cause };
  }
}

export function checkAgainstTables(config: Config, catalogue: Catalogue, nowMs: number): TableFindings {
  return {
    problems: [...targetsHavePrices(config, catalogue)],
    warnings: [...capsFitWorstCases(config, catalogue), ...likenessesAreKnown(config, catalogue)],
    notices: [...retirementsAreFar(config, catalogue, nowMs), ...tablesAreRecent(config, catalogue, nowMs)],
  };
}

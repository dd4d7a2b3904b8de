/** Keeps a gateway's prices in step with the log, and leaves a copy of the tables for commands that cannot ask it. */
import { readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../packages/base/errors.ts';
import type { Logger } from '../../packages/base/logger.ts';
import { catalogueOf } from '../../packages/cell-client/recorded-prices.ts';
import type { Services } from '../../packages/pipeline/call.ts';
import { BUNDLED_CATALOGUE, type Catalogue } from '../../packages/pricing/catalogue.ts';

const COPY_FILE = 'price-tables';

/** The tables as a gateway with this data folder last saw them. A gateway itself goes by the log. */
export function copiedCatalogue(dataDir: string): Catalogue {
  try {
    return catalogueOf(readFileSync(join(dataDir, COPY_FILE), 'utf8'));
  } catch {
    return BUNDLED_CATALOGUE;
  }
}

function keepCopy(dataDir: string, packed: string | undefined, logger: Logger): void {
  const path = join(dataDir, COPY_FILE);
  const staged = `${path}.${process.pid}`;
  try {
    if (packed === undefined) {
      rmSync(path, { force: true });
    } else {
      writeFileSync(staged, packed);
      renameSync(staged, path);
    }
  } catch (error) {
    // A replica on Kafka needs no data folder.
    logger.debug({ cause: messageOf(error) }, 'the price tables were not copied to the data folder');
  }
}

export function followPrices(
  { directory, current, logger }: Pick<Services, 'directory' | 'current' | 'logger'>,
  dataDir: string,
): void {
  keepCopy(dataDir, directory.prices()?.packed, logger);
  directory
    // The store takes a selection of `undefined` for changed, whatever else has changed.
    .select(({ prices }) => prices ?? null)
    .subscribe((prices) => {
      keepCopy(dataDir, prices?.packed, logger);
      try {
        current.replace(current.config, catalogueOf(prices?.packed));
        logger.info({ ...prices?.summary }, 'the price tables were updated');
      } catch (error) {
        logger.error({ cause: messageOf(error) }, 'the new price tables cannot be used here; the old prices stay');
      }
    });
}

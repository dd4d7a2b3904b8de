/** Finds the price tables that a gateway would use, for the commands that judge a configuration without starting one. */
import { messageOf } from '../../../packages/base/errors.ts';
import { catalogueOf } from '../../../packages/cell-client/recorded-prices.ts';
import type { Catalogue } from '../../../packages/pricing/catalogue.ts';
import type { TablesInUse } from '../../admin/routes/prices.ts';
import { copiedCatalogue } from '../../gateway/price-tables.ts';
import { AdminClient, DEFAULT_DATA_DIR } from '../admin-client.ts';

const ANSWER_WAIT_MS = 5_000;

/** Asks the gateway only if TOLLGATE_URL names one. Otherwise it reads the copy that a gateway left in the data folder. */
export async function catalogueInUse(dataDir: string = DEFAULT_DATA_DIR): Promise<Catalogue> {
  if (!process.env.TOLLGATE_URL) return copiedCatalogue(dataDir);
  try {
    const client = await AdminClient.connect({ dataDir });
    const { packed } = await client.json<TablesInUse>('/admin/prices', { waitMs: ANSWER_WAIT_MS });
    return catalogueOf(packed ?? undefined);
  } catch (error) {
    console.error(`warning: only this machine's price tables are used. ${messageOf(error)}`);
    return copiedCatalogue(dataDir);
  }
}

/** Reads and writes the price tables that the log holds for every replica. */
import { hash } from 'node:crypto';
import { gatewayError, messageOf, OperatorError } from '../base/errors.ts';
import { MAX_PACKED_PRICES, type RecordedPrices } from '../contracts/prices.ts';
import { BUNDLED_CATALOGUE, Catalogue } from '../pricing/catalogue.ts';
import { countModels, packTables, unpackTables } from '../pricing/tables/table.ts';

/** The bundled tables, and the packed ones if there are any. */
export function catalogueOf(packed: string | undefined): Catalogue {
  if (packed === undefined) return BUNDLED_CATALOGUE;
  try {
    return new Catalogue(unpackTables(packed));
  } catch (error) {
    throw new OperatorError(`The recorded price tables cannot be read: ${messageOf(error)}`);
  }
}

/** Throws `request_too_large` if the tables do not fit in the log. */
export function recordOf({ loaded }: Catalogue): RecordedPrices {
  const packed = packTables(loaded);
  if (packed.length > MAX_PACKED_PRICES) {
    const sizes = `${packed.length} bytes when packed, and the log holds ${MAX_PACKED_PRICES}`;
    const advice =
      loaded.length > 1 ? 'Use --replace to drop the earlier ones' : 'Leave out the providers that you do not use';
    throw gatewayError('request_too_large', `The loaded price tables would take ${sizes}. ${advice}.`);
  }
  const [{ source = '', asOf = '', vendors = [] } = {}] = loaded;
  return { summary: { source, asOf, models: countModels(vendors), sha256: hash('sha256', packed) }, packed };
}

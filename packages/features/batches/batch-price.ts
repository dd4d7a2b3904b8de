import type { CallerRequest } from '../../dialects/wire.ts';

/** The request as a vendor's batch API runs it. Hold and charge it through this. */
export function atBatchPrice(request: CallerRequest): CallerRequest {
  return { ...request, priceFactors: { ...request.priceFactors, processing: 'batch' } };
}

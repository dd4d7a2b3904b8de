// A browser cannot follow this path out of /console/, so the server sends the module itself in place of this file.
export * from '../../../packages/ledger/reports/dimensions.ts';

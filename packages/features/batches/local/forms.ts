import type { AccountApi } from '../../../providers/accounts.ts';
import { ANTHROPIC_FORM } from './anthropic-form.ts';
import type { BatchForm } from './form.ts';
import { OPENAI_FORM } from './openai-form.ts';

export const FORMS: Record<AccountApi, BatchForm> = { openai: OPENAI_FORM, anthropic: ANTHROPIC_FORM };

import { keepClearOfMidnight } from './environment.mjs';

export * from './browser.mjs';
export * from './certificate.mjs';
export * from './environment.mjs';
export * from './penstock.mjs';
export * from './program.mjs';
export * from './requests.mjs';
export * from './upstream.mjs';

await keepClearOfMidnight();

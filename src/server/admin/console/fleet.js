// The one call that every page makes each second. It is also how the console knows that the server is there.
import { watch } from './live.js';

/** @import { Live } from './live.js' */
/** @import { Fleet } from './types.js' */

/** @returns {Live<Fleet>} */
export const watchFleet = () => watch('v1/fleet', 1000, { steady: true });

/** False for the read token, which is offered no actions. */
export const canChange = () => watchFleet().data?.can_change === true;

/** The server's time in milliseconds, since the browser's clock may be wrong. */
export function now() {
  const { data, received } = watchFleet();
  return data && received ? Date.parse(data.time) + (Date.now() - received.getTime()) : Date.now();
}

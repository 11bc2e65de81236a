// An application that knows only Sentry's SDK and a DSN. It reports one error three times.

import * as Sentry from "@sentry/node";

Sentry.init({ dsn: process.env.SENTRY_DSN, release: "1.4.0" });

/** @param {any} cart */
function addToCart(cart) {
  return cart.item.sku;
}

for (let order = 0; order < 3; order++) {
  Sentry.captureMessage(`order ${order} began`, "info");
  try {
    addToCart({});
  } catch (error) {
    // Past 32 KiB, the SDK compresses.
    Sentry.captureException(error, { extra: { padding: Array(900).fill("x".repeat(order * 60)) } });
  }
}
process.exitCode = (await Sentry.flush(60_000)) ? 0 : 1;

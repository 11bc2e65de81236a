"""An application that knows only Sentry's SDK and a DSN. It reports one error three times."""

import sentry_sdk

sentry_sdk.init(release="2.0.1", traces_sample_rate=1.0)


def price_of(cart: dict[str, int]) -> int:
    return cart["currency"]


for order in range(3):
    try:
        price_of({"order": order})
    except KeyError:
        sentry_sdk.capture_exception()
sentry_sdk.flush(timeout=60)

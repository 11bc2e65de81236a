"""An application that knows only OpenTelemetry's SDK and its usual variables.

It logs one error three times, and lets another pass through two spans twice.
"""

import contextlib
import logging

from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.logging.handler import LoggingHandler
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

resource = Resource.create({"service.name": "shop", "service.version": "3.2.0"})
logs = LoggerProvider(resource=resource)
logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
traces = TracerProvider(resource=resource)
traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
log = logging.getLogger("shop")
log.setLevel(logging.INFO)
log.addHandler(LoggingHandler(logger_provider=logs))
span = traces.get_tracer("shop").start_as_current_span


def price_of(cart: dict[str, int]) -> int:
    return cart["currency"]


def share_of(total: int) -> float:
    with span("share"):
        return total / 0


for order in range(3):
    log.info("order %d came, with 0 errors", order)
    try:
        price_of({"order": order})
    except KeyError:
        log.exception("no price, password=hunter2hunter2")
for order in range(2):
    with contextlib.suppress(ZeroDivisionError), span("checkout"):
        share_of(order)
logs.shutdown()
traces.shutdown()

"""Traces and logs. Neither ever holds a held-out case or a user's id."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

tracer = trace.get_tracer("terret")
_w3c = TraceContextTextMapPropagator()


def traceparent() -> str | None:
    """The current span in W3C form, to store with an event or send with a message."""
    carrier: dict[str, str] = {}
    _w3c.inject(carrier)
    return carrier.get("traceparent")


def context_of(parent: str | None) -> Context | None:
    """The context that a stored or received `traceparent` names."""
    return _w3c.extract({"traceparent": parent}) if parent else None


@contextmanager
def span(
    name: str, parent: str | None = None, kind: trace.SpanKind = trace.SpanKind.INTERNAL
) -> Iterator[trace.Span]:
    """A span under `parent`, or else under the current one. Of an error it keeps only the type."""
    with tracer.start_as_current_span(
        name, context_of(parent), kind, record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield current
        except Exception as error:
            current.set_status(trace.StatusCode.ERROR, type(error).__name__)
            raise


class JsonFormatter(logging.Formatter):
    """Writes each log record as a line of JSON."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
        }
        line |= getattr(record, "fields", {})
        if trace_id := trace.get_current_span().get_span_context().trace_id:
            line["trace_id"] = trace.format_trace_id(trace_id)
        if record.exc_info:
            line["error"] = self.formatException(record.exc_info)
        return json.dumps(line)


@contextmanager
def observed(service: str, log_level: str) -> Iterator[None]:
    """Log as JSON, and export spans where the standard `OTEL_EXPORTER_OTLP_*` variables say."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("terret").setLevel(log_level.upper())
    logging.getLogger("terret.access").setLevel(logging.INFO)  # a quieter level must not end the record
    # The environment comes last, so that OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES have their say.
    resource = Resource.create({"service.name": f"terret-{service}"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource)
    if os.environ.keys() & {"OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"}:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    try:
        yield
    finally:
        provider.shutdown()

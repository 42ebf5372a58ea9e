"""Reads OTLP/JSON requests with OpenTelemetry's own message types, and prints their spans."""

import base64
import json
import sys
from pathlib import Path

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def with_base64_ids(fields):
    """OTLP writes ids in hex, where protobuf's own JSON has base64."""
    for key in fields.keys() & {"traceId", "spanId", "parentSpanId"}:
        fields[key] = base64.b64encode(bytes.fromhex(fields[key])).decode()
    return fields


def plain(value):
    if value.HasField("array_value"):
        return [plain(item) for item in value.array_value.values]
    return getattr(value, value.WhichOneof("value"))


def flatten(resource, span):
    attributes = [*resource.attributes, *span.attributes]
    assert len({pair.key for pair in attributes}) == len(attributes)
    assert (len(span.trace_id), len(span.span_id)) == (16, 8)
    return {pair.key: plain(pair.value) for pair in attributes} | {
        "name": span.name,
        "kind": span.SpanKind.Name(span.kind),
        "status": span.status.StatusCode.Name(span.status.code),
        "trace": span.trace_id.hex(),
        "id": span.span_id.hex(),
        "parent": span.parent_span_id.hex(),
        "start": span.start_time_unix_nano,
        "end": span.end_time_unix_nano,
        "events": [event.name for event in span.events],
    }


bodies = json.loads(Path(sys.argv[1]).read_text(), object_hook=with_base64_ids)
spans = [
    flatten(group.resource, span)
    for body in bodies
    for group in ParseDict(body, ExportTraceServiceRequest()).resource_spans
    for scope in group.scope_spans
    for span in scope.spans
]
json.dump(spans, sys.stdout)

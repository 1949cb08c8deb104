"""Read the findings of a result, or of recorded warnings."""


def get_fields(graph, kind):
    """Return the fields of the graph's only finding of this kind."""
    (finding,) = graph.diagnostics.get_findings(kind)
    return finding.fields


def get_kinds(graph):
    return {finding.kind for finding in graph.diagnostics.findings}


def index_warnings(records):
    """Return each recorded warning's class and fields, by the kind of its finding."""
    messages = [record.message for record in records if getattr(record.message, "finding", None)]
    return {message.finding.kind: (type(message), message.finding.fields) for message in messages}

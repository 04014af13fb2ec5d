"""To and from the one JSON file of Deequ's FileSystemMetricsRepository."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from dqlib.errors import UsageError
from dqlib.exchange.imports import mistake, read_json
from dqlib.history import series_key
from dqlib.repository.layout import digest
from dqlib.results import Metric, Result
from dqlib.sql.user.normal_form import normal_form

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)

# Deequ's analyzer: Glue's statistic. Any other analyzer keeps its name, and its parameters become the definition.
_SAME = ("Completeness", "Uniqueness", "UniqueValueRatio", "Entropy", "Sum", "Mean", "Minimum", "Maximum")
_STATISTICS = {name: name for name in (*_SAME, "StandardDeviation")} | {
    "Size": "RowCount",
    "CountDistinct": "DistinctValuesCount",
    "MinLength": "MinimumLength",
    "MaxLength": "MaximumLength",
    "Correlation": "ColumnCorrelation",
}
_ANALYZERS = {statistic: analyzer for analyzer, statistic in _STATISTICS.items()}
_ON_A_LIST = ("Uniqueness", "UniqueValueRatio", "CountDistinct")
# Deequ 2.0.7 reads these back without their filter, and so would take them for the whole column's.
_UNFILTERED = (*_ON_A_LIST, "Entropy")


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow", defer_build=True)


class _Analyzer(_Part):
    analyzer_name: str
    where: str | None = None


class _Metric(_Part):
    metric_name: str
    entity: str = "Column"
    instance: str = "*"
    name: str = ""
    value: Any = None


class _Pair(_Part):
    analyzer: _Analyzer
    metric: _Metric


class _Context(_Part):
    metric_map: list[_Pair]


class _Key(_Part):
    data_set_date: int = Field(ge=0, lt=250_000_000_000_000)  # milliseconds, up to about the year 9900
    tags: dict[str, str] = {}


class _Entry(_Part):
    result_key: _Key
    analyzer_context: _Context


def _imported(analyzer: _Analyzer, metric: _Metric) -> Metric | None:
    """None unless it is one number. A histogram's keys are cell values, which the repository does not hold."""
    value = metric.value
    if metric.metric_name != "DoubleMetric" or type(value) not in (int, float) or not math.isfinite(value):
        return None
    statistic, definition = _STATISTICS.get(analyzer.analyzer_name), None
    if statistic is None:
        statistic = analyzer.analyzer_name
        fields = analyzer.model_dump(by_alias=True, exclude={"where"})
        definition = json.dumps({"analyzer": fields, "entity": metric.entity, "name": metric.name}, sort_keys=True)
    entity = metric.entity.replace("Mutlicolumn", "Multicolumn")  # as older versions of Deequ spell it
    instance = metric.instance if definition else metric.instance.replace("`", "")
    return Metric(
        name="Dataset.*.RowCount" if statistic == "RowCount" else f"{entity}.{instance}.{statistic}",
        value=int(value) if abs(value) < 2**53 and value == int(value) else value,
        filter=normal_form(analyzer.where) if analyzer.where else None,
        definition=definition,
    )


def read(location: str, name: str, tags: Mapping[str, str]) -> tuple[list[Result], Counter[str]]:
    """The entries that have these tags, oldest first, and how many metrics of which analyzer were left out."""
    documents = read_json(location)
    try:
        entries = TypeAdapter(list[_Entry]).validate_python(documents[0] if len(documents) == 1 else None)
    except ValidationError as error:
        raise mistake(location, "a Deequ metrics repository", error) from None
    results, left_out = [], Counter[str]()
    for entry in sorted(entries, key=lambda entry: entry.result_key.data_set_date):
        key, metrics = entry.result_key, {}
        if not tags.items() <= key.tags.items():
            continue
        for pair in entry.analyzer_context.metric_map:
            if metric := _imported(pair.analyzer, pair.metric):
                metrics[series_key(metric)] = metric
            else:
                left_out[pair.analyzer.analyzer_name] += 1
        moment = _EPOCH + key.data_set_date * _MILLISECOND
        rows = metrics.get(series_key(Metric(name="Dataset.*.RowCount", value=0)))
        results.append(
            Result(
                result_id=f"deequ-{key.data_set_date}-{digest(json.dumps(key.tags, sort_keys=True))[:8]}",
                ruleset_name=name,
                started_on=moment,
                completed_on=moment,
                as_of=moment,
                engine="deequ",
                metrics=list(metrics.values()),
                tags=key.tags,
                row_count=int(rows.value) if rows else None,
            )
        )
    if not results:
        raise UsageError(f"{location} has no entry{' with these tags' if tags else ''}")
    return results, left_out


def _exported(metric: Metric) -> dict[str, Any] | None:
    entity, _, rest = metric.name.partition(".")
    instance, _, statistic = rest.rpartition(".")
    analyzer: dict[str, Any]
    if metric.group:
        return None
    if (metric.definition or "").startswith('{"analyzer": '):  # it came from Deequ
        original = json.loads(metric.definition or "")
        analyzer, entity, name = original["analyzer"], original["entity"], original["name"]
    elif statistic in _ANALYZERS:
        name = _ANALYZERS[statistic]
        columns = instance.split(",") if entity == "Multicolumn" else [instance]
        analyzer = {"analyzerName": name}
        if name == "Correlation":
            if len(columns) != 2:
                return None
            analyzer |= {"firstColumn": columns[0], "secondColumn": columns[1]}
        elif name != "Size":
            analyzer |= {"columns": columns} if name in _ON_A_LIST else {"column": instance}
    else:
        return None
    if metric.filter:
        if name in _UNFILTERED:
            return None
        analyzer["where"] = metric.filter
    fields = {"metricName": "DoubleMetric", "entity": entity, "instance": instance, "name": name}
    return {"analyzer": analyzer, "metric": {**fields, "value": float(metric.value)}}


def write(results: Iterable[Result]) -> tuple[list[dict[str, Any]], Counter[str]]:
    """The file's entries, and how many metrics of which statistic have no place in it."""
    entries, left_out = [], Counter[str]()
    for result in results:
        pairs = []
        for metric in result.metrics:
            if pair := _exported(metric):
                pairs.append(pair)
            else:
                left_out["by group" if metric.group else metric.name.rpartition(".")[2]] += 1
        if pairs:
            key = {"dataSetDate": (result.as_of - _EPOCH) // _MILLISECOND, "tags": result.tags}
            entries.append({"resultKey": key, "analyzerContext": {"metricMap": pairs}})
    return entries, left_out

"""Results for a person, for a program, and for a CI system."""

import json
from collections.abc import Sequence
from itertools import chain
from typing import Any

import click

from dqlib.results import Result, RuleResult
from dqlib.results.summary import summary
from dqlib.system.display import minimum_score, printable


def show(results: Sequence[Result], output_format: str, requests: Sequence[list[dict[str, Any]]] | None = None) -> None:
    if output_format == "json":
        documents = list(map(_document, results))
        for document, of_result in zip(documents, requests or (), strict=False):
            document["Requests"] = of_result
        click.echo(json.dumps(documents, indent=2, allow_nan=False))
    elif output_format == "junit":
        click.echo(junit(results))
    else:
        click.echo("\n\n".join(map(summary, results)) + _total(results))
        if requests is not None:
            click.echo(f"\n{_dry_run(list(chain(*requests)))}")
    for result in results:
        for error in result.errors or ():
            click.echo(printable(f"dqlib: {result.heading()}: {error}"), err=True)


def _document(result: Result) -> dict[str, Any]:
    """The stored form, and what is only ever printed."""
    document = result.to_dict() | ({"FailedRowExamples": result.examples} if result.examples else {})
    for key, by_rule in (("Why", result.why), ("FailedRowsQuery", result.failure_queries)):
        for number, value in (by_rule or {}).items():
            document["RuleResults"][number][key] = value
    return document


def _dry_run(requests: list[dict[str, Any]]) -> str:
    if not requests:
        return "A dry run. Nothing was written or stored, and no request would be sent."
    return f"A dry run. These requests would be sent:\n{json.dumps(requests, indent=2)}"


def _total(results: Sequence[Result]) -> str:
    if len(results) < 2:
        return ""
    failed = [printable(result.heading()) for result in results if not result.passed]
    others = f" These did not: {', '.join(failed)}" if failed else ""
    what = "runs" if results[0].backfill else "datasets"
    return f"\n\n{len(results) - len(failed)} of {len(results)} {what} passed.{others}"


def _message(rule: RuleResult, result: Result) -> str | None:
    circumstances = rule.circumstances(result.as_of)
    return f"{rule.evaluation_message} ({circumstances})" if circumstances else rule.evaluation_message


def junit(results: Sequence[Result]) -> str:
    """A suite for each dataset and a case for each rule. A warning passes, and a muted failure is skipped."""
    from xml.etree import ElementTree

    tags = {"FAIL": "failure", "ERROR": "error", "SKIP": "skipped", "MUTED": "skipped", "WARN": "system-out"}
    root = ElementTree.Element("testsuites", name="dqlib")
    for result in results:
        name, seconds = printable(result.heading()), (result.completed_on - result.started_on).total_seconds()
        suite = ElementTree.SubElement(root, "testsuite", name=name, time=f"{seconds:.3f}")
        cases = [(f"{r.name}: {r.description}", r.status, _message(r, result)) for r in result.rule_results]
        cases += [("The run is complete", "ERROR", error) for error in result.errors or ()]
        if result.minimum_score is not None and result.score is not None:
            word = "FAIL" if result.shortfall() else "PASS"
            cases.append((f"The score is at least {minimum_score(result.minimum_score)}", word, result.score_text()))
        for title, word, message in cases:
            case = ElementTree.SubElement(suite, "testcase", classname=name, name=printable(title))
            if word in tags:
                text = printable(message or "")
                ElementTree.SubElement(case, tags[word], {} if word == "WARN" else {"message": text}).text = text
        suite.set("tests", str(len(cases)))
        for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            suite.set(attribute, str(sum(tags.get(word) == tag for _, word, _ in cases)))
    ElementTree.indent(root)
    return str(ElementTree.tostring(root, encoding="us-ascii", xml_declaration=True), "ascii")

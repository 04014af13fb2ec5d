"""`dqlib check` and `dqlib run`."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dqlib.cli.backfill import backfill_of, days_options, run_backfill
from dqlib.cli.options import (
    as_of_option,
    datasets_option,
    engine_option,
    is_job_file,
    job_of,
    name_of,
    pairs,
    plugins_option,
    read_option,
    report_option,
    result_format_option,
    run_id_option,
    variables_option,
)
from dqlib.errors import UsageError

if TYPE_CHECKING:
    from datetime import date, datetime

    from dqlib.job.compiled import Job
    from dqlib.job.contract.text import ContractText
    from dqlib.job.dataset_run import RunOptions
    from dqlib.job.file.rules_text import RulesText
    from dqlib.job.run import Run
    from dqlib.results import Result


def _run_options(command: Callable[..., int]) -> Callable[..., int]:
    options = [
        engine_option,
        variables_option,
        run_id_option,
        as_of_option,
        result_format_option,
        report_option,
        click.option(
            "--show-failures",
            "examples",
            type=click.IntRange(0, 1000),
            default=0,
            metavar="N",
            help="Print up to N failed rows, with their values. For a warehouse, print the queries that give them.",
        ),
        click.option("--why", is_flag=True, help="Print which files, partitions and values hold the bad rows."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@click.argument("data", required=False)
@click.option("--rules", "rules_files", multiple=True, metavar="FILE", help="A DQDL ruleset.")
@click.option("--rule", "rules", multiple=True, metavar="TEXT", help="One rule.")
@click.option("--contract", metavar="FILE", help="A data contract in the Open Data Contract Standard v3.")
@click.option("--contract-object", metavar="NAME", help="Which table of the contract DATA is.  [default: by --name]")
@click.option(
    "--ref",
    "references",
    multiple=True,
    metavar="ALIAS=DATA",
    callback=pairs,
    help="A reference table. --read ALIAS.KEY=VALUE says how to read it.",
)
@read_option
@plugins_option
@click.option("--by", multiple=True, metavar="COLUMN", help="Judge each group of this column.")
@click.option("--repository", metavar="URI", help="Store the run here, and read history from here.")
@click.option("--name", help="The dataset's name in the repository.  [default: the file's]")
@click.option("--minimum-score", type=click.FloatRange(0, 1), metavar="SHARE", help="Fail below this score.")
@_run_options
def check(
    data: str | None,
    rules_files: Sequence[str],
    rules: Sequence[str],
    contract: str | None,
    contract_object: str | None,
    references: Mapping[str, str],
    read: Mapping[str, str],
    plugins: Sequence[str],
    by: Sequence[str],
    repository: str | None,
    name: str | None,
    minimum_score: float | None,
    variables: Mapping[str, str],
    as_of: datetime | None,
    run_id: str | None,
    **options: Any,
) -> int:
    """Check one table: a file, a folder or a glob, local or on S3.

    With --contract and without DATA, it checks the files that the contract's server names.
    """
    from dqlib.job.file.rules_text import RulesText, load_plugins, read_text
    from dqlib.job.run import Run
    from dqlib.repository import Repository

    _refuse_mix_ups(data or "", rules_files, rules)
    texts = [RulesText(read_text(file), file) for file in rules_files] + [RulesText(rule, "--rule") for rule in rules]
    if not (data or contract):
        raise UsageError("give the DATA to check: a file, a folder or a glob")
    if not (texts or contract):
        raise UsageError("give the rules: --rules FILE, --rule TEXT or --contract FILE")
    if contract_object and not contract:
        raise UsageError("--contract-object needs --contract")
    if repository and not name:
        raise UsageError("--repository needs --name: history is kept by name, and a file's name may change")
    name = name or name_of(data or "")
    if repository and run_id and not as_of:
        as_of = Repository(repository).as_of([name], run_id)
    run = Run.begin(variables, as_of, run_id)
    load_plugins(plugins)
    job_for = partial(job_of, run=run, repository=repository, by=list(by), minimum_score=minimum_score)
    if contract:
        from dqlib.job.contract.text import ContractText

        own = ContractText(read_text(contract), contract, dataset=name, chosen=contract_object, aliases=[*references])
        if not data:
            job = _job_on_server(own, job_for, read, references, texts, run)
            return _run(replace(job, engine="auto"), run, **options)
        texts.append(own)
    job = job_for(name, str(data), read, references=references, rules=texts)
    return _run(replace(job, engine="auto"), run, **options)


def _job_on_server(
    contract: ContractText,
    job_for: Callable[..., Job],
    read: Mapping[str, str],
    references: Mapping[str, str],
    texts: Sequence[RulesText],
    run: Run,
) -> Job:
    """A dataset for each of the contract's tables."""
    from dqlib.job.contract.servers import tables_on_server

    jobs = [
        job_for(
            contract.dataset or table.name,
            table.path,
            {**table.read, **read},
            references={**table.references, **references},
            rules=[*texts, table.contract],
        )
        for table in tables_on_server(contract, run.variables_of(contract.dataset))
    ]
    return replace(jobs[0], datasets={name: dataset for job in jobs for name, dataset in job.datasets.items()})


def _refuse_mix_ups(data: str, rules_files: Sequence[str], rules: Sequence[str]) -> None:
    if is_job_file(data):
        advice = "a contract goes after --contract" if ".odcs." in data else f"for a job file, use: dqlib run {data}"
        raise UsageError(f"`check` takes a table; {advice}")
    if any(re.match(r'\w+ +["<>=]', file) and not Path(file).exists() for file in rules_files):
        raise UsageError("--rules takes a file; give a rule's text with --rule")
    if any(re.fullmatch(r"\S+\.(dqdl|txt)", rule) for rule in rules):
        raise UsageError("--rule takes a rule's text; give a file with --rules")


@click.command()
@click.argument("job_file", metavar="JOB.yaml")
@datasets_option
@_run_options
@days_options
@click.option("--dry-run", is_flag=True, help="Store, write and send nothing; print what would be sent.")
@click.option("--publish/--no-publish", default=True, help="--no-publish leaves the stored results to `dqlib publish`.")
def run(
    job_file: str,
    datasets: Sequence[str],
    variables: Mapping[str, str],
    as_of: datetime | None,
    run_id: str | None,
    first: date | None,
    last: date | None,
    **options: Any,
) -> int:
    """Check every dataset of a job, write its outputs, store the results and publish them."""
    from dqlib.job.file.loader import begin_job

    if backfill := backfill_of(job_file, datasets, variables, as_of, run_id, first, last):
        return _show(partial(run_backfill, backfill), **options)
    return _run(*begin_job(job_file, datasets, variables, as_of, run_id), **options)


def _run(job: Job, run: Run, **given: Any) -> int:
    from dqlib.job.runner import run_job

    return _show(lambda options: (job, run_job(job, run, options).results), **given)


def _show(
    work: Callable[[RunOptions], tuple[Job, Sequence[Result]]], output_format: str, report: str | None, **given: Any
) -> int:
    from dqlib.cli import rendering
    from dqlib.job.dataset_run import RunOptions
    from dqlib.results import exit_code

    options = RunOptions(**given)
    job, results = work(options)
    requests = None
    if options.dry_run:
        from dqlib.job.announcing import previews

        requests = previews(job, results)
    rendering.show(results, output_format, requests)
    if report:
        from dqlib.cli.report import report_on

        latest = list({result.ruleset_name: result for result in results}.values())
        return max(exit_code(results), report_on(latest, job.repository, report))
    return exit_code(results)

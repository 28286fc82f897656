"""Run Snakemake in this process, and show how far its jobs are instead of its log."""

import contextlib
import io
import json
import logging
import os
import re
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import IO, Any, NoReturn

from offramp.config.settings import Settings
from offramp.progress import EVENTS
from offramp.terminal.forecast import Forecast, Task
from offramp.terminal.screen import Screen, Status, ticking

_ROUTINE = re.compile(
    r"RuleException:\s+CalledProcessError|Exiting because a job|At least one job did not|Job failed, going on"
    r"|WorkflowError:\s+At least one job|Migrat|Complete log|Shutting down"
)
"""Snakemake's warnings and errors that say nothing which the failed job has not said."""


class _Follower(logging.Handler):
    """It takes the place of Snakemake's handler for the terminal, and reads the jobs' events."""

    def __init__(self, screen: Screen, events: IO[bytes]) -> None:
        super().__init__()
        self.screen, self.showing = screen, contextlib.ExitStack()
        self.forecast: Forecast | None = None
        self.failed = set[str]()
        self._events, self._unread = events, b""
        self._reading = threading.RLock()

    def emit(self, record: logging.LogRecord) -> None:
        event, text = str(getattr(getattr(record, "event", None), "value", "")), record.getMessage()
        with self._reading:
            self.read_events()
            if self.forecast and event == "job_info":
                self.forecast.start(vars(record)["jobid"], time.time())
            elif self.forecast and event == "job_finished":
                if news := self.forecast.finish(vars(record)["job_id"], time.time()):
                    self.screen.say(news)
            elif self.forecast and event == "job_error":
                task = self.forecast.fail(vars(record)["jobid"])
                if task and task.log not in self.failed:
                    self.failed.add(task.log)
                    self.screen.say(f"Error: the job {task.rule} failed, or was killed. Its log: {task.log}")
            elif text.startswith("Nothing to be done"):
                self.screen.say("Nothing to be done: all results are up to date.")
            elif record.levelno >= logging.WARNING and text.strip() and not _ROUTINE.match(text):
                self.screen.say(text.strip())

    def read_events(self) -> None:
        with self._reading:
            *lines, self._unread = (self._unread + self._events.read()).split(b"\n")
            for line in lines:
                # A full disk leaves half a line.
                with contextlib.suppress(ValueError):
                    self._take(json.loads(line))

    def _take(self, event: dict[str, Any]) -> None:
        if "text" in event:
            self.screen.say(event["text"])
            self.failed |= {event["job"]} if event.get("failed") else set()
        elif self.forecast:
            self.forecast.observe(event)

    def status(self) -> Status:
        with self._reading:
            self.read_events()
            return self.forecast.status(time.time()) if self.forecast else Status("Checking what is to do")


_followers: list[_Follower] = []
"""The one of this process, if it runs quietly. The Snakefile has no other way to reach it."""


def run_quietly(arguments: list[str]) -> NoReturn:
    with tempfile.NamedTemporaryFile(buffering=0, prefix="offramp-") as events:
        os.environ[EVENTS] = events.name
        _followers.append(follower := _Follower(Screen(sys.stderr), events))
        follower.showing.enter_context(ticking(follower.screen, follower.status))
        try:
            succeeded = _snakemake(arguments, follower)
        finally:
            finish()
    if follower.failed:
        follower.screen.say("Finished work is kept. Mend that, and run the same command again.")
    sys.exit(not succeeded)


def _snakemake(arguments: list[str], follower: _Follower) -> bool:
    from snakemake import cli
    from snakemake.exceptions import print_exception
    from snakemake.logging import LoggerManager

    LoggerManager._default_streamhandler = lambda manager: follower
    sys.argv = ["snakemake", *arguments]
    try:
        # It prints which profile it uses, or else what is wrong with the arguments.
        with contextlib.redirect_stderr(printed := io.StringIO()):
            parser, parsed = cli.parse_args(arguments)
    except SystemExit:
        follower.screen.say(printed.getvalue().strip().rpartition("\n")[2])
        return False
    try:
        return bool(cli.args_to_api(parsed, parser))
    except Exception as error:  # As in Snakemake's own main().
        print_exception(error)
        return False


def follow(dag: Any, settings: Settings, cores: int) -> None:
    for follower in _followers:
        due = set(dag.needrun_jobs())
        tasks = [
            Task(
                number=dag.jobid(job),
                rule=job.rule.name,
                wildcards=dict(job.wildcards.items()),
                folder=Path(job.output[0]).parent,
                log=str(job.log[0]),
                needs={dag.jobid(other) for other in dag.job_dependencies(job) if other in due},
                threads=job.threads,
                priority=dag.priority(job) if job in due else 0,
                is_due=job in due,
                measures=bool(job.resources.get("host")),
            )
            for job in dag.jobs
            if job.output
        ]
        follower.forecast = Forecast(tasks, settings, cores, time.time())


def finish() -> None:
    """Take the status line away, before anything else is printed."""
    for follower in _followers:
        follower.read_events()
        follower.showing.close()

"""Working through a plan: as many jobs at once as the machine affords, each recorded as soon as it ends."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from datetime import timedelta
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from gridlib.book.chapters import lay_out
from gridlib.book.plans.plan import Job
from gridlib.book.results import FACTS, Results, plan_file, read_rows
from gridlib.book.verdicts import PARTS, write_verdicts
from gridlib.training import pick_device, store_folder

BYTES_A_JOB = 6 * 2**30  # of a GPU's memory


def pending(notebooks: Path, plan: str) -> Iterator[tuple[str, Job]]:
    """Each part's jobs that have no recorded row yet, headline claims first."""
    jobs = [(name, job) for name, part in PARTS.items() if plan in part.PLANS for job in part.jobs(plan)]
    if not jobs:
        raise ValueError(f"No plan {plan!r}. Choose from {', '.join(PARTS['fewshot'].PLANS)}")
    columns = ["dataset", "seed", "method", *FACTS]
    done = {name: set(map(tuple, read_rows(plan_file(notebooks, name, plan))[columns].to_numpy())) for name in PARTS}
    for name, job in sorted(jobs, key=lambda pair: pair[1].tier):
        facts = (str(job.facts.get(fact, "")) for fact in FACTS)
        if (job.dataset, job.replicate, job.method, *facts) not in done[name]:
            yield name, job


def affordable_jobs() -> int:
    """One for each core: small networks use several cores badly. On a GPU, as many as fit its memory."""
    device, cores = pick_device(), torch.get_num_threads()
    if device.type != "cuda":
        return cores
    return max(1, min(cores, torch.cuda.get_device_properties(device).total_memory // BYTES_A_JOB))


def record(folder: Path, plan: str, workers: int | None = None) -> None:
    """Run what `plan` still lacks in the book in `folder`. A stop at any moment loses only the runs under way."""
    notebooks = lay_out(folder)[0].parent
    groups = defaultdict(list)  # the jobs of a replicate share runs, so one worker takes them in turn
    for part, job in pending(notebooks, plan):
        groups[part, job.tier, job.dataset, job.replicate].append(job)
    total, done, started = sum(map(len, groups.values())), 0, time.monotonic()
    print(f"Plan {plan}: {total} jobs to run.", flush=True)
    store_folder().mkdir(parents=True, exist_ok=True)
    pool = ProcessPoolExecutor(workers or affordable_jobs(), multiprocessing.get_context("spawn"), _start_worker)
    try:
        with FileLock(store_folder() / f"{plan}.lock", timeout=0):
            futures = {pool.submit(_run, notebooks, part, plan, jobs): jobs for (part, *_), jobs in groups.items()}
            for future in as_completed(futures):
                future.result()
                write_verdicts(notebooks, plan)
                done, job = done + len(futures[future]), futures[future][0]
                left = timedelta(seconds=round((time.monotonic() - started) * (total - done) / done))
                print(
                    f"{job.dataset}, replicate {job.replicate}: {done} of {total} jobs, about {left} left", flush=True
                )
        pool.shutdown()  # workers that are terminated leave their semaphores behind, with a warning
    except Timeout as error:
        raise OSError(f"The plan {plan} is already being recorded") from error
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in multiprocessing.active_children():
            worker.terminate()


def detach(folder: Path, plan: str, workers: int | None = None) -> None:
    """Start `record` in a process that outlives this one, with its progress in a log."""
    list(pending(lay_out(folder)[0].parent, plan))  # a mistake is told here, and not in the log
    store_folder().mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-c", "import sys, gridlib.cli; sys.exit(gridlib.cli.main())", "record", plan]
    command += ["--book", str(folder), "--jobs", str(workers or affordable_jobs())]
    with (store_folder() / f"{plan}.log").open("ab") as log:
        started = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
    print(f"Recording in process {started.pid}. Progress and time left: {log.name}")


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the first process ends the others, and says so once
    torch.set_num_threads(1)  # on one thread, a seed repeats to the digit
    if hasattr(os, "nice"):
        os.nice(10)


def _run(notebooks: Path, part: str, plan: str, jobs: list[Job]) -> None:
    for job in jobs:
        results = Results(part, plan)
        results.add(job.dataset, job.method, job.facts, *job.measure(), job.replicate)
        results.write(plan_file(notebooks, part, plan))

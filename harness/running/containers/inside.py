"""What a container runs. It reads one request from a file, and answers with a line of JSON for each result."""

import json
import os
import sys
from pathlib import Path
from typing import Any, TextIO

from harness.errors import CannotJudge, UsageError
from harness.history_cache import pack_result
from harness.running.suite.items import Task
from harness.running.suite.session import run_tasks
from harness.targets.choice import Choice, resolve
from harness.verdicts import CaseResult


def serve(request: dict[str, Any], answers: TextIO) -> None:
    tasks = [Task.from_json(each) for each in request.get("tasks", [])]
    unanswered = {id(task): index for index, task in enumerate(tasks)}

    def say(**message: object) -> None:
        print(json.dumps(message), file=answers, flush=True)

    def answer(task: Task, result: CaseResult) -> None:
        if id(task) in unanswered:
            say(index=unanswered.pop(id(task)), result=pack_result(result))

    try:
        if "install" in request:
            resolve(Choice(**request["install"]))
        for choice in {job.choice for task in tasks for job in task.jobs}:
            resolve(choice)
        results = run_tasks(tasks, workers=request.get("workers", 1), on_result=answer)
    except (UsageError, CannotJudge) as error:
        return say(error=str(error), is_usage=isinstance(error, UsageError))
    for task, result in zip(tasks, results, strict=True):
        answer(task, result)
    return say(done=True)


if __name__ == "__main__":
    # Whatever else is printed goes to standard error, where it cannot be taken for an answer.
    with open(os.dup(1), "w") as stream:
        os.dup2(2, 1)
        serve(json.loads(Path(sys.argv[1]).read_bytes()), stream)

"""A fresh kernel that runs cells through nbclient, and answers calls to `probe` between them."""

from __future__ import annotations

import ast
import asyncio
import json
import logging
import os
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from queue import Empty
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode

from leaklint.config import HANDOVER, Settings
from leaklint.errors import InputError, unknown

DEFAULT = "python3"
STARTUP = 120  # seconds
_SILENT = logging.Logger("leaklint.kernel", logging.CRITICAL + 1)


class Died(Exception):
    """The kernel's process has ended."""


class Failed(Exception):
    """A call to the probe raised an error. The message is that error's type."""


def choose(asked: str | None, saved: str | None) -> str:
    """The kernel that was asked for, or else the notebook's own if it is installed here."""
    specs = KernelSpecManager(log=_SILENT)
    installed = specs.find_kernel_specs()
    name = (asked or (saved if saved and saved.lower() in installed else DEFAULT)).lower()
    if name not in installed:
        raise unknown("kernel", asked or name, sorted(installed))
    language = specs.get_kernel_spec(name).language
    if "python" not in language.lower():
        raise InputError(f"the kernel {name!r} runs {language}, and leaklint checks only Python")
    return name


class Kernel:
    def __init__(self, client: Any) -> None:
        self._client = client

    async def run(self, index: int) -> bool:
        """Run a cell, and say whether it raised no error."""
        cell, replies = self._client.nb.cells[index], []
        # As a front end does. Without an id, two cells of the same code count as one, run again.
        self._client.kc.session.metadata = {"cellId": cell.id}
        self._client.on_cell_error = lambda execute_reply, **_: replies.append(execute_reply)
        watch = asyncio.create_task(self._notice_replies())
        try:
            await self._client.async_execute_cell(cell, index)
        except CellTimeoutError:
            raise TimeoutError from None
        except DeadKernelError:
            task = asyncio.current_task()  # nbclient takes Ctrl-C for a dead kernel
            raise (asyncio.CancelledError if task and task.cancelling() else Died) from None
        finally:
            watch.cancel()
        return not replies

    async def _notice_replies(self) -> None:
        """nbclient answers an Output widget on the socket on which it waits for the cell's reply.

        Sending can use up the socket's one wake-up. Reading its events brings that back.
        """
        while True:
            await asyncio.sleep(0.2)
            _ = self._client.kc.shell_channel.socket.events

    async def ask(self, function: str, *arguments: object, limit: float | None) -> dict[str, Any]:
        """Call a function of `probe`, and wait at most `limit` seconds for its answer."""
        call = f"__import__('leaklint.cli.probe', fromlist=['_']).{function}(*{arguments!r})"
        request = self._client.kc.execute(
            "", silent=True, store_history=False, user_expressions={"answer": call}
        )
        async with asyncio.timeout(limit):
            content = await self._reply_to(request)
        answer = content.get("user_expressions", {}).get("answer", content)
        if "data" not in answer:
            raise Failed(answer.get("ename", "no answer"))
        result: dict[str, Any] = json.loads(ast.literal_eval(answer["data"]["text/plain"]))
        return result

    async def interrupt(self) -> None:
        await self._client.km.interrupt_kernel()

    async def _reply_to(self, request: str) -> dict[str, Any]:
        while await self._client.km.is_alive():
            with suppress(Empty):
                reply = await self._client.kc.get_shell_msg(timeout=0.5)
                if reply["parent_header"].get("msg_id") == request:
                    return dict(reply["content"])
        raise Died


@asynccontextmanager
async def started(
    name: str, notebook: NotebookNode, folder: Path, settings: Settings
) -> AsyncIterator[Kernel]:
    manager = AsyncKernelManager(kernel_name=name, log=_SILENT)
    client = NotebookClient(
        notebook,
        manager,
        log=_SILENT,
        allow_errors=True,  # what an error means is decided cell by cell
        timeout_func=lambda _: settings.timeout,
        startup_timeout=STARTUP,
        record_timing=False,
    )
    try:
        try:
            await client.async_start_new_kernel(
                cwd=str(folder),
                env=os.environ | {HANDOVER: json.dumps(settings.table)},
                # What the code writes past Python's streams would land among the findings.
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            await client.async_start_new_kernel_client()
        except (OSError, RuntimeError) as error:
            reason = error.strerror if isinstance(error, OSError) else "it ended or never answered"
            raise InputError(f"the kernel {name!r} did not start: {reason}") from None
        yield Kernel(client)
        client.set_widgets_metadata()
    finally:
        if client.kc is not None:
            client.kc.stop_channels()
        if await manager.is_alive():
            await manager.shutdown_kernel()
        await manager.cleanup_resources()

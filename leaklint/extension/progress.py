"""`%leaklint measure`: wait for every size, with a progress bar."""

from IPython.display import display

from leaklint.display import inline
from leaklint.extension.session import Session

WIDTH = 24


def measure_with_progress(session: Session) -> None:
    handle = display(_bar(0, 1), raw=True, display_id=True)  # type: ignore[no-untyped-call]

    def show(done: int, total: int) -> None:
        handle.update(_bar(done, total), raw=True)

    try:
        session.wait(measure=True, sizes=True, progress=show)
    finally:
        findings = session.report().findings
        nothing = {"text/plain": "leaklint: there is nothing to measure"}
        handle.update(inline.bundle(findings) if findings else nothing, raw=True)


def _bar(done: int, total: int) -> dict[str, str]:
    filled = WIDTH * done // max(total, 1)
    words = f"measuring: {done / max(total, 1):.0%} done (interrupt the kernel to stop)"
    return {"text/plain": f"[{'█' * filled}{'·' * (WIDTH - filled)}] {words}"}

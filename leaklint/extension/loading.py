"""What `%load_ext`, `%unload_ext` and `%reload_ext` call."""

from typing import Any

from leaklint.extension.magics import LeakLint


def load_ipython_extension(shell: Any) -> None:
    unload_ipython_extension(shell)
    magics = LeakLint(shell)
    shell.register_magics(magics)
    magics.hooks.install()


def unload_ipython_extension(shell: Any) -> None:
    if magics := shell.magics_manager.registry.pop(LeakLint.__name__, None):
        del shell.magics_manager.magics["line"]["leaklint"]
        shell.configurables.remove(magics)
        magics.hooks.remove()

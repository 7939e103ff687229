"""A notebook in this process: cells run in a real IPython shell, and its displays are kept."""

import json

from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import leaklint


class Displays(DisplayPublisher):
    def __init__(self, **options):
        super().__init__(**options)
        self.sent = []
        self.current = {}

    def publish(self, data, metadata=None, *, transient=None, update=False, **_):
        self.sent.append(data)
        self.current[(transient or {}).get("display_id", len(self.sent))] = data


class Notebook:
    def __init__(self):
        config = Config(HistoryManager={"enabled": False}, LeakLint={"strict": True})
        InteractiveShell.clear_instance()
        self.shell = InteractiveShell.instance(config=config, display_pub_class=Displays)
        self.shell.kernel = None  # a front end that can update its outputs
        self.cells = 0

    def __getitem__(self, name):
        return self.shell.user_ns[name]

    def run(self, *sources, cell=None, fails=False):
        """Run each source as a cell of its own, or as an edit of `cell`."""
        for source in sources:
            self.cells += 1
            cell_id = cell or f"cell-{self.cells}"
            result = self.shell.run_cell(source, store_history=True, cell_id=cell_id)
            if not fails:
                result.raise_error()
        return result

    def report(self, measure=False):
        report = leaklint.report(measure=measure)
        faults = [gap for gap in report.not_checked if "fault" in gap.reason]
        assert not faults, faults
        return report

    def rules(self):
        """The rules with a finding, less the advice on certainty."""
        found = {finding.rule for finding in self.report().findings}
        return found - {"clustered-test", "weighting-mismatch"}

    @property
    def shown(self):
        """The text under the cells as it stands now."""
        return "\n".join(
            data.get("text/plain", "") for data in self.shell.display_pub.current.values()
        )

    @property
    def sent(self):
        """All that was ever displayed."""
        return json.dumps(self.shell.display_pub.sent, default=str)

    def close(self):
        self.shell.extension_manager.unload_extension("leaklint")
        self.shell.reset()
        InteractiveShell.clear_instance()

"""The corrected cell for a finding: the user's own code, with the leak edited out.

The tape says which calls matter and what they were given, and the notebook's history gives their
text. Nothing is run. Whatever cannot be edited with confidence raises `Unsure`, and the cell is
then comments that explain.
"""

from leaklint.fixes.cell import Workspace, corrected_cell

__all__ = ["Workspace", "corrected_cell"]

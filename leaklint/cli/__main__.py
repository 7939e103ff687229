"""`python -m leaklint.cli`, for when the `leaklint` script is not on PATH."""

from leaklint.cli import main

raise SystemExit(main())

"""What each operation does to rows.

A value is a *table*, whose rows are known source rows, or a *statistic*, learned from a known set
of rows. Columns carry marks of the statistics that shaped them. Each value remembers the step that
made it, so the steps behind any score can be replayed.

`tape` receives the tracer's reports and picks a handler. Handlers live in `libraries`, one module
to a library, and fall back on `general`.
"""
